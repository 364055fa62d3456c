"""Small requests and memory while eight clients send the heaviest requests, and how soon a cancelled job stops."""

import itertools
import json
import multiprocessing
import threading
import time

import httpx
import numpy as np

from benchmarks import draws, uploads
from service.settings import Settings
from tests.server import running, wait_for
from tests.trial_files import text

SECONDS, CLIENTS = 60, 8


def heaviest(rng):
    """Each is at a limit: of work, of working memory, of the body, of the answer or of an upload."""
    rows = [{"y": y, "x": x} for y, x in zip(*rng.normal(size=(2, 700_000)).tolist(), strict=True)]
    bodies = [
        ("contingency", draws.case("contingency-large", "3x17-n254")(rng)),
        ("contingency", draws.sparse(20, 20, 100_000)(rng)),
        ("log-rank", draws.survival(50)(rng)),
        ("log-rank", draws.survival(10**6)(rng)),
        ("signed-rank", draws.pairs(10**6)(rng)),
        ("logistic", draws.regression(100, 8)(rng)),
        ("glm", {"data": rows, "outcome": "y", "covariates": ["x"]}),
        ("screen", draws.screen(200_000)(rng)),
        ("batch", draws.batch(10_000)(rng)),
    ]
    files = {name: text(rows) for name, rows in uploads.trial(rng, 100_000, 2_000_000).items()}
    upload = httpx.Request("POST", "/", files=files, data={"control": "A"})
    requests = [(route, json.dumps(body).encode(), "application/json") for route, body in bodies]
    return [*requests, ("files/adverse-events", upload.read(), upload.headers["content-type"])]


def besiege(url, seed, started, statuses):
    requests = heaviest(np.random.default_rng(seed))

    def send(first):
        for count, (route, body, kind) in enumerate(itertools.islice(itertools.cycle(requests), first, None)):
            # Equal requests would share their work.
            body += b" " * (count * CLIENTS + first) * (kind == "application/json")
            reply = httpx.post(f"{url}/v1/{route}", content=body, headers={"content-type": kind}, timeout=None)
            statuses.put(reply.status_code)
            time.sleep(int(reply.headers.get("retry-after", 0)))

    for first in range(CLIENTS):
        threading.Thread(target=send, args=(first,)).start()
    started.set()


def under_siege(server, seed):
    started, statuses, rng = multiprocessing.Event(), multiprocessing.SimpleQueue(), np.random.default_rng(seed)
    clients = multiprocessing.Process(target=besiege, args=(server.url, seed, started, statuses))
    probes = {
        "`two-by-two`": lambda: server.client.post("/v1/two-by-two", json={"table": draws.table(rng)}),
        "`/healthz`": lambda: server.client.get("/healthz"),
        "`screen` of 1,000 tables": lambda: server.client.post("/v1/screen", json=draws.screen(1000)(rng)),
    }
    times, peak, seen = {name: [] for name in probes}, 0, []
    clients.start()
    started.wait()
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        for name, probe in probes.items():
            times[name].append(1000 * probe().raise_for_status().elapsed.total_seconds())
        peak = max(peak, server.memory_mb())
        time.sleep(0.02)
    while not statuses.empty():
        seen.append(statuses.get())
    clients.kill()
    return {name: np.quantile(own, 0.99) for name, own in times.items()}, peak, seen


def seconds_to_cancel(server, body):
    job = server.client.post("/v1/jobs", json=body).headers["location"]
    wait_for(lambda: server.children(15))
    time.sleep(1)
    (child,), start = server.children(15), time.perf_counter()
    server.client.delete(job)
    wait_for(lambda: not child.is_running())
    return time.perf_counter() - start


def report(seed):
    print("| measure | urnstat | target |\n| --- | --- | --- |")
    with running(URNSTAT_JOB_SLOTS="0") as server:
        slowest, peak, statuses = under_siege(server, seed)
    for name, milliseconds in slowest.items():
        print(f"| p99 of {name}, ms | {milliseconds:.1f} | {'–' if 'screen' in name else 50} |")
    settings = Settings(job_slots=0)
    print(f"| peak MiB of all processes | {peak:,} | {settings.bound_mb(settings.children):,}, the bound |")
    counts = ", ".join(f"{statuses.count(status)} × {status}" for status in sorted(set(statuses)))
    print(f"| the heavy requests' statuses | {counts} | no 500 |")
    with running() as server:
        sampled = {"procedure": "contingency", "table": [[250] * 20] * 20, "method": "monte-carlo", "samples": 10**7}
        listed = {"procedure": "logistic", **draws.regression(400, 5)(np.random.default_rng(seed))}
        seconds = max(seconds_to_cancel(server, body) for body in (sampled, listed) * 3)
    print(f"| seconds from DELETE until a job's process has gone, worst of 6 | {seconds:.2f} | 0.5 |")
