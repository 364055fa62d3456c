"""The exact conditional distribution of the score statistic of several logistic terms."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compute.budget import Budget, Meter
from compute.engines.convolution import Series
from compute.families.conditioning import (
    counted,
    is_countable,
    is_narrow,
    nuisance_of,
    packed_outcomes,
    reduced,
    wide_weights,
)
from compute.families.fitted import Fitted
from compute.families.outcomes import Outcomes, Patterns
from compute.jit import Floats, Grid
from compute.regression.newton import Basis
from compute.scores import Wholes


class Joint(NamedTuple):
    """The conditional score statistic's values over the outcomes, and its degrees of freedom."""

    values: Floats
    chances: Floats
    observed: float
    rank: int


def joint_scores(patterns: Patterns, terms: Sequence[int], budget: Budget) -> Joint:
    certain = Joint(np.zeros(1), np.ones(1), 0.0, 0)
    if not len(patterns.sizes):
        return certain
    nuisance, (targets, steps) = nuisance_of(patterns, terms, budget), reduced(patterns, terms)
    if not any(steps):
        return certain
    outcomes, radices = packed_outcomes(patterns, nuisance, targets[:, np.flatnonzero(steps)], budget)
    values: Wholes
    if not is_narrow(outcomes) or math.prod(radices) >= 2**62:
        weights = wide_weights(outcomes, budget)
        values, chances = np.array(list(weights), object), np.array(list(weights.values()), np.float64)
    else:
        values, chances = counted(outcomes, budget) if is_countable(outcomes) else _likely(outcomes, budget)
    budget.charge(
        200_000 + len(values) * len(radices) * (60 if values.dtype != object else 1_000),
        60 * len(values) * len(radices),
    )
    sums: Grid = np.empty((len(values), len(radices)))
    at, chances = int(np.flatnonzero(values == 0)[0]), chances / chances.sum()
    for axis, radix in enumerate(radices):
        own = (values + radix // 2) % radix - radix // 2
        sums[:, axis], values = own / radix, (values - own) // radix
    # The rank is that of the outcomes, however unlikely some are.
    basis = Basis.of(sums)
    if not len(basis.kept):
        return certain
    centred = sums[:, basis.kept] - chances @ sums[:, basis.kept]
    triangle = np.asarray(np.linalg.qr(centred * np.sqrt(chances)[:, None], mode="r"))
    scores = (np.linalg.solve(triangle.T, centred.T) ** 2).sum(axis=0)
    return Joint(scores, chances, float(scores[at]), len(basis.kept))


def _likely(outcomes: Outcomes, budget: Budget) -> Series:
    """All but a share of the weight that is negligible beside the observed sums'."""
    engine, depth = Fitted(outcomes, budget), 50.0
    budget.misses += 1
    while True:
        with Meter(budget) as dials:
            series, lost, _, _ = engine.enumerate(0.0, math.exp(-depth), dials)
        if lost < 2e-11 * series.weights[series.values == 0].sum():
            return series
        depth *= 2
