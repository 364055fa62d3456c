"""What is timed. A row of the benchmark is one `Workload`."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from service.validation.reference import FOLDER as CASES
from tests.pilot import dermatologic_groups

# The options under which urnstat computes the p-value that a peer does, where its default differs.
SAME_TEST = {("coin", "stratified"): {"two_sided": "distance"}, ("R", "rates"): {"two_sided": "probability"}}


class Workload(NamedTuple):
    procedure: str
    title: str
    draw: Callable  # From a NumPy generator to a request body.
    peers: tuple[str, ...]
    repeats: int = 12
    # By default a round trip may take 5 ms and a tenth of the fastest peer's time.
    target: Callable[[float], float] = lambda peer: 5 + peer / 10
    compute_only: bool = False  # The target is for the Server-Timing figure.


def row(rng, size, risk):
    events = int(rng.binomial(size, risk))
    return [events, int(size) - events]


def table(rng, least=20, most=500, ratio=1.2):
    risk = rng.uniform(0.05, 0.5)
    return [row(rng, rng.integers(least, most + 1), own) for own in (ratio * risk, risk)]


def proportion(n):
    return lambda rng: {"successes": row(rng, n, 0.3)[0], "trials": n}


def strata(count, size, ratio):
    def draw(rng):
        shares = rng.integers(size * 0.4, size * 0.6 + 1, count)
        risks = rng.uniform(0.2, 0.5, count)
        return {
            "tables": [
                [row(rng, n, ratio * risk), row(rng, size - n, risk)] for n, risk in zip(shares, risks, strict=True)
            ]
        }

    return draw


def doses(n, rise):
    return lambda rng: {"table": [row(rng, n // 4 + rng.integers(-3, 4), 0.2 + rise * dose) for dose in range(4)]}


def case(procedure, name, **options):
    (request,) = (
        case["request"] for case in json.loads((CASES / f"{procedure}.json").read_text()) if case["id"] == name
    )
    return lambda rng: request | options


def screen(count, *sizes, **options):
    return lambda rng: {"tables": [table(rng, *sizes) for _ in range(count)], **options}


def batch(count):
    return lambda rng: {"requests": [{"procedure": "two-by-two", "table": table(rng)} for _ in range(count)]}


def binomial(rng):
    trials = int(rng.integers(50, 1000))
    return {"successes": row(rng, trials, 0.32)[0], "trials": trials, "null_proportion": 0.3}


def rates(rng):
    return {"events": rng.poisson([60, 45]).tolist(), "exposure": rng.uniform(900, 1100, 2).round(1).tolist()}


def centres(count):
    return strata(count, 40, 1.2)


def sparse(rows, columns, n):
    return lambda rng: {"table": contingency(rng, rows, columns, n, 0)}


def contingency(rng, rows, columns, n, strength):
    """With uneven margins, and association that adds about `strength` standard deviations to Pearson's statistic."""
    chances = np.outer(rng.dirichlet([8] * rows), rng.dirichlet([3] * columns))
    df = (rows - 1) * (columns - 1)
    chances *= np.exp(rng.normal(size=chances.shape) / np.sqrt(chances * n + 1) * np.sqrt(strength * np.sqrt(2 / df)))
    return rng.multinomial(n, chances.ravel() / chances.sum()).reshape(rows, columns).tolist()


def samples(*sizes, digits=None):
    """Normal values, with the first group about two standard errors higher. Rounded to `digits`, they tie."""

    def draw(rng):
        groups = [rng.normal(4 / np.sqrt(sum(sizes)) * (not place), 1, size) for place, size in enumerate(sizes)]
        return {"groups": [(group if digits is None else group.round(digits)).tolist() for group in groups]}

    return draw


