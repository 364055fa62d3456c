"""The exact conditional distributions of a logistic model's terms, alone and together."""

import math
from collections.abc import Hashable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from compute import cache
from compute.budget import Budget, Meter, afford
from compute.distribution import Distribution
from compute.engines.convolution import Bulk, Series, empty_series
from compute.engines.strata import urn_bulk
from compute.engines.urn import Urn
from compute.families.designs import subset_sum
from compute.families.listed import ListedFamily, Sums, listed_tilts, renamed_family
from compute.families.outcomes import DENSE, Outcomes, Patterns, ranks_of
from compute.families.piecewise import LOG_WHOLE, PiecewiseFamily
from compute.inference.analysis import Testable
from compute.inference.directional import Design, Directional
from compute.inference.estimates import Tilts
from compute.inference.tail_sums import Position
from compute.inference.ties import Tally, Weights, within_reach
from compute.jit import Floats, Grid
from compute.options import Interval, Level
from compute.regression.newton import Basis, Point, maximise
from compute.scores import Scores, Wholes

# With more strata, the chance of all their totals would underflow.
_MAX_FITTED_STRATA = 500
_MAX_PATTERNS = 20_000
# With fewer outcomes than e to this, all are counted.
_LOG_COUNTED = LOG_WHOLE


class _Fitted:
    """Enumerates a large model, with each pattern a binomial whose odds make the observed nuisance sums likely.

    Weights are in units of the observed outcome's.
    """

    whole = log_concave = False

    def __init__(self, outcomes: Outcomes, budget: Budget) -> None:
        sizes, count = outcomes.sizes, len(outcomes.starts)
        if count > _MAX_FITTED_STRATA or outcomes.hopeless:
            raise budget.refusal()
        self._steps = 3e5 + len(sizes) * (count + outcomes.covariates.shape[1]) ** 2
        budget.charge(8e6 + 5 * self._steps)
        self._outcomes, self._target = outcomes, outcomes.target.astype(np.float64)
        self._matrix = np.column_stack([np.eye(count)[outcomes.strata], outcomes.covariates[:, 1:]])
        self._columns = Basis.of(self._matrix).orthonormal
        self.key: Hashable = ("logistic", outcomes.key)
        self.key_bytes, self.largest_variance = 60 * len(outcomes.key), float(sizes @ self._target**2) / 4

    def find_support(self) -> None:
        """Bounds on the target, from outcomes that need not be whole numbers."""
        from scipy.optimize import linprog

        moves = np.column_stack([-self._outcomes.events, self._outcomes.sizes - self._outcomes.events])
        crude, ends = float(np.abs(self._target) @ self._outcomes.sizes), []
        for side in (1, -1):
            found = linprog(
                side * self._target, A_eq=self._matrix.T, b_eq=np.zeros(self._matrix.shape[1]), bounds=moves
            )
            ends.append(side * math.ceil(min(found.fun, 0) - 1e-7 * crude - 1e-3 if found.success else -crude))
        self.support = (ends[0], ends[1])

    def _predictors(self, tilt: float, dials: Floats) -> tuple[Floats, float]:
        """Each pattern's log odds, and about the log of the chance that they give the observed sums."""
        sizes, events, columns = self._outcomes.sizes, self._outcomes.events, self._columns
        offset = tilt * (self._target - columns @ (self._target @ columns))

        def evaluate(coefficients: Floats) -> Point | None:
            predictors = offset + columns @ coefficients
            means, value = sizes * expit(predictors), events @ predictors - sizes @ np.logaddexp(0, predictors)
            information = columns.T * (means * expit(-predictors) + 1e-12) @ columns
            return (
                Point(coefficients, float(value), (events - means) @ columns, information, 1e9)
                if afford(dials, self._steps, 0.0)
                else None
            )

        point = evaluate(np.zeros(columns.shape[1]))
        predictors = offset + columns @ (
            maximise(evaluate, point)[0].coefficients if point else np.zeros(columns.shape[1])
        )
        spread = self._matrix.T * (sizes * expit(predictors) * expit(-predictors)) @ self._matrix
        return predictors, -float(np.linalg.slogdet(np.eye(len(spread)) + 2 * math.pi * spread)[1]) / 2

    def enumerate(self, tilt: float, floor: float, dials: Floats) -> Bulk:
        (predictors, log_chance), outcomes = self._predictors(tilt, dials), self._outcomes
        floor *= 1e-3 * math.exp(log_chance)
        if not afford(dials, 0.0 if floor > 1e-305 and np.abs(predictors).max() < 600 else math.inf, 0.0):
            return Bulk(empty_series(), 0.0, 0.0, 0)
        bulks = [
            urn_bulk(
                Urn(float(events), float(size - events), 1.0, 1.0, 1.0, 1.0, 0.0), predictor, predictor, floor, dials
            )
            for events, size, predictor in zip(
                outcomes.events.tolist(), outcomes.sizes.tolist(), predictors.tolist(), strict=True
            )
        ]
        series, lost = outcomes.enumerate(
            lambda place: (int(bulks[place].series.values[0]), bulks[place].series.weights), floor, dials
        )
        afford(dials, 0.0 if len(series.values) else math.inf, 0.0)
        return Bulk(series, lost + sum(bulk.lost for bulk in bulks), math.fsum(bulk.log_scale for bulk in bulks), 0)


