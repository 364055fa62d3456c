"""Logistic regression by the likelihood that is conditional on each stratum's number of events."""

import math
from typing import NamedTuple

import numpy as np

from compute.budget import Budget
from compute.jit import Floats, Grid, Ints, allocating_kernel
from compute.regression.newton import Basis, Fit, Point, maximise


class Strata(NamedTuple):
    """Stratum s has the rows bounds[s]:bounds[s + 1], and both outcomes."""

    bounds: Ints
    sizes: Ints
    events: Ints


@allocating_kernel
def _moments(strata: Strata, columns: Grid, predictors: Floats) -> tuple[float, Floats, Grid]:
    """The log normalizer, and the mean and covariance of the events' column sums.

    Subjects join one at a time. The subsets of k are a mixture of those without the new subject and those with it.
    """
    width = columns.shape[1]
    log_total, mean, covariance, gap = 0.0, np.zeros(width), np.zeros((width, width)), np.empty(width)
    for stratum in range(len(strata.bounds) - 1):
        start, stop = strata.bounds[stratum], strata.bounds[stratum + 1]
        drawn, size, seen = strata.events[start:stop].sum(), strata.sizes[start:stop].sum(), 0
        logs, means, squares = (
            np.full(drawn + 1, -math.inf),
            np.zeros((drawn + 1, width)),
            np.zeros((drawn + 1, width, width)),
        )
        logs[0] = 0.0
        for row in range(start, stop):
            for _ in range(strata.sizes[row]):
                seen += 1
                for k in range(min(seen, drawn), max(drawn - size + seen, 1) - 1, -1):
                    joined = logs[k - 1] + predictors[row]
                    odds = math.exp(-abs(joined - logs[k]))
                    share, other = (
                        (1 / (1 + odds), odds / (1 + odds)) if joined > logs[k] else (odds / (1 + odds), 1 / (1 + odds))
                    )
                    logs[k] = max(joined, logs[k]) + math.log1p(odds)
                    for i in range(width):
                        gap[i] = means[k - 1, i] + columns[row, i] - means[k, i]
                        means[k, i] += share * gap[i]
                        for j in range(i + 1):
                            squares[k, i, j] = (
                                other * (squares[k, i, j] + share * gap[i] * gap[j]) + share * squares[k - 1, i, j]
                            )
        log_total += logs[drawn]
        for i in range(width):
            mean[i] += means[drawn, i]
            for j in range(width):
                covariance[i, j] += squares[drawn, max(i, j), min(i, j)]
    return log_total, mean, covariance


def fit_conditional(matrix: Grid, strata: Strata, budget: Budget) -> Fit | None:
    """The matrix has no intercept. None if the fit does not converge."""
    (bounds, sizes, events), (count, width) = strata, matrix.shape
    fit = Fit.empty(width)
    budget.charge(200_000 + count * width * (60 + width), 90 * count * width)
    if not count:
        return fit._replace(aliased=np.ones(width, np.bool_))
    # Only differences within a stratum matter.
    basis = Basis.of(matrix - np.repeat(matrix[bounds[:-1]], np.diff(bounds), axis=0))
    fit.aliased[:] = ~np.isin(np.arange(width), basis.kept)
    if not len(basis.kept):
        return fit
    drawn, totals = np.add.reduceat(events, bounds[:-1]), np.add.reduceat(sizes, bounds[:-1])
    columns = np.ascontiguousarray(basis.orthonormal)
    steps = 50_000 + 300 * len(drawn) + float(drawn @ (totals - drawn + 1.0)) * (25 + width * (width + 3) / 2)
    if 6 * steps > budget.left:
        raise budget.refusal()

    def evaluate(coefficients: Floats) -> Point:
        budget.charge(steps, 8.0 * drawn.max() * (width + 1) ** 2)
        predictors = columns @ coefficients
        log_total, mean, covariance = _moments(strata, columns, predictors)
        return Point(coefficients, float(events @ predictors) - log_total, events @ columns - mean, covariance)

    point, converged = maximise(evaluate, evaluate(np.zeros(len(basis.kept))))
    if not converged:
        return None
    values, vectors = np.linalg.eigh(point.information)
    # Under separation the likelihood has gone flat in some directions, in which each step is as long as the last.
    flat = values < (1e-8 if np.abs(columns @ point.step()).max() > 1e-3 else 1e-15)
    shares = basis.to_columns @ vectors
    fit.separated[basis.kept] = np.linalg.norm(shares[:, flat], axis=1) > 1e-5 * np.linalg.norm(shares, axis=1)
    fit.fill(np.arange(width), basis, point.coefficients, vectors[:, ~flat] / values[~flat] @ vectors[:, ~flat].T)
    return fit
