"""The tables of a layout as two halves that meet, for scores of many digits."""

import math
from typing import NamedTuple

import numpy as np

from compute.budget import Budget, Meter
from compute.distribution import Distribution
from compute.engines.arrangements import LOG_FACTORIALS, Layout
from compute.engines.halves import Half, Threshold, by_node, condition, linear_tail, list_tables
from compute.families.inversion import stratum_of
from compute.families.listed import log_ways
from compute.inference.tail_sums import Bounds, TailSums
from compute.jit import Floats, IntGrid
from compute.scores import Wholes

# A half that may have more tables than e to this is not tried.
_LOG_MOST = 18.5
# More than the probability of all the tables that are too unlikely to list.
UNLISTED = 1e-290


class Cut(NamedTuple):
    column: int  # The first of the right half.
    log_tables: tuple[float, float]  # Bounds on each half's number.

    @property
    def steps(self) -> float:
        return 90 * sum(map(math.exp, self.log_tables)) + 300_000 if max(self.log_tables) < _LOG_MOST else math.inf


def best_cut(layout: Layout) -> Cut:
    """The one that makes the larger half smallest."""
    (rows, sizes, bounds), strata = layout, stratum_of(layout)
    if len(sizes) * rows.shape[1] > 20_000:
        return Cut(1, (math.inf, math.inf))
    ordered = np.sort(rows, axis=1)
    # The largest row takes what the others leave, and a count too many deviations from its mean is not listed.
    smaller, shares = ordered[strata, :-1], (ordered / ordered.sum(axis=1, keepdims=True))[strata, :-1]
    choices = np.minimum(np.minimum(smaller, sizes[:, None]), 150 + 75 * np.sqrt(shares * sizes[:, None]))
    sums = np.cumsum(np.append(0, np.minimum(np.log1p(choices).sum(axis=1), log_ways(sizes, rows.shape[1] - 1))))
    columns, counts = np.arange(len(sizes)), bounds[1:] - bounds[:-1]
    whole = np.minimum(np.diff(sums[bounds]), log_ways(ordered[:, :-1], counts[:, None] - 1).sum(axis=1))
    done, halves = np.cumsum(np.append(0, whole)), []
    for ends, others in ((bounds[strata], done[strata]), (bounds[strata + 1], done[-1] - done[strata + 1])):
        own = np.minimum(np.abs(sums[:-1] - sums[ends]), log_ways(smaller, np.abs(columns - ends)[:, None]).sum(axis=1))
        halves.append(others + own)
    column = 1 + int(np.maximum(*halves)[1:].argmin())
    return Cut(column, (float(halves[0][column]), float(halves[1][column])))


class Limbs(NamedTuple):
    """How scores are cut into the engine's two parts, so that sums of so many `terms` fit."""

    dropped: int  # The lowest bits, which are rounded away.
    shift: int  # The bits that only the low part holds.
    terms: int

    @classmethod
    def of(cls, scores: Wholes, count: int) -> "Limbs":
        bits = (int(np.abs(scores).max()) * count).bit_length()
        shift = min(max(bits - 60, 0), 60 - count.bit_length())
        return cls(max(bits - 60 - shift, 0), shift, count)

    @property
    def slop(self) -> int:
        return self.terms + 1 if self.dropped else 0

    @property
    def window(self) -> int:
        return self.terms + 2 if self.shift else 0

    def split(self, scores: Wholes) -> tuple[Wholes, Wholes]:
        kept = scores.astype(object) >> self.dropped
        return (kept >> self.shift).astype(np.int64), ((kept + 2**63) % 2**64 - 2**63).astype(np.int64)

    def threshold(self, value: int) -> Threshold:
        # No sum is as large as the cap.
        cap = 1 << (61 + self.shift + self.dropped)
        high, low = self.split(np.array([min(max(value, -cap), cap)], object))
        return Threshold(int(high[0]), int(low[0]), self.window, self.slop)