def _digits(outcomes: Outcomes) -> int:
    return int(outcomes.log_arrangements / math.log(10)) + 5


class _LargeFamily(PiecewiseFamily):
    def __init__(self, outcomes: Outcomes, engine: _Fitted, budget: Budget) -> None:
        super().__init__(engine, 1, 0, 0.0, 0.0, 0.0)
        self._outcomes, piece = outcomes, self.null_piece(budget)
        self.null_offset, self.null_variance = piece.mean, piece.deviation**2
        self._mirror = _mirror(piece.values, np.exp(piece.log_weights), piece.mean)

    def mirror(self) -> int | None:
        return self._mirror

    def exact_mean(self) -> None:
        return None

    def digits(self) -> int:
        return _digits(self._outcomes)

    def precise_weights(self, low: int, high: int, tally: Tally) -> Weights:
        return self._outcomes.exact_weights(tally)


def _mirror(values: Wholes, weights: Floats, mean: float) -> int | None:
    """The observed value's, if every likely weight has its like to twelve digits, which only symmetry brings about."""
    likely, mirror = weights > 1e-6 * weights.max(), round(2 * mean)
    values, weights = values[likely], weights[likely]
    symmetric = (values + values[::-1] == mirror).all() and np.allclose(weights, weights[::-1], rtol=1e-12, atol=0)
    return mirror if symmetric and len(values) > 8 else None


class _Term(Directional):
    """No sampler is known to reach every outcome of any model, so there is none."""

    can_sample = False

    def __init__(
        self, family: Testable, position: Position, source: PiecewiseFamily | Distribution, step: int = 1
    ) -> None:
        self._family, self.position, self._source, self._step = family, position, source, step

    def family(self, budget: Budget) -> Testable:
        return self._family

    def listing(self, budget: Budget) -> tuple[Distribution, int]:
        if isinstance(self._source, PiecewiseFamily):
            raise budget.refusal()
        return self._source, self._step

    def tilts(self, level: Level, interval: Interval, ordering: int, budget: Budget) -> tuple[Tilts, int]:
        if isinstance(self._source, PiecewiseFamily):
            return self._source.tilts(level, interval, ordering, budget), 1
        return listed_tilts(self._source, level, interval, ordering, budget, float(self._step > 1)), self._step


def _reduced(patterns: Patterns, columns: Sequence[int]) -> tuple[Wholes, list[int]]:
    """These covariates less each stratum's least, over their greatest common divisors; and those, or 0 if constant."""
    values, starts = patterns.covariates[:, columns], np.flatnonzero(np.diff(patterns.strata, prepend=-1))
    values = values - np.minimum.reduceat(values, starts)[patterns.strata]
    steps = [math.gcd(*column) for column in values.T.tolist()]
    return values // np.array([step or 1 for step in steps], object), steps


def _nuisance(patterns: Patterns, targets: Sequence[int], budget: Budget) -> Wholes:
    others = [column for column in range(patterns.covariates.shape[1]) if column not in targets]
    # So many patterns can only be strata of a few groups each.
    most = patterns.strata[-1] + 1 + len(others)
    if len(patterns.sizes) > _MAX_PATTERNS and any(
        len(set(patterns.covariates[:_MAX_PATTERNS, column])) > most for column in others
    ):
        raise budget.refusal()
    budget.charge(100_000 + 700 * patterns.covariates.size, 150 * patterns.covariates.size)
    values, steps = _reduced(patterns, others)
    return values[:, np.flatnonzero(steps)]


def _fixed_groups(patterns: Patterns, nuisance: Wholes) -> Wholes | None:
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


def _outcomes(patterns: Patterns, nuisance: Wholes, targets: Wholes, budget: Budget) -> tuple[Outcomes, list[int]]:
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


def _narrow(outcomes: Outcomes) -> bool:
    return bool(outcomes.sizes @ outcomes.target < 2**61)


def _counted(outcomes: Outcomes, budget: Budget) -> Series:
    def enumerate_all(part: Budget) -> Sums:
        with Meter(part) as dials:
            return Sums(*outcomes.enumerate(outcomes.counts, 0.0, dials))

    return cache.remember(("outcomes", outcomes.key), 60 * len(outcomes.key), enumerate_all, budget).series