def ordinal(rows, columns, n):
    """A table with equal rows, and a trend of about two standard errors."""

    def draw(rng):
        slopes = np.outer(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns)) * 3.5 / np.sqrt(n)
        chances = rng.dirichlet([8] * columns) * np.exp(slopes)
        return {"table": [rng.multinomial(n // rows, row / row.sum()).tolist() for row in chances]}

    return draw


def pairs(count):
    return lambda rng: {"pairs": rng.normal([100 + 28 / np.sqrt(count), 100], 10, (count, 2)).round(6).tolist()}


def survival(n, count=2):
    """A quarter is censored, and the first group's hazard is about two standard errors higher."""

    def draw(rng):
        means = np.exp(-4.6 / np.sqrt(n) * (np.arange(count) == 0))[:, None]
        times, ends = rng.exponential(means, (count, n // count)), rng.exponential(3, (count, n // count))
        return {
            "groups": [
                {"time": np.minimum(*own).round(8).tolist(), "event": np.less(*own).astype(int).tolist()}
                for own in zip(times, ends, strict=True)
            ]
        }

    return draw


def ratings(size, n):
    chances = (0.5 / size + 0.5 * np.eye(size)) / size
    return lambda rng: {"table": rng.multinomial(n, chances.ravel()).reshape(size, size).tolist(), "weights": "linear"}


def sequence(n):
    return lambda rng: {"sequence": rng.integers(0, 2, n).tolist()}


def categories(n):
    return lambda rng: {"covariate": rng.integers(0, 4, n).tolist(), "outcome": rng.choice(["a", "b", "c"], n).tolist()}


def two_arms(size, **options):
    """About two standard errors apart."""

    def draw(rng):
        risk = rng.uniform(0.2, 0.5)
        return {"table": [row(rng, size, risk + 1.3 / np.sqrt(size)), row(rng, size, risk)], **options}

    return draw


def regression(n, count, *, binary=True, **options):
    """Each covariate has an odds ratio of about 1.5."""

    def draw(rng):
        columns = rng.integers(0, 2, (count, n)) if binary else rng.normal(0.5, 0.5, (count, n)).round(4)
        outcome = rng.logistic(size=n) < 0.4 * (columns - 0.5).sum(axis=0) - 0.3
        data = {f"x{place}": column.tolist() for place, column in enumerate(columns)}
        return {"data": data | {"y": outcome.astype(int).tolist()}, "outcome": "y", "covariates": list(data), **options}

    return draw


def matched_sets(count, size):
    """One case in each, with an exposure to test and an age in years."""

    def draw(rng):
        case = np.arange(count * size) % size == 0
        data = {
            "set": np.repeat(range(count), size),
            "case": case,
            "exposed": rng.random(len(case)) < 0.3 + 0.1 * case,
            "age": rng.integers(30, 80, len(case)),
        }
        data = {name: column.astype(int).tolist() for name, column in data.items()}
        return {
            "data": data,
            "outcome": "case",
            "covariates": ["exposed", "age"],
            "stratum": "set",
            "terms": ["exposed"],
        }

    return draw


def direct(_):
    """The contract's limit on any request."""
    return 10_000


C, BOTH_R = ("exact-tests",), ("R", "coin")
WORKLOADS = [
    Workload("two-by-two", "arms of 20 to 500", lambda rng: {"table": table(rng)}, (*C, "R", "SciPy"), 100),
    Workload(
        "two-by-two",
        "4 billion subjects",
        lambda rng: {"table": table(rng, 19 * 10**8, 21 * 10**8, 1.0001)},
        C,
        target=lambda _: 50,
    ),
    Workload("binomial", "50 to 1,000 trials", binomial, (*C, "R"), 100),
    Workload("matched-pairs", "up to 1,000 pairs", lambda rng: {"table": table(rng, 100)}, C, 100),
    Workload("rates", "about 100 events", rates, ("R",), 100),
    Workload("stratified", "10 strata of 40", strata(10, 40, 1.2), BOTH_R),
    Workload("stratified", "1,000 strata of 40, no effect", strata(1000, 40, 1), BOTH_R),
    Workload("stratified", "1,000 strata of 40, risk ratio 1.2", strata(1000, 40, 1.2), BOTH_R),
    Workload("stratified", "20 strata of 2,000, no effect", strata(20, 2000, 1), BOTH_R),
    Workload("stratified", "20 strata of 2,000, risk ratio 1.2", strata(20, 2000, 1.2), BOTH_R),
    Workload("stratified", "10,000 strata of 40", strata(10_000, 40, 1.02), ("R",), 4),
    Workload("trend", "4 doses, n = 800, no effect", doses(800, 0), ("coin",)),
    Workload("trend", "4 doses, n = 800, rising", doses(800, 0.08), ("coin",)),
    Workload("trend", "4 doses, n = 8,000", doses(8000, 0.01), ("coin",), 6),
    Workload(
        "trend", "birth order, n = 1.25 million", case("trend", "zelen-16-birth-order"), ("coin",), 1, lambda _: 50
    ),
    Workload("safety-table", "CDISC pilot", case("safety-table", "cdisc-pilot-discrete-holm"), C, 1, lambda _: 30),
    Workload(
        "contingency",
        "CDISC discontinuation, 10×3",
        case("contingency-large", "cdisc-discontinuation"),
        ("fexact",),
        1,
        lambda _: 300,
    ),
    Workload("contingency", "CDISC age group, 3×3", case("contingency-large", "cdisc-age-group"), (*C, "fexact"), 1),
    Workload("contingency", "3×17, n = 254", case("contingency-large", "3x17-n254"), (), 1, direct),
    Workload("contingency", "2×113, n = 3,000", sparse(2, 113, 3000), (), 3, direct),
    Workload("contingency", "20×20, n = 100,000", sparse(20, 20, 100_000), (), 3, direct),
    Workload("homogeneity", "15 strata of 40", centres(15), (), 12, lambda _: 2000),
    Workload("homogeneity", "20 strata of 40", centres(20), (), 6, direct),
    Workload("confounding", "Berkeley admissions", case("confounding", "simpson-berkeley"), (), 1, direct),
    *(Workload("rank-sum", f"{n} per arm, no ties", samples(n, n), (*BOTH_R, "SciPy")) for n in (25, 50, 100, 200)),
    *(Workload("rank-sum", f"{n} per arm, ties", samples(n, n, digits=1), ("coin",)) for n in (25, 50, 100, 200)),
    Workload("rank-sum", "500 per arm, no ties", samples(500, 500), ("SciPy",), 4),
    Workload("rank-sum", "5,000 per arm, no ties", samples(5000, 5000), (), 4, direct),
    Workload("rank-sum", "five levels, 200 per arm", ordinal(2, 5, 400), ("coin",)),
    Workload("rank-sum", "five levels, 2,000 per arm", ordinal(2, 5, 4000), (), 12, direct),
    Workload("rank-sum", "a million values", samples(500_000, 500_000), (), 1, direct),
    *(Workload("signed-rank", f"{n:,} pairs", pairs(n), (*BOTH_R, "SciPy")) for n in (30, 100, 240)),
    Workload("signed-rank", "2,400 pairs", pairs(2400), (), 12, direct),
    Workload("signed-rank", "a million pairs", pairs(10**6), (), 1, direct),
    Workload("log-rank", "n = 30", survival(30), ("coin",)),
    Workload("log-rank", "n = 44", survival(44), (), 6, direct),
    Workload("log-rank", "n = 200", survival(200), (), 12, lambda _: 2000),
    Workload("log-rank", "CDISC dermatologic events", lambda rng: {"groups": dermatologic_groups()}, (), 1, direct),
    Workload("log-rank", "three groups of 6", survival(18, 3), (), 6, direct),
    Workload("log-rank", "a million subjects", survival(10**6), (), 1, direct),
    Workload("k-sample", "three groups of 10", samples(10, 10, 10), (), 1, direct),
    Workload("k-sample", "three groups of 100", samples(100, 100, 100), (), 6, direct),
    Workload("k-sample", "a million values", samples(*[250_000] * 4), (), 1, direct),
    Workload("jonckheere", "3×5 table of 150", ordinal(3, 5, 150), (), 6, direct),
    Workload("jonckheere", "four groups of 100, no ties", samples(*[100] * 4), (), 6, direct),
    Workload("jonckheere", "a million values", samples(*[250_000] * 4), (), 1, direct),
    Workload("linear-by-linear", "3×5 table of 150", ordinal(3, 5, 150), (), 12, direct),
    Workload("linear-by-linear", "4×5 table of 1,500", ordinal(4, 5, 1500), (), 12, direct),
    Workload("kappa", "4×4 table of 200", ratings(4, 200), (), 12, direct),
    Workload("runs", "1,000 values", sequence(1000), (), 12, direct),
    Workload("runs", "a million values", sequence(10**6), (), 1, direct),
    Workload("polychotomous", "three categories, n = 90", categories(90), (), 12, direct),
    Workload("polychotomous", "a million subjects", categories(10**6), (), 1, direct),
    *(
        Workload(
            "unconditional",
            f"{name}, {n:,} per arm",
            two_arms(n, include_interval=False, **options),
            ("SciPy", "Exact"),
            6,
        )
        for name, options in (("Barnard", {"two_sided": "distance"}), ("Boschloo", {"statistic": "boschloo"}))
        for n in (20, 100, 500, 2000)
    ),
    Workload(
        "unconditional",
        "margin, 250 per arm",
        two_arms(250, include_interval=False, null_value=-0.1, alternative="greater"),
        ("Exact",),
        6,
    ),
    Workload("unconditional", "Barnard, 20,000 per arm", two_arms(20_000, include_interval=False), (), 6, direct),
    Workload("unconditional", "Chan–Zhang, 40 per arm", two_arms(40), ("exact2x2",), 6, lambda peer: peer / 500),
    Workload("unconditional", "Chan–Zhang, 250 per arm", two_arms(250), (), 12, lambda _: 100),
    Workload("unconditional", "Chan–Zhang, 2,000 per arm", two_arms(2000), (), 6, lambda _: 5000),
    Workload("unconditional", "Chan–Zhang, 20,000 per arm", two_arms(20_000), (), 3, direct),
    Workload("unconditional", "Agresti–Min, 250 per arm", two_arms(250, interval="matching"), (), 12, direct),
    Workload("unconditional", "risk ratio, 250 per arm", two_arms(250, measure="risk_ratio"), (), 12, direct),
    Workload(
        "safety-table",
        "CDISC pilot, exact intervals",
        case("safety-table", "cdisc-pilot-discrete-holm", risk_interval="exact"),
        (),
        1,
        lambda _: 500,
    ),
    Workload("logistic", "three binary covariates, n = 300", regression(300, 3), (), 12, lambda _: 100),
    Workload("logistic", "four binary covariates, n = 300", regression(300, 4), (), 6, lambda _: 1000),
    Workload("logistic", "five binary covariates, n = 200", regression(200, 5), (), 6, lambda _: 5000),
    Workload("logistic", "three binary covariates, n = 3,000", regression(3000, 3), (), 3, direct),
    Workload("logistic", "200 matched pairs, with age", matched_sets(200, 2), (), 6, lambda _: 1000),
    Workload("logistic", "200 matched sets of five, with age", matched_sets(200, 5), (), 6, lambda _: 1000),
    Workload("glm", "200 rows, 3 covariates", regression(200, 3, binary=False, family="binomial"), ("R",)),
    Workload(
        "glm",
        "100,000 rows, 10 covariates",
        regression(100_000, 10, binary=False, family="binomial"),
        ("R",),
        3,
        lambda _: 2000,
    ),
    *(
        workload
        for n in (20, 100_000)
        for workload in (
            Workload("imprecise-binomial", f"a proportion, n = {n:,}", proportion(n), (), 12, lambda _: 50),
            Workload("imprecise-table", f"independent, n = {n:,}", two_arms(n // 2), (), 12, lambda _: 50),
            Workload(
                "imprecise-table",
                f"fixed margins, n = {n:,}",
                two_arms(n // 2, model="fixed-margins"),
                (),
                12,
                lambda _: 50,
            ),
            Workload(
                "imprecise-table",
                f"multinomial, n = {n:,}",
                two_arms(n // 2, model="multinomial"),
                (),
                6,
                lambda _: 1000,
            ),
        )
    ),
    Workload("screen", "1,000 tables", screen(1000), C),
    Workload("screen", "100,000 tables, arms of 5 to 30", screen(100_000, 5, 30), C, 4, lambda peer: peer, True),
    Workload("screen", "100,000 tables, arms of 20 to 500", screen(100_000), C, 4, lambda peer: peer, True),
    Workload(
        "screen", "100,000 tables, arms of 1,000 to 5,000", screen(100_000, 1000, 5000), C, 4, lambda peer: peer, True
    ),
    Workload("batch", "100 2×2 tables", batch(100), C),
    Workload("batch", "1,000 2×2 tables", batch(1000), C),
]