def meet(layout: Layout, scores: IntGrid, cut: Cut, budget: Budget) -> tuple[Half, Half]:
    """`scores` has a row for each cell. A table's probability is the product of its two halves' chances."""
    rows, sizes, bounds = layout
    height, split = rows.shape[1], int(np.searchsorted(bounds, cut.column, side="right")) - 1
    inside = bounds[split] < cut.column
    totals = rows[split] if inside else np.zeros(height, np.int64)
    if np.log1p(totals).sum() > 43 or math.isinf(cut.steps):
        raise budget.refusal()
    budget.misses += 1
    radix = np.cumprod(np.append(1, totals[:-1] + 1))
    places = np.where((stratum_of(layout) == split)[:, None] & inside, radix, 0)
    by_column = scores.reshape(len(sizes), height, -1)
    sides = (
        (rows[: split + inside], slice(cut.column), np.append(bounds[: split + inside], cut.column)),
        (rows[split:][::-1], slice(None, cut.column - 1, -1), len(sizes) - np.append(bounds[:split:-1], cut.column)),
    )
    listings = []
    for (own_rows, columns, own_bounds), log_tables in zip(sides, cut.log_tables, strict=True):
        own = Layout(own_rows.copy(), sizes[columns].copy(), own_bounds)
        cells, room = by_column[columns].reshape(-1, scores.shape[1]).copy(), int(math.exp(min(log_tables, 15.3))) + 2
        with Meter(budget) as dials:
            listings.append(list_tables(own, cells, places[columns].ravel(), room, LOG_FACTORIALS, dials))
    count = sum(len(listing.nodes) for listing in listings)
    budget.charge(150_000 + count * (8 + 1.5 * math.log2(count)))
    np.subtract(totals @ radix, listings[1].nodes, out=listings[1].nodes)
    keys = np.union1d(*(np.unique_values(listing.nodes) for listing in listings))
    halves = []
    while listings:
        listing = listings.pop(0)
        listing.nodes[:] = np.searchsorted(keys, listing.nodes)
        halves.append(by_node(listing, np.argsort(listing.sums[:, 0]), len(keys)))
    condition(halves[1], totals, keys, LOG_FACTORIALS)
    budget.hold(count * (8 + 8 * scores.shape[1]))
    return halves[0], halves[1]


def all_pairs(left: Half, right: Half, budget: Budget) -> tuple[IntGrid, Floats]:
    """The sums and the probability of every table."""
    counts = np.repeat(np.diff(right.starts), np.diff(left.starts))
    total, width = int(counts.sum()), left.sums.shape[1]
    budget.charge(100_000 + total * (60 + 10 * width), total * (70 + 16 * width))
    others = np.arange(total) + np.repeat(
        np.repeat(right.starts[:-1], np.diff(left.starts)) - np.cumsum(counts) + counts, counts
    )
    return np.repeat(left.sums, counts, axis=0) + right.sums[others], np.repeat(left.chances, counts) * right.chances[
        others
    ]


class Meeting(TailSums):
    """Of a sum of scores, one for each cell. The last row's are 0."""

    def __init__(self, layout: Layout, scores: Wholes, cut: Cut, budget: Budget, *, typed: bool) -> None:
        self._limbs = limbs = Limbs.of(scores, int(layout.rows[:, :-1].sum()))
        if typed and limbs.dropped:
            raise budget.refusal()
        budget.charge(300 * scores.size)
        self._halves, self._budget = meet(layout, np.stack(limbs.split(scores.ravel()), axis=1), cut, budget), budget
        self._tails: dict[tuple[int, int], tuple[float, float]] = {}

    def _tail(self, side: int, value: int) -> tuple[float, float]:
        if (side, value) not in self._tails:
            with Meter(self._budget) as dials:
                self._tails[side, value] = linear_tail(*self._halves, side, self._limbs.threshold(value), dials)
        return self._tails[side, value]

    def at_least(self, side: int, value: int, log_negligible: float = -math.inf) -> Bounds:
        return Bounds.around(sum(self._tail(side, value)), UNLISTED)

    def at(self, value: int, log_negligible: float = -math.inf) -> Bounds:
        return Bounds.around(self._tail(1 if (1, value) in self._tails else -1, value)[1], UNLISTED)

    def distribution(self, observed: int) -> tuple[Distribution, int]:
        """On a grid of 60 bits, with each value on its true side of the observed one; and the grid's step."""
        (sums, chances), (high, low, window, slop) = (
            all_pairs(*self._halves, self._budget),
            self._limbs.threshold(observed),
        )
        offsets = sums[:, 0] - high
        near = np.flatnonzero(np.abs(offsets) <= window)
        excess = sums[near, 1] - low
        offsets[near] = np.sign(excess) * (np.abs(excess) > slop) * np.maximum(np.abs(excess) >> self._limbs.shift, 1)
        order = np.argsort(offsets)
        offsets = offsets[order]
        starts = np.flatnonzero(np.append(True, (np.diff(offsets) > window) | (np.diff(np.sign(offsets)) > 0)))
        values, weights = offsets[starts], np.add.reduceat(chances[order], starts)
        at = int(np.searchsorted(values, 0))
        if at == len(values) or values[at] or weights[at] < 1e-200:
            raise self._budget.refusal()
        logs = np.log(np.maximum(weights, 5e-324))
        return Distribution(values, logs, 0.0, at), 1 << (self._limbs.shift + self._limbs.dropped)
