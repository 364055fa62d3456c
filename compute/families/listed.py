"""Families whose null distribution is at hand, as listed by partial sums or in Python's integers."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, TypeVar

import numpy as np

from compute import cache
from compute.budget import Budget, Meter
from compute.distribution import Distribution
from compute.engines.arrangements import LOG_FACTORIALS, Layout
from compute.engines.convolution import Series
from compute.engines.nodes import LOG_MAX_KEY
from compute.engines.partial_sums import Costs, column_cost, sum_of_costs
from compute.families.layouts import count_digits, log_arrangements, log_series_steps
from compute.inference.estimates import Tilts, estimate_tilts
from compute.inference.matching import matching_limits
from compute.inference.tail_sums import Position
from compute.inference.tails import Test, draft_test
from compute.inference.ties import Tally, Weights, convolve, within_reach
from compute.jit import interpreted
from compute.options import Interval, Level

T = TypeVar("T")
Counts = tuple[int, ...]
# The weight that is dropped may be this share of the observed value's.
_TOLERANCE = 2e-11
_LEAST_FLOOR = 1e-305


class ListedFamily:
    """`precise` gives the weights in the current decimal context, and two that differ do so within `digits`."""

    null_tilt = 0.0

    def __init__(
        self,
        distribution: Distribution,
        position: Position,
        digits: int,
        precise: Callable[[int, int, Tally], Weights],
        *,
        complete: bool = True,
        rounded_mean: bool = False,
        renamed: bool = False,
    ) -> None:
        self._distribution, self._position, self._complete = distribution, position, complete
        self._digits, self.precise_weights, self._rounded_mean, self.renamed = digits, precise, rounded_mean, renamed
        self.size, self.null_offset = len(distribution.values), float(position.mean - position.observed)

    def test(self, ordering: int, budget: Budget) -> Test:
        return draft_test(self._distribution, 0.0, ordering, self.null_offset, budget, complete=self._complete)

    def mirror(self) -> int | None:
        return int(2 * self._position.mean) - self._position.observed if self._position.symmetric else None

    def exact_mean(self) -> Fraction | None:
        return None if self._rounded_mean else self._position.mean

    def digits(self) -> int:
        return self._digits


def checked_tilts(tilts: Tilts, rounding: float, budget: Budget) -> Tilts:
    """Refuses a root so steep that it turns on differences in the values that are under their rounding."""
    if any(1e-9 < abs(tilt) * rounding < math.inf for tilt in tilts):
        raise budget.refusal()
    return tilts


def listed_tilts(
    distribution: Distribution, level: Level, interval: Interval, ordering: int, budget: Budget, rounding: float = 0.0
) -> Tilts:
    values = distribution.values
    budget.charge(30_000 + 200 * len(values))
    tilts = estimate_tilts(distribution, level, interval == "mid-p")
    if interval == "matching":
        limits = matching_limits(distribution, ordering, level.alpha, 1e-11 / float(values[-1] - values[0]), budget)
        tilts = Tilts(tilts.estimate, tilts.median_unbiased, *limits)
    return checked_tilts(tilts, rounding, budget)


class Sums(NamedTuple):
    series: Series
    lost: float

    @property
    def nbytes(self) -> int:
        return 16 * len(self.series.values)


def partial_sums(
    layout: Layout,
    costs: Costs,
    guess: float,
    read: Callable[[Series], T],
    needed: Callable[[T], float],
    budget: Budget,
) -> tuple[T, bool]:
    """What `read` makes of the distribution, and whether it is complete.

    What is dropped is negligible beside the `needed` probability, whose log is about `guess`.
    """
    if np.log1p(layout.rows[0, :-1]).sum() > LOG_MAX_KEY:
        raise budget.refusal()
    key = ("partial sums", costs.kind, costs.scores.shape, b"".join(part.tobytes() for part in (*layout, *costs[1:])))

    def enumerate_to(floor: float, part: Budget) -> Sums:
        part.charge(50_000 + 3_000 * len(layout.sizes))
        with Meter(part) as dials:
            return Sums(*sum_of_costs(layout, costs, floor, LOG_FACTORIALS, dials))

    # Depths are few, so that other data with these margins find theirs in the cache.
    depth = 10 * math.ceil(4.5 - guess / 10) if log_arrangements(layout) > 60 else math.inf
    while True:
        floor = max(math.exp(-depth), _LEAST_FLOOR)
        sums = cache.remember((key, floor), len(key[-1]) + 500, functools.partial(enumerate_to, floor), budget)
        found = needed(result := read(sums.series))
        if sums.lost + _LEAST_FLOOR <= _TOLERANCE * found:
            return result, not sums.lost
        if floor == _LEAST_FLOOR:
            raise budget.refusal()
        depth += 10 * math.ceil(0.5 + math.log(sums.lost / found / _TOLERANCE) / 10) if found and sums.lost else depth


def table_family(layout: Layout, costs: Costs, position: Position, budget: Budget) -> ListedFamily:
    def point(series: Series) -> float:
        return float(series.weights[series.values == position.observed].sum())

    z = float((position.observed - position.mean) / position.deviation)
    guess = max(-z * z / 2 - math.log(3 * position.deviation), -log_arrangements(layout))
    (values, weights), complete = partial_sums(layout, costs, guess, lambda series: series, point, budget)
    distribution = Distribution(values, np.log(weights), 0.0, int(np.searchsorted(values, position.observed)))

    def precise(_low: int, _high: int, tally: Tally) -> Weights:
        return exact_weights(layout, costs, tally)

    return ListedFamily(distribution, position, count_digits(layout), precise, complete=complete)


def wide_weights(layout: Layout, costs: Costs, budget: Budget) -> Weights:
    """`exact_weights`, if there are few enough tables, with counts that a double's range holds."""
    digits, few = count_digits(layout), len(layout.rows) > 1 or log_series_steps(layout, math.inf) < 23
    if digits >= 300 or not few or len(layout.sizes) >= 5000:
        raise budget.refusal()
    return within_reach(functools.partial(exact_weights, layout, costs), digits, budget)