def _wide(outcomes: Outcomes, budget: Budget) -> Weights:
    if outcomes.hopeless or outcomes.log_arrangements > LOG_WHOLE:
        raise budget.refusal()
    return within_reach(outcomes.exact_weights, _digits(outcomes), budget)


def term_design(patterns: Patterns, term: int, budget: Budget) -> Design:
    """Of the term's sum less the observed one, on its own whole numbers."""
    constant = Design(None, 0, Fraction(0), Fraction(0), 0.0, Fraction(1))
    if not len(patterns.sizes):
        return constant
    nuisance, (target, (step,)) = _nuisance(patterns, [term], budget), _reduced(patterns, [term])
    if not step:
        return constant
    if (groups := _fixed_groups(patterns, nuisance)) is not None:
        design = subset_sum(Scores(target[:, 0], 1, typed=True), patterns.events, patterns.sizes, groups, budget)
        return design.scaled(Fraction(step), -step * design.value)
    outcomes = _outcomes(patterns, nuisance, target, budget)[0]
    if not _narrow(outcomes):
        test, variance = _wide_term(_wide(outcomes, budget), _digits(outcomes), budget)
    elif outcomes.log_arrangements < _LOG_COUNTED:
        test, variance = _whole_term(outcomes, budget)
    else:
        engine = _Fitted(outcomes, budget)
        engine.find_support()
        if engine.support == (0, 0):
            return constant
        family = _LargeFamily(outcomes, engine, budget)
        test, variance = (
            _Term(family, Position(0, Fraction(family.null_offset), 1, False), family),
            Fraction(family.null_variance),
        )
        if not variance:
            raise budget.refusal()
    return (
        Design(test, 0, Fraction(0), test.position.mean * step, float(variance * step**2), Fraction(step))
        if variance
        else constant
    )


def _whole_term(outcomes: Outcomes, budget: Budget) -> tuple[_Term, Fraction]:
    values, counts = _counted(outcomes, budget)
    budget.charge(30_000 + 40 * len(values), 60 * len(values))
    chances = counts / counts.sum()
    mean, mirror = float(chances @ values), _mirror(values, chances, float(chances @ values))
    position = Position(0, Fraction(mean) if mirror is None else Fraction(mirror, 2), 1, mirror is not None)

    def precise(_low: int, _high: int, tally: Tally) -> Weights:
        if counts.sum() >= 2**53:
            return outcomes.exact_weights(tally)
        tally.add(2 * len(values))
        return dict(zip(values.tolist(), map(Decimal, counts.tolist()), strict=True))

    distribution = Distribution(values, np.log(chances), 0.0, int(np.searchsorted(values, 0)))
    family = ListedFamily(distribution, position, _digits(outcomes) + 20, precise, rounded_mean=True)
    return _Term(family, position, distribution), Fraction(float(chances @ (values - mean) ** 2))


def _wide_term(weights: Weights, digits: int, budget: Budget) -> tuple[_Term, Fraction]:
    values, counts = (
        np.array(sorted(weights), object),
        np.array([int(weights[value]) for value in sorted(weights)], object),
    )
    mean = Fraction(counts @ values, counts.sum())
    position, step = Position(0, mean, 1, False), max(int(np.abs(values).max()) >> 58, 1)
    # Rounded away from the observed value, each stays on its side of it.
    rounded = (np.sign(values) * -(-np.abs(values) // step)).astype(np.int64)
    distribution = Distribution(rounded, np.log(counts.astype(np.float64)), 0.0, int(np.searchsorted(rounded, 0)))
    test = _Term(renamed_family(weights, position, digits, budget), position, distribution, step)
    return test, Fraction(counts @ values**2, counts.sum()) - mean**2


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
    nuisance, (targets, steps) = _nuisance(patterns, terms, budget), _reduced(patterns, terms)
    if not any(steps):
        return certain
    outcomes, radices = _outcomes(patterns, nuisance, targets[:, np.flatnonzero(steps)], budget)
    values: Wholes
    if not _narrow(outcomes) or math.prod(radices) >= 2**62:
        weights = _wide(outcomes, budget)
        values, chances = np.array(list(weights), object), np.array(list(weights.values()), np.float64)
    else:
        values, chances = (
            _counted(outcomes, budget) if outcomes.log_arrangements < _LOG_COUNTED else _likely(outcomes, budget)
        )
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
    engine, depth = _Fitted(outcomes, budget), 50.0
    budget.misses += 1
    while True:
        with Meter(budget) as dials:
            series, lost, _, _ = engine.enumerate(0.0, math.exp(-depth), dials)
        if lost < 2e-11 * series.weights[series.values == 0].sum():
            return series
        depth *= 2
