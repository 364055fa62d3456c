"""Every procedure and option at a small, a usual and a tenfold size: alone, in a batch and as a job."""

import json
import re
import statistics
import time
from collections.abc import Callable
from http.client import HTTPConnection
from typing import NamedTuple

import numpy as np

from benchmarks import draws
from benchmarks.latency import figure
from tests.server import running

MARKS = {"bounded": " b", "monte-carlo": " m", "unavailable": " u"}


class Shape(NamedTuple):
    procedure: str
    unit: str  # What the size counts.
    usual: int
    draw: Callable  # From a size to a draw.
    options: tuple[dict, ...] = ()  # Each is timed, after the defaults.


def each(name, *values):
    return tuple({name: value} for value in values)


PLOT, SAMPLE = each("include_distribution", True), each("method", "monte-carlo")
RULES = each("alternative", "less") + each("two_sided", "probability", "central", "distance", "blaker")
DIRECTED = RULES + each("interval", "mid-p", "matching") + PLOT
SCORES = each("scores", "savage", "normal", "median", "raw")
ADJUSTED = each("adjust", "bh", "discrete-holm") + RULES
UNCONDITIONAL = (
    *each("statistic", "boschloo", "wald", "difference"),
    {"measure": "risk_ratio"},
    {"interval": "matching"},
    {"two_sided": "distance"},
    {"null_value": -0.1, "alternative": "greater"},
)
SHAPES = [
    Shape("binomial", "trials", 500, draws.proportion, DIRECTED),
    Shape("two-by-two", "per arm", 200, draws.two_arms, DIRECTED + each("null_odds_ratio", 1.5)),
    Shape("matched-pairs", "pairs", 400, lambda n: draws.two_arms(n // 2), DIRECTED),
    Shape("rates", "events", 100, draws.rates, DIRECTED),
    Shape("unconditional", "per arm", 200, draws.two_arms, UNCONDITIONAL + PLOT),
    Shape("stratified", "strata of 40", 20, draws.centres, DIRECTED),
    Shape("trend", "subjects", 800, lambda n: draws.doses(n, 0.8 / n**0.5), DIRECTED + SAMPLE),
    Shape(
        "contingency",
        "in 3×4",
        150,
        lambda n: draws.sparse(3, 4, n),
        each("statistic", "pearson", "likelihood-ratio") + PLOT + SAMPLE,
    ),
    Shape("homogeneity", "strata of 40", 10, draws.centres, PLOT + SAMPLE),
    Shape("confounding", "strata of 40", 10, draws.centres),
    Shape("linear-by-linear", "in 3×5", 150, lambda n: draws.ordinal(3, 5, n), RULES + PLOT + SAMPLE),
    Shape("kappa", "in 4×4", 200, lambda n: draws.ratings(4, n), each("weights", "none", "quadratic") + RULES + SAMPLE),
    Shape("rank-sum", "per arm", 100, lambda n: draws.samples(n, n, digits=2), SCORES + RULES + PLOT + SAMPLE),
    Shape("signed-rank", "pairs", 100, draws.pairs, each("zeros", "pratt") + RULES + PLOT + SAMPLE),
    Shape("k-sample", "in each of 3", 25, lambda n: draws.samples(n, n, n), SCORES + SAMPLE),
    Shape("jonckheere", "in each of 3", 25, lambda n: draws.samples(n, n, n, digits=1), RULES + SAMPLE),
    Shape("runs", "values", 500, draws.sequence, each("circular", True) + RULES + PLOT),
    Shape("log-rank", "subjects", 150, draws.survival, each("ties", "average-scores") + RULES + SAMPLE),
    Shape("polychotomous", "subjects", 150, draws.categories, SAMPLE),
    Shape(
        "logistic",
        "with 3 covariates",
        200,
        lambda n: draws.regression(n, 3),
        each("joint", ["x0", "x1"]) + each("interval", "matching"),
    ),
    Shape(
        "glm",
        "rows",
        1000,
        lambda n: draws.regression(n, 5, binary=False, family="binomial"),
        each("link", "probit", "cloglog") + each("family", "gaussian", "poisson"),
    ),
    Shape("imprecise-binomial", "trials", 100, draws.proportion, PLOT),
    Shape("imprecise-table", "per arm", 100, draws.two_arms, each("model", "fixed-margins", "multinomial") + PLOT),
    Shape("screen", "tables", 1000, draws.screen, ADJUSTED),
    Shape(
        "safety-table",
        "per arm, 200 terms",
        100,
        lambda n: draws.adverse_events(200, n),
        each("risk_interval", "exact") + ADJUSTED,
    ),
]


class Timed(NamedTuple):
    milliseconds: float
    mark: str

    def __str__(self):
        return figure(self.milliseconds) + self.mark


def exchange(connection, path, content=None):
    connection.request("POST" if content else "GET", f"/v1/{path}", content, {"Content-Type": "application/json"})
    return connection.getresponse().read()


def timed(address, interface, procedure, body):
    """Until the whole answer has come. A job is polled every millisecond."""
    named = {"procedure": procedure, **body}
    path, body = {"single": (procedure, body), "batch": ("batch", {"requests": [named]}), "job": ("jobs", named)}[
        interface
    ]
    connection, content = HTTPConnection(address), json.dumps(body).encode()
    connection.connect()
    start = time.perf_counter()
    answer = exchange(connection, path, content)
    while interface == "job" and (job := re.match(rb'{"id":"(\w+)","status":"(queued|running)', answer)):
        time.sleep(0.001)
        answer = exchange(connection, f"jobs/{job[1].decode()}")
    milliseconds = 1000 * (time.perf_counter() - start)
    if b'"code":"too-much-work"' in answer:
        return Timed(milliseconds, " refused")
    if b'"detail":' in answer:
        raise RuntimeError(f"{procedure} answered {answer[:600]}")
    return Timed(milliseconds, "".join(mark for name, mark in MARKS.items() if f'"method":"{name}"'.encode() in answer))


def typical(address, rng, shape, size, options, interface="single"):
    """The median of up to five fresh inputs, which stop once they have taken half a second."""
    runs = []
    while len(runs) < 5 and sum(run.milliseconds for run in runs) < 500:
        runs.append(timed(address, interface, shape.procedure, shape.draw(size)(rng) | options))
    return statistics.median_high(runs)


def report(seed):
    rng = np.random.default_rng(seed)
    print("| request | a fifth | usual | tenfold | batch | job | slowest option | slowest option, tenfold |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- | --- |")
    with running() as server:
        address = server.url.removeprefix("http://")
        for shape in SHAPES:
            sizes = shape.usual // 5, shape.usual, 10 * shape.usual
            cells = [typical(address, rng, shape, size, {}) for size in sizes]
            cells.append(typical(address, rng, shape, shape.usual, {}, "batch"))
            # What a direct request cannot enumerate, a job may work on for an hour.
            cells.append("–" if cells[1].mark else typical(address, rng, shape, shape.usual, {}, "job"))
            for size in sizes[1:]:
                runs = [
                    (typical(address, rng, shape, size, options), json.dumps(options)[1:-1])
                    for options in shape.options
                ]
                cells.append("{}, `{}`".format(*max(runs)).replace('"', "") if runs else "–")
            print(
                f"| `{shape.procedure}`, {shape.usual:,} {shape.unit} |", " | ".join(map(str, cells)), "|", flush=True
            )