def wide_family(layout: Layout, costs: Costs, position: Position, budget: Budget) -> ListedFamily:
    return renamed_family(wide_weights(layout, costs, budget), position, count_digits(layout), budget)


def renamed_family(weights: Weights, position: Position, digits: int, budget: Budget) -> ListedFamily:
    """For values of any size, which give way to small ones in the same order, and in the same order of distance."""
    budget.charge(2_500 * len(weights), 400 * len(weights))
    top, bottom = position.mean.as_integer_ratio()
    ranks = {gap: rank for rank, gap in enumerate(sorted({0, *(abs(value * bottom - top) for value in weights)}))}

    def renamed(value: int) -> int:
        return ranks[abs(value * bottom - top)] * (1 if value * bottom > top else -1)

    small, observed = {renamed(value): weights[value] for value in sorted(weights)}, renamed(position.observed)
    values = np.array(list(small))
    distribution = Distribution(
        values, np.log(list(map(float, small.values()))), 0.0, int(np.searchsorted(values, observed))
    )
    return ListedFamily(
        distribution, Position(observed, Fraction(0), 1, position.symmetric), digits, lambda *_: small, renamed=True
    )


def _splits(size: int, room: Sequence[int]) -> Iterator[Counts]:
    if len(room) == 1:
        yield (size,)
        return
    for count in range(max(size - sum(room[1:]), 0), min(size, room[0]) + 1):
        for rest in _splits(size - count, room[1:]):
            yield count, *rest


def exact_weights(layout: Layout, costs: Costs, tally: Tally) -> Weights:
    """The number of arrangements that give each sum. It does in Python what `sum_of_costs` does in doubles."""
    cost: Callable[..., int] = interpreted(column_cost)
    costs = costs._replace(scores=costs.scores.astype(object))

    @functools.cache
    def ways(split: Counts) -> int:
        tally.add(20)
        return math.prod(math.comb(sum(split[row:]), count) for row, count in enumerate(split))

    def stratum(rows: list[int], start: int, stop: int) -> Weights:
        nodes = {(0,) * len(rows): {0: 1}}
        for column in range(start, stop):
            previous, nodes = nodes, {}
            for used, series in previous.items():
                for split in _splits(
                    int(layout.sizes[column]), [total - own for total, own in zip(rows, used, strict=True)]
                ):
                    tally.add(5 * len(rows) + len(series))
                    sums = tuple(own + count for own, count in zip(used, split, strict=True))
                    shift, factor, target = cost(costs, column, split, sums), ways(split), nodes.setdefault(sums, {})
                    for value, count in series.items():
                        target[value + shift] = target.get(value + shift, 0) + count * factor
        return {value: Decimal(count) for value, count in nodes[tuple(rows)].items()}

    return convolve(map(stratum, layout.rows.tolist(), layout.bounds.tolist(), layout.bounds[1:].tolist()), tally)
