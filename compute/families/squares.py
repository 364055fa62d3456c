"""The weighted sum of squares of several groups' score sums, given the group sizes and the scores."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from compute.budget import Budget, Meter
from compute.engines.arrangements import Layout
from compute.engines.cell_costs import PEARSON
from compute.engines.convolution import Series
from compute.engines.halves import Half, quadratic_tail
from compute.engines.network.tail import LogMasses
from compute.engines.partial_sums import LINEAR, SQUARED, Costs
from compute.engines.shuffles import SQUARE, Rule
from compute.families.contingency import ContingencyTest
from compute.families.designs import Cells, Margin, first_row_sum
from compute.families.layouts import log_nodes, log_series_steps, one_table
from compute.families.listed import partial_sums, wide_weights
from compute.families.meeting import UNLISTED, Limbs, all_pairs, best_cut, count_pairs, meet
from compute.families.shuffling import Shuffler
from compute.inference.directional import OrderedTest
from compute.inference.method import Draws, Sampler, Ways, attempt, first_that_fits
from compute.inference.omnibus import OmnibusTest, enumerated
from compute.inference.ordering import DISTANCE
from compute.inference.plot import weighted_plot
from compute.jit import Floats, Grid, IntGrid, Ints
from compute.results import Exact, Plot
from compute.scores import Scores, Wholes, totals_by

# Values of the statistic this close to the observed one, as a share of it and 1, are compared exactly.
_CLOSE = 1e-11
_MAX_CLOSE = 2_000_000


class Outcomes(NamedTuple):
    values: Floats
    chances: Floats
    signs: Ints  # Of each value less the observed one.
    beyond: float = 0.0  # The probability of greater values that are not listed.

    def masses(self) -> tuple[float, float]:
        """Of what is beyond the observed value, and of what ties with it."""
        return self.beyond + float(self.chances[self.signs > 0].sum()), float(self.chances[self.signs == 0].sum())


class SquaresTest(OmnibusTest):
    """For at least two groups, numbered from 0, and at least two distinct scores."""

    def __init__(self, groups: Ints, margin: Margin, counts: Ints, *, strict: bool) -> None:
        sizes, sums = totals_by(groups, counts), totals_by(groups, margin.scores[margin.labels] * counts)
        self._cells, self._margin, self._strict = Cells(groups, margin.labels, counts), margin, strict
        ordered = sorted(zip(sizes.tolist(), sums.tolist(), strict=True))
        self._sizes, self._sums = np.array([size for size, _ in ordered]), np.array([own for _, own in ordered], object)
        self._n, self._total, self._spread = n, total, spread = int(sizes.sum()), margin.total, margin.spread
        self.value = math.fsum((n * own - size * total) ** 2 * (n - 1) / (size * n * spread) for size, own in ordered)
        self._layout, self._close = one_table(self._sizes, margin.sizes), _CLOSE * (1 + self.value)
        self.key = ("squares", margin.sizes.tobytes(), tuple(margin.scores.tolist()), tuple(ordered), strict)
        self.key_bytes = (len(margin.sizes) + 2 * len(ordered)) * (50 + int(margin.scores[-1]).bit_length() // 7)

    def _scales(self, unit: int) -> Floats:
        """What makes each group's sum, counted in this unit and less its mean, a term's square root."""
        return np.asarray(np.sqrt(unit**2 * self._n * (self._n - 1) / self._spread / self._sizes))

    def _centres(self, unit: int) -> Floats:
        return np.asarray(self._sizes * (self._total / (self._n * unit)))

    def _weights(self) -> Wholes:
        return np.asarray(math.lcm(*self._sizes.tolist()) // self._sizes.astype(object))

    def _signs(self, sums: Wholes, slop: int = 0) -> Ints:
        """Of the statistic less the observed one, in exact arithmetic. Sums may be off by `slop`."""
        excess = (sums**2 - self._sums**2) @ self._weights()
        margin = 4 * slop * (int(self._sums @ self._weights()) + slop * int(self._weights().sum()))
        return np.asarray((excess > margin).astype(np.int64) - (excess < -margin))

    def _simpler(self, budget: Budget) -> Ways | None:
        """With two groups the statistic is the square of a z, and with two scores it is nearly Pearson's."""
        if len(self._sizes) == 2:
            test = first_row_sum(Scores(self._margin.scores, 1, self._strict), self._cells, budget).test
            return OrderedTest(test, DISTANCE, omnibus=True) if test else None
        if len(self._margin.sizes) == 2:
            groups, labels, counts = self._cells
            budget.charge(100_000 + 1_000 * len(self._sizes) + 10 * len(counts))
            return ContingencyTest(totals_by(2 * groups + labels, counts, 2 * len(self._sizes)).reshape(-1, 2), PEARSON)
        return None

    def enumerate(self, budget: Budget) -> Exact:
        if simpler := self._simpler(budget):
            return simpler.enumerate(budget)
        works = [*self._listings(), (self._meeting_steps(), self._by_meeting)]
        chosen = [work for steps, work in sorted(works, key=lambda work: work[0]) if steps < max(3 * budget.left, 1e10)]
        beyond, tied = first_that_fits([*chosen, self._by_integers], budget).masses()
        if tied < 1e12 * UNLISTED:
            raise budget.refusal()
        return enumerated(LogMasses(math.log(beyond) if beyond else -math.inf, math.log(tied)))

    def bound(self, rival: Callable[[float], float], budget: Budget) -> tuple[float, float]:
        if simpler := self._simpler(budget):
            return simpler.bound(rival, budget)
        raise budget.refusal()

    @functools.cached_property
    def _radices(self) -> list[int]:
        """One more than the greatest sum of each group but the last."""
        return [min(size * int(self._margin.scores[-1]), self._total) + 1 for size in self._sizes[:-1].tolist()]

    def _listings(self) -> list[tuple[float, Callable[[Budget], Outcomes]]]:
        """The ways to list the statistic's values that the size of the scores allows, with a guess at their steps."""
        listings: list[tuple[float, Callable[[Budget], Outcomes]]] = []
        if self._total >= 2**60 or min(log_nodes(self._sizes), log_nodes(self._margin.sizes)) > 25:
            return listings
        if sum(map(math.log2, self._radices)) < 61:
            widths = np.minimum(self._radices, 14 / self._scales(1)[:-1] + 1)
            steps = log_series_steps(self._layout, float(np.log(widths).sum()) - 0.5 * len(widths))
            listings.append((math.exp(min(steps, 100)), self._by_vectors))
        if self._total**2 * int(self._weights()[0]) < 2**62:
            width = (self.value + 10 * len(self._sizes)) * self._spread / self._n**2 * math.lcm(*self._sizes.tolist())
            steps = log_series_steps(one_table(self._margin.sizes, self._sizes), math.log(width + 1))
            listings.append((math.exp(min(steps, 100)), self._by_groups))
        return listings

    def _listed(self, layout: Layout, costs: Costs, read: Callable[[Series], Outcomes], budget: Budget) -> Outcomes:
        return partial_sums(layout, costs, -self.value / 2 - 12, read, lambda found: found.masses()[1], budget)[0]

    def _by_vectors(self, budget: Budget) -> Outcomes:
        """A column at a time, with the groups' sums packed into one number."""
        places = np.cumprod([1, *self._radices[:-1]])
        costs = Costs(LINEAR, np.outer(self._margin.scores.astype(np.int64), np.append(places, 0)), self._margin.sizes)

        def outcomes(series: Series) -> Outcomes:
            budget.charge(25 * len(series.values) * len(self._sizes), 40 * len(series.values) * len(self._sizes))
            sums = series.values[:, None] // places % self._radices
            sums = np.column_stack([sums, self._total - sums.sum(axis=1)])
            return self._outcomes(
                self._values(sums, 1), series.weights, lambda close: sums[close].astype(object), 0, budget
            )

        return self._listed(self._layout, costs, outcomes, budget)

    def _by_groups(self, budget: Budget) -> Outcomes:
        """A group at a time, with the statistic itself as the sum."""
        weights, unit = self._weights(), math.lcm(*self._sizes.tolist())
        costs = Costs(
            SQUARED, np.tile(self._margin.scores.astype(np.int64), (len(weights), 1)), weights.astype(np.int64)
        )
        observed, slope = int(self._sums**2 @ weights), self._n * (self._n - 1) / (self._spread * unit)

        def outcomes(series: Series) -> Outcomes:
            excess = series.values - observed
            return Outcomes(self.value + slope * excess, series.weights, np.sign(excess))

        return self._listed(one_table(self._margin.sizes, self._sizes), costs, outcomes, budget)

    def _by_integers(self, budget: Budget) -> Outcomes:
        """As `_by_vectors`, for a few tables with scores of any size."""
        if len(self._sizes) > 20:
            raise budget.refusal()
        places = np.cumprod(np.array([1, *self._radices[:-1]], object))
        weights = wide_weights(
            self._layout, Costs(LINEAR, np.outer(self._margin.scores, np.append(places, 0)), self._sizes), budget
        )
        budget.charge(3_000 * len(weights) * len(self._sizes), 300 * len(weights) * len(self._sizes))
        sums = np.array(list(weights), object)[:, None] // places % np.array(self._radices, object)
        sums, counts = (
            np.column_stack([sums, self._total - sums.sum(axis=1)]),
            np.array(list(weights.values()), np.float64),
        )
        top = int(self._margin.scores[-1])
        return Outcomes(self._values((sums / top).astype(np.float64), top), counts / counts.sum(), self._signs(sums))

    def _values(self, sums: IntGrid | Grid, unit: int) -> Floats:
        return np.asarray((((sums - self._centres(unit)) * self._scales(unit)) ** 2).sum(axis=1))

    def _tolerance(self, unit: int, window: int) -> float:
        """How far from the observed value rounding can put a tie, if sums in this unit are off by `window`."""
        errors = (window + 1e-15 * (self._total / unit)) * self._scales(unit)
        return self._close + 4 * math.sqrt((1 + self.value) * float(errors @ errors))

    def _outcomes(
        self,
        values: Floats,
        chances: Floats,
        exact: Callable[[Ints], Wholes],
        slop: int,
        budget: Budget,
        tolerance: float = 0,
    ) -> Outcomes:
        signs = np.sign(values - self.value).astype(np.int64)
        close = np.flatnonzero(np.abs(values - self.value) <= (tolerance or self._tolerance(1, 0)))
        budget.charge(600 * len(close) * len(self._sizes), 300 * len(close) * len(self._sizes))
        signs[close] = self._signs(exact(close), slop)
        return Outcomes(values, chances, signs)

    def _meeting_steps(self) -> float:
        cut = best_cut(self._layout)
        pairs = math.exp(min(sum(cut.log_tables) - log_nodes(self._sizes) - 1.5 * (len(self._sizes) - 1), 100))
        return cut.steps + pairs * len(self._sizes)

    def _meet(self, budget: Budget) -> tuple[Half, Half, Limbs]:
        """Each group's sum has a high part, and then each has a low part."""
        limbs, count = Limbs.of(self._margin.scores, self._n), len(self._sizes)
        cut = best_cut(self._layout)
        if (self._strict and limbs.dropped) or math.isinf(cut.steps) or count > 20:
            raise budget.refusal()
        parts = [np.kron(part[:, None], np.eye(count, dtype=np.int64)) for part in limbs.split(self._margin.scores)]
        return *meet(self._layout, np.hstack(parts), cut, budget), limbs

    def _paired(self, sums: IntGrid, chances: Floats, limbs: Limbs, budget: Budget) -> Outcomes:
        (high, low), unit = np.hsplit(sums, 2), 1 << (limbs.shift + limbs.dropped)

        def exact(close: Ints) -> Wholes:
            rest = low[close] - (high[close] << limbs.shift)
            return np.asarray(((high[close].astype(object) << limbs.shift) + rest) << limbs.dropped)

        slop, tolerance = limbs.slop << limbs.dropped, self._tolerance(unit, limbs.window)
        return self._outcomes(self._values(high, unit), chances, exact, slop, budget, tolerance)

    def _by_meeting(self, budget: Budget) -> Outcomes:
        """Lists only what is close to the observed value."""
        left, right, limbs = self._meet(budget)
        unit = 1 << (limbs.shift + limbs.dropped)
        tolerance, pairs = self._tolerance(unit, limbs.window), count_pairs(left, right)
        budget.charge(pairs * (1 + 0.15 * len(self._sizes)) + 40 * len(left.chances))
        window = self.value - tolerance, self.value + tolerance
        with Meter(budget) as dials:
            beyond, close = quadratic_tail(
                left, right, self._centres(unit), self._scales(unit), *window, min(pairs, _MAX_CLOSE), dials
            )
        sums, chances = (
            left.sums[close[:, 0]] + right.sums[close[:, 1]],
            left.chances[close[:, 0]] * right.chances[close[:, 1]],
        )
        return self._paired(sums, chances, limbs, budget)._replace(beyond=beyond)

    def listed_plot(self, observed: float, budget: Budget) -> Plot:
        def by_meeting(part: Budget) -> Outcomes:
            left, right, limbs = self._meet(part)
            return self._paired(*all_pairs(left, right, part), limbs, part)

        works = sorted([*self._listings(), (30 * self._meeting_steps(), by_meeting)], key=lambda work: work[0])
        values, chances, signs, _ = first_that_fits(
            [work for steps, work in works if steps < 1e9] + [self._by_integers], budget
        )
        budget.charge(150 * len(values), 60 * len(values))
        return weighted_plot(values, chances, signs >= 0, sampled=False)

    def sampler(self, budget: Budget) -> Sampler:
        budget.charge(200 * len(self._margin.sizes))
        top = int(self._margin.scores[-1])
        centred: Grid = ((self._n * self._margin.scores - self._total) / (self._n * top)).astype(np.float64)[None]
        shuffler = Shuffler(self._layout, Rule(SQUARE, self._scales(top) ** 2, centred), budget)
        tolerance = self._tolerance(top, 0) + _CLOSE * 1e-4 * min(self._n, centred.size) * math.sqrt(
            self._n * (1 + self.value)
        )

        def draw(seed: int, count: int, part: Budget) -> Draws:
            values = shuffler.draw(seed, count, part)
            in_tail, close = values >= self.value - tolerance, np.flatnonzero(np.abs(values - self.value) <= tolerance)
            if self._strict and len(close):
                sums = attempt(lambda own: shuffler.tables(seed, close, own) @ self._margin.scores, 1, part)
                in_tail[close] = True if sums is None else self._signs(sums) >= 0
            return Draws(values, in_tail)

        return Sampler(shuffler.steps, shuffler.memory, draw)
