"""Fisher's test on r×c tables of many shapes and sizes, each judged against the faster of fexact and exact-tests."""

import http.client
import itertools
import math
import sys

import numpy as np

from benchmarks.draws import contingency
from benchmarks.latency import figure, post
from benchmarks.rivals import PATIENCE, time_peer
from tests.server import running

SHAPES = [(2, 5), (2, 8), (2, 12), (2, 18), (2, 25), (3, 3), (3, 4), (3, 5), (3, 6), (3, 8), (4, 4), (4, 5), (5, 5)]
SIZES = [50, 100, 200, 500, 2000]
STRENGTHS = {"near": 0, "far": 10}


def judge(address, table, hopeless):
    """Our milliseconds and method; the faster peer's, infinite if it is too slow to matter; and whether they agree."""
    trip, _, answer = post(http.client.HTTPConnection(address), "contingency", {"table": table})
    exact = answer["exact"]
    # A peer that takes ten times as long as urnstat cannot cause a miss, so it is not waited for much longer than that.
    patience = min(PATIENCE, 0.2 + 0.012 * trip) if exact["method"] == "enumeration" else PATIENCE
    occupied = np.array(table)[np.any(table, axis=1)][:, np.any(table, axis=0)]
    peers = ["exact-tests", "fexact"] if len(occupied) == 2 or occupied.shape == (3, 3) else ["fexact"]
    fastest, agreed = math.inf, True
    for peer in [] if hopeless and patience == PATIENCE else peers:
        if timing := time_peer(
            peer, "contingency", [{"table": occupied.tolist()}], min(patience, fastest / 1000 + 0.01)
        ):
            fastest, ((theirs,),) = min(fastest, timing.milliseconds), timing.p_values
            low, high = exact["p_value_bounds"] or [exact["p_value"]] * 2
            # FEXACT's tolerance for ties moves its p-values in the fifth digit.
            agreed &= (
                low * (1 - 1e-3) <= theirs <= high * (1 + 1e-3)
                if peer == "fexact"
                else low * (1 - 1e-7) <= theirs <= high * (1 + 1e-7)
            )
    return trip, exact["method"], fastest, agreed


def report(seed):
    print(
        "| shape | enumerated | slowest enumerated, ms | target met | misses: urnstat ms against the peer's | same p |"
    )
    print("| --- | ---: | ---: | ---: | --- | --- |")
    all_agree = True
    with running() as server:
        for shape in SHAPES:
            times, misses, agreed, hopeless = [], [], True, set()
            for n, (side, strength) in itertools.product(SIZES, STRENGTHS.items()):
                table = contingency(np.random.default_rng([seed, *shape, n, strength]), *shape, n, strength)
                trip, method, peer, same = judge(server.url.removeprefix("http://"), table, side in hopeless)
                if method != "enumeration" and math.isinf(peer):
                    # No peer finished, so none is tried on larger tables that urnstat cannot enumerate either.
                    hopeless.add(side)
                print(shape, n, side, figure(trip), method, figure(peer), file=sys.stderr)
                times += [trip] if method == "enumeration" else []
                agreed &= same
                if math.isfinite(peer) and (trip > 5 + peer / 10 or method != "enumeration"):
                    misses.append(f"n = {n:,} {side}: {figure(trip)} against {figure(peer)}")
            count = len(SIZES) * len(STRENGTHS)
            cells = [
                "{}×{}".format(*shape),
                f"{len(times)} of {count}",
                figure(max(times)),
                f"{count - len(misses)} of {count}",
            ]
            print("|", " | ".join([*cells, "; ".join(misses), "yes" if agreed else "**no**"]), "|", flush=True)
            all_agree &= agreed
    return all_agree
