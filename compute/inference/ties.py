"""The one policy on ties: outcomes tie here when they tie in exact arithmetic, and only then.

Doubles order all but the outcomes within `DOUBT` of the observed one. Each of those is settled by the first of these
that applies:

1. A symmetric distribution: the mirror image of the observed value ties with it.
2. The distance rule: the mean is a fraction, and the comparison is exact.
3. The weights are computed again in 80 digits, and tie if they agree to 60.
4. Where that would take over `MAX_OPERATIONS`, the outcome counts as tied, which can only raise the p-value.
"""

import decimal
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Protocol

import numpy as np

from compute.budget import Budget
from compute.distribution import Distribution
from compute.inference.ordering import BEYOND, DISTANCE, DOUBTFUL, OUTSIDE, PROBABILITY, TIED
from compute.jit import Marks

MAX_OPERATIONS = 1_000_000
_STEPS_PER_OPERATION = 500
_CONTEXT = decimal.Context(prec=80, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_AGREEMENT = Decimal("1e-60")

Weights = dict[int, Decimal]


class OutOfReachError(Exception):
    """Precise weights would take more than `MAX_OPERATIONS`."""


class Tally:
    """Counts operations on precise numbers before they are done."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._operations = 0

    def add(self, operations: int) -> None:
        self._operations += operations
        if self._operations > MAX_OPERATIONS:
            raise OutOfReachError
        self._budget.charge(operations * _STEPS_PER_OPERATION)


class Exactly(Protocol):
    """What is known of a null distribution without rounding."""

    def mirror(self) -> int | None:
        """The observed value's mirror image, if the distribution is symmetric."""

    def exact_mean(self) -> Fraction | None:
        """The mean, if it has a closed form."""

    def precise_weights(self, low: int, high: int, tally: Tally) -> Weights:
        """Weights in the current decimal context, for the values from `low` to `high` at least."""


def urn_weights(cells: tuple[int, ...], odds: Fraction, count: int, tally: Tally) -> list[Decimal]:
    """The weights of `count` tables of an urn, from this one upward: four cells, or two for a binomial."""
    tally.add(count)
    a, b = cells[:2]
    weights = [Decimal(1)]
    for j in range(count - 1):
        up, down = (b - j) * odds.numerator, (a + j + 1) * odds.denominator
        if len(cells) == 4:
            up, down = up * (cells[2] - j), down * (cells[3] + j + 1)
        weights.append(weights[-1] * up / down)
    return weights


def convolve(factors: Iterable[Weights], tally: Tally) -> Weights:
    product = {0: Decimal(1)}
    for factor in factors:
        tally.add(len(product) * len(factor))
        previous, product = product, {}
        for shift, scale in factor.items():
            for value, weight in previous.items():
                product[value + shift] = product.get(value + shift, 0) + weight * scale
    return product


def settle(distribution: Distribution, marks: Marks, ordering: int, exactly: Exactly, budget: Budget) -> bool:
    """Replaces every doubtful mark, and says whether any of those outcomes turned out not to tie."""
    observed, mirror = int(distribution.values[distribution.at]), exactly.mirror()
    doubtful = np.flatnonzero(marks == DOUBTFUL)
    budget.charge(10_000 + 5_000 * len(doubtful))
    marks[doubtful] = TIED
    places = {value: index for index in doubtful if (value := int(distribution.values[index])) != mirror}
    if not places:
        return False
    if ordering == DISTANCE and (mean := exactly.exact_mean()) is not None:
        verdicts = [_mark(abs(observed - mean) - abs(value - mean), 0) for value in places]
    else:
        low, high = min(observed, *places), max(observed, *places)
        if ordering != PROBABILITY:
            # Sums need the weights that doubles could neglect.
            low, high = 2 * int(distribution.values[0]) - high, 2 * int(distribution.values[-1]) - low
        with decimal.localcontext(_CONTEXT):
            try:
                keys = _keys(exactly.precise_weights(low, high, Tally(budget)), ordering)
            except OutOfReachError:
                return False
            verdicts = [_mark(keys[value] - keys[observed], abs(keys[observed]) * _AGREEMENT) for value in places]
    marks[list(places.values())] = verdicts
    return any(verdict != TIED for verdict in verdicts)


def _mark(excess: Fraction | Decimal, margin: int | Decimal) -> int:
    return OUTSIDE if excess > margin else BEYOND if excess < -margin else TIED


def _keys(weights: Weights, ordering: int) -> Weights:
    """As `ordering.rank`, in decimals."""
    if ordering == PROBABILITY:
        return weights
    values, precise = sorted(weights), np.array([weight for _, weight in sorted(weights.items())])
    if ordering == DISTANCE:
        mean = sum(value * weight for value, weight in weights.items()) / precise.sum()
        return {value: -abs(value - mean) for value in values}
    return dict(zip(values, np.minimum(precise.cumsum(), precise[::-1].cumsum()[::-1]), strict=True))
