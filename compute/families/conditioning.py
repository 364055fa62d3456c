"""From a logistic model's patterns to the outcomes that share its observed nuisance sums."""

import math
from collections.abc import Sequence

import numpy as np

from compute import cache
from compute.budget import Budget, Meter
from compute.engines.convolution import Series
from compute.families.listed import Sums
from compute.families.outcomes import DENSE, Outcomes, Patterns, ranks_of
from compute.families.piecewise import LOG_WHOLE
from compute.inference.ties import Weights, within_reach
from compute.scores import Wholes

_MAX_PATTERNS = 20_000
# With fewer outcomes than e to this, all are counted.
_LOG_COUNTED = LOG_WHOLE


def reduced(patterns: Patterns, columns: Sequence[int]) -> tuple[Wholes, list[int]]:
    """These covariates less each stratum's least, over their greatest common divisors; and those, or 0 if constant."""
    values, starts = patterns.covariates[:, columns], np.flatnonzero(np.diff(patterns.strata, prepend=-1))
    values = values - np.minimum.reduceat(values, starts)[patterns.strata]
    steps = [math.gcd(*column) for column in values.T.tolist()]
    return values // np.array([step or 1 for step in steps], object), steps


def nuisance_of(patterns: Patterns, targets: Sequence[int], budget: Budget) -> Wholes:
    others = [column for column in range(patterns.covariates.shape[1]) if column not in targets]
    # So many patterns can only be strata of a few groups each.
    most = patterns.strata[-1] + 1 + len(others)
    if len(patterns.sizes) > _MAX_PATTERNS and any(
        len(set(patterns.covariates[:_MAX_PATTERNS, column])) > most for column in others
    ):
        raise budget.refusal()
    budget.charge(100_000 + 700 * patterns.covariates.size, 150 * patterns.covariates.size)
    values, steps = reduced(patterns, others)
    return values[:, np.flatnonzero(steps)]


def fixed_groups(patterns: Patterns, nuisance: Wholes) -> Wholes | None:
    """Each pattern's group of equal nuisance covariates, if the nuisance sums fix every such group's total."""
    _, firsts, groups = np.unique(
        np.column_stack([patterns.strata, *map(ranks_of, nuisance.T)]), axis=0, return_index=True, return_inverse=True
    )
    others = np.flatnonzero(np.diff(patterns.strata[firsts]) == 0) + 1
    if len(others) > nuisance.shape[1]:
        return None
    # Elimination in whole numbers shows whether the differences within the strata are independent.
    rows = list(nuisance[firsts[others]] - nuisance[firsts[others - 1]])
    while rows:
        pivot = rows.pop()
        if not pivot.any():
            return None
        axis = int(np.flatnonzero(pivot)[0])
        rows = [row * pivot[axis] - pivot * row[axis] for row in rows]
        rows = [row // (math.gcd(*row.tolist()) or 1) for row in rows]
    return np.asarray(groups.ravel())


def packed_outcomes(
    patterns: Patterns, nuisance: Wholes, targets: Wholes, budget: Budget
) -> tuple[Outcomes, list[int]]:
    """With the targets packed into one number, and the radix of each.

    A target's sum lies within half its radix of 0.
    """
    if len(patterns.sizes) > _MAX_PATTERNS:
        raise budget.refusal()
    budget.charge(300_000 + 3_000 * len(patterns.sizes))
    most = min(int(patterns.events.sum()), int((patterns.sizes - patterns.events).sum()))
    radices = [2 * most * int(column.max()) + 1 for column in targets.T]
    places = np.cumprod(np.array([1, *radices[:-1]], object))
    dense = radices[0] < DENSE or targets[:, 0].max() <= 30
    fine = targets[:, 0].astype(np.int64) if dense else np.zeros(len(targets), np.int64)
    return Outcomes(patterns, nuisance, targets @ places, fine), radices


def digits_of(outcomes: Outcomes) -> int:
    return int(outcomes.log_arrangements / math.log(10)) + 5


def is_narrow(outcomes: Outcomes) -> bool:
    """Whether the target's sums fit a kernel's integers."""
    return bool(outcomes.sizes @ outcomes.target < 2**61)


def is_countable(outcomes: Outcomes) -> bool:
    return outcomes.log_arrangements < _LOG_COUNTED


def counted(outcomes: Outcomes, budget: Budget) -> Series:
    def enumerate_all(part: Budget) -> Sums:
        with Meter(part) as dials:
            return Sums(*outcomes.enumerate(outcomes.counts, 0.0, dials))

    return cache.remember(("outcomes", outcomes.key), 60 * len(outcomes.key), enumerate_all, budget).series


def wide_weights(outcomes: Outcomes, budget: Budget) -> Weights:
    """In Python's own numbers, for a target that is not narrow."""
    if outcomes.hopeless or outcomes.log_arrangements > LOG_WHOLE:
        raise budget.refusal()
    return within_reach(outcomes.exact_weights, digits_of(outcomes), budget)
