"""Groups of observations, compared by their ranks or by scores made from them."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from compute.asymptotic import chi_square_test
from compute.budget import Budget
from compute.families.concordance import concordance
from compute.families.designs import Cells, Margin, first_row_sum, pay_for, signed_sum
from compute.families.shift import Shifts
from compute.families.squares import SquaresTest
from compute.inference.analysis import INTERVALS, estimate, interval_notes, plan
from compute.inference.directional import Design, OrderedTest, directional, leave_out
from compute.inference.estimates import Tilts
from compute.inference.method import attempt
from compute.inference.omnibus import omnibus
from compute.jit import Floats, Ints
from compute.options import Effort, GroupScores, Options, StratifiedScores, Zeros
from compute.results import Result, Statistic
from compute.scores import Blocks, Scores, Wholes, merged, rank_scores, short_decimals, totals_by, typed_scores


class Observations(NamedTuple):
    """Each entry is so many subjects of one group and stratum, who share a value."""

    values: Floats
    groups: Ints
    strata: Ints
    counts: Ints


def _scored(data: Observations, kind: StratifiedScores, budget: Budget) -> tuple[Scores, Cells, Ints]:
    """For the blocks of equal values: their scores, their counts by group, and their strata."""
    budget.charge(50_000 + 200 * len(data.values))
    firsts, blocks = merged(data.values, data.strata)
    cells, strata = Cells(data.groups, blocks, data.counts), data.strata[firsts]
    if kind == "raw":
        return typed_scores(data.values[firsts], budget), cells, strata
    sizes = totals_by(blocks, data.counts)
    totals = totals_by(strata, sizes)
    before = np.cumsum(sizes) - sizes - (np.cumsum(totals) - totals)[strata]
    return rank_scores(Blocks(sizes, before, totals[strata]), kind, budget), cells, strata


def _rank_sum(data: Observations, kind: StratifiedScores, budget: Budget) -> Design:
    scores, cells, strata = _scored(data, kind, budget)
    return first_row_sum(scores, cells, budget, strata)


def rank_sum(
    data: Observations, kind: StratifiedScores, options: Options, budget: Budget, *, with_shift: bool
) -> Result:
    """Tests that two groups have one distribution, given the values and the group sizes of each stratum."""
    design, name = _rank_sum(data, kind, budget), "sum of the first group's scores"
    if not (with_shift and kind == "wilcoxon"):
        return directional(design, name, options, budget) | {"scores": kind}
    (values, scale), first = short_decimals(data.values) or (data.values, 1.0), data.groups == 0
    shifts = Shifts(values[first], values[~first], budget) if 0 < first.sum() < len(first) else None

    def shifted(shift: float, part: Budget) -> Design:
        return _rank_sum(data._replace(values=values - shift * first), kind, part)

    return _with_shift(design, name, shifts, scale, shifted, options, budget) | {"scores": kind}


def _signed_rank(differences: Wholes, zeros: Zeros, budget: Budget) -> Design:
    budget.charge(50_000 + len(differences) * (500 if differences.dtype == object else 200))
    others = differences[differences != 0]
    blocks = merged(np.abs(others))[1]
    sizes = np.bincount(blocks)
    ranks = 2 * np.cumsum(sizes) - sizes + 1 + 2 * (len(differences) - len(others)) * (zeros == "pratt")
    positives = np.bincount(blocks[others > 0], minlength=len(sizes))
    return signed_sum(ranks, positives, sizes, len(differences), Fraction(1, 2), budget)


def signed_rank(first: Floats, second: Floats | None, zeros: Zeros, options: Options, budget: Budget) -> Result:
    """Tests that the differences, first less second, are symmetric about 0, given their sizes."""
    both = first if second is None else np.concatenate([first, second])
    differences: Wholes
    if short := short_decimals(both):
        values = differences = short[0][: len(first)] - (0 if second is None else short[0][len(first) :])
        scale = short[1]
    elif second is None:
        values, differences, scale = first, first, 1.0
    else:
        numerators, denominator, _ = typed_scores(both, budget)
        differences = numerators[: len(first)] - numerators[len(first) :]
        values, scale = (differences / denominator).astype(np.float64), 1.0
    design, shifts = _signed_rank(differences, zeros, budget), Shifts(values, None, budget) if len(values) else None

    def shifted(shift: float, part: Budget) -> Design:
        return _signed_rank(2 * values - shift, zeros, part)

    name = "sum of the positive differences' ranks"
    return _with_shift(design, name, shifts, 2 * scale, shifted, options, budget) | {"zeros": zeros}


def _with_shift(
    design: Design,
    name: str,
    shifts: Shifts | None,
    scale: float,
    shifted: Callable[[float, Budget], Design],
    options: Options,
    budget: Budget,
) -> Result:
    """The shifts are in units of 1 / scale."""
    level, interval, ordering = plan(options)
    method = f"Hodges-Lehmann, {INTERVALS[interval]}"
    if shifts is None:
        return directional(design, name, options, budget) | {
            "null_value": 0.0,
            "estimates": {"shift": estimate(None, level, method, exact=True)},
        }
    # These come first, since a test may use up the budget.
    value, rough = shifts.median(budget), shifts.normal_limits(level, budget)
    result = directional(design, name, options, budget)

    def exact_limits(part: Budget) -> tuple[float, float]:
        def p_value(shift: float) -> float:
            test = shifted(shift, part).test
            return (OrderedTest(test, ordering).enumerate(part)["p_value"] or 0.0) if test else 1.0

        return shifts.exact_limits(level, interval, ordering, p_value, part)

    limits = attempt(exact_limits, 1, budget) if result["exact"]["method"] != "unavailable" else None
    if limits is None:
        leave_out(result, options, budget)
        method = "Hodges-Lehmann, normal approximation to the ranks"
    elif design.test and result["exact"]["method"] == "enumeration":
        tilts = Tilts(value, value, *(limits if limits[0] <= limits[1] else (math.nan, math.nan)))
        result["notes"] += interval_notes(result["exact"]["p_value"] or 0.0, tilts, 0.0, level, interval)
    lower, upper = limits or rough
    ends: tuple[float | None, float | None] = (
        (lower / scale + 0.0, upper / scale + 0.0) if lower <= upper else (None, None)
    )
    result["null_value"] = 0.0
    result["estimates"]["shift"] = estimate((value / scale + 0.0, *ends), level, method, exact=limits is not None)
    return result


def compare_groups(scores: Scores, cells: Cells, effort: Effort, budget: Budget) -> Result:
    """Tests that the scores of the columns are alike in every row, by the spread of the rows' sums."""
    pay_for(scores, len(scores.numerators) + len(cells.counts) // 3, budget)
    used, groups = np.unique(cells.rows, return_inverse=True)
    margin = Margin.of(scores.numerators, cells.columns, cells.counts)
    budget.charge(5_000 * len(used))
    n = int(cells.counts.sum())
    test = (
        SquaresTest(groups, margin, cells.counts, strict=scores.strict(n))
        if min(len(used), len(margin.sizes)) > 1
        else None
    )
    value = test.value if test else None
    statistic: Statistic = {
        "name": "chi-square of the groups' score sums",
        "value": value or 0.0,
        "mean": None,
        "variance": None,
    }
    return omnibus(test, n, statistic, [chi_square_test("urn", value, len(used) - 1)], effort, budget)


def k_sample(data: Observations, kind: GroupScores, effort: Effort, budget: Budget) -> Result:
    """Tests that all the groups have one distribution, given the values and the group sizes."""
    scores, cells, _ = _scored(data, kind, budget)
    return compare_groups(scores, cells, effort, budget) | {"scores": kind}


def jonckheere(data: Observations, options: Options, budget: Budget) -> Result:
    """Tests that the values do not rise or fall from one group to the next, given the values and the group sizes."""
    budget.charge(50_000 + 250 * len(data.values))
    groups = np.unique(data.groups, return_inverse=True)[1]
    sizes = totals_by(groups, data.counts).tolist()
    pairs = Fraction(sum(sizes) ** 2 - sum(size**2 for size in sizes), 2)
    design = concordance(Cells(groups, merged(data.values)[1], data.counts), budget).scaled(Fraction(1, 2), pairs / 2)
    return directional(design, "pairs in which the later group is higher", options, budget)
