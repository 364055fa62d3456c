"""Times a Python peer in its own process: run.py PEER PROCEDURE SECONDS < a body a line > seconds and p-values."""

import json
import signal
import sys
import time

import exact_tests
import fexact
import numpy as np


def fisher(table):
    cells = (*table[0], *table[1])
    exact_tests.cond_odds_ratio(*cells)
    exact_tests.cond_odds_ratio_ci(*cells)
    return exact_tests.fisher_exact(table)


def safety_table(body):
    arms = body["arms"]
    control = [arm["name"] for arm in arms].index(body["control"])
    rows = (
        [[events, arm["subjects"] - events] for events, arm in zip(term["events"], arms, strict=True)]
        for term in body["terms"]
    )
    return [fisher([row, own[control]]) for own in rows for arm, row in enumerate(own) if arm != control]


def scipy_fisher(body):
    from scipy import stats

    stats.contingency.odds_ratio(body["table"]).confidence_interval()
    return [stats.fisher_exact(body["table"]).pvalue]


def scipy_rank_sum(body):
    """SciPy keeps its last table of counts, so the first body pays for all of one size. It is emptied each time."""
    from scipy import stats

    vars(stats._mannwhitneyu._mwu_state).clear()
    return [stats.mannwhitneyu(*body["groups"], method="exact").pvalue]


def scipy_signed_rank(body):
    from scipy import stats

    return [stats.wilcoxon(*np.transpose(body["pairs"]), method="exact").pvalue]


def scipy_unconditional(body):
    from scipy import stats

    test = stats.boschloo_exact if body.get("statistic") == "boschloo" else stats.barnard_exact
    return [test(np.transpose(body["table"])).pvalue]


PEERS = {
    ("SciPy", "unconditional"): scipy_unconditional,
    ("SciPy", "rank-sum"): scipy_rank_sum,
    ("SciPy", "signed-rank"): scipy_signed_rank,
    ("exact-tests", "two-by-two"): lambda body: [fisher(body["table"])],
    ("exact-tests", "binomial"): lambda body: [
        exact_tests.binomtest(body["successes"], body["trials"], str(body["null_proportion"]))
    ],
    ("exact-tests", "matched-pairs"): lambda body: [
        exact_tests.binomtest(body["table"][0][1], body["table"][0][1] + body["table"][1][0])
    ],
    ("exact-tests", "screen"): lambda body: [fisher(table) for table in body["tables"]],
    ("exact-tests", "batch"): lambda body: [fisher(item["table"]) for item in body["requests"]],
    ("exact-tests", "safety-table"): safety_table,
    ("exact-tests", "contingency"): lambda body: [exact_tests.fisher_exact(body["table"])],
    ("fexact", "contingency"): lambda body: [fexact.fexact(np.array(body["table"]), workspace=2 * 10**8)],
    ("SciPy", "two-by-two"): scipy_fisher,
}

if __name__ == "__main__":
    peer = PEERS[sys.argv[1], sys.argv[2]]
    for body in list(map(json.loads, sys.stdin)):
        signal.setitimer(signal.ITIMER_REAL, float(sys.argv[3]))
        start = time.perf_counter()
        p_values = peer(body)
        print(json.dumps({"seconds": time.perf_counter() - start, "p_values": p_values}), flush=True)
