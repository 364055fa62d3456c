"""Generalized linear models, with statsmodels' likelihoods and their derivatives.

Its own iteration neither keeps the means in range nor tells separation from convergence, so the steps are taken here.
The likelihood stops rising under separation too. The rows that are then fitted perfectly are set aside, and what the
other rows determine is all that has an estimate.
"""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compute.budget import Budget
from compute.jit import Floats, Grid, Ints
from compute.options import GlmFamily, Link
from compute.regression.newton import Basis, Fit, Point, maximise

CANONICAL_LINKS: dict[GlmFamily, Link] = {
    "gaussian": "identity",
    "binomial": "logit",
    "poisson": "log",
    "gamma": "inverse",
}
PROBABILITY_LINKS = ("logit", "probit", "cloglog")
_FAMILIES = {"gaussian": "Gaussian", "binomial": "Binomial", "poisson": "Poisson", "gamma": "Gamma"}
_LINKS = {
    "identity": "Identity",
    "logit": "Logit",
    "log": "Log",
    "inverse": "InversePower",
    "probit": "Probit",
    "cloglog": "CLogLog",
}
# More than any trial budget, so that statsmodels, which is slow to import, never is in a process that serves HTTP.
_LEAST_STEPS = 4e6


class Response(NamedTuple):
    family: GlmFamily
    link: Link
    outcome: Floats
    trials: Floats
    offset: Floats

    def rows(self, chosen: Ints) -> "Response":
        return Response(self.family, self.link, self.outcome[chosen], self.trials[chosen], self.offset[chosen])

    @property
    def has_dispersion(self) -> bool:
        return self.family in ("gaussian", "gamma")


class GlmFit(NamedTuple):
    fit: Fit
    failure: str | None = None  # "range" or "convergence".
    deviance: float = math.nan
    pearson: float = math.nan
    log_likelihood: float = math.nan


class _Likelihood:
    """On orthonormal columns."""

    def __init__(self, response: Response, columns: Grid, budget: Budget) -> None:
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

        family, link, outcome, trials, offset = self._response = response
        kind = getattr(families, _FAMILIES[family])(getattr(families.links, _LINKS[link])(), check_link=False)
        counts = np.column_stack([outcome, trials - outcome]) if family == "binomial" else outcome
        self._model: Any = GLM(counts, columns, kind, offset, hasconst=False)
        self._columns, self._budget, self.observed = columns, budget, outcome / trials
        self._least_scale = 1e-20 * (float(np.mean(outcome**2)) if family == "gaussian" else 1.0) + 1e-250

    def means(self, coefficients: Floats) -> Floats:
        return np.asarray(self._model.family.fitted(self._columns @ coefficients + self._response.offset))

    def deviance(self, means: Floats) -> float:
        return max(float(self._model.family.deviance(self.observed, means)), 0.0)

    def evaluate(self, coefficients: Floats, *, expected: bool = False) -> Point | None:
        (family, link, *_), (count, width) = self._response, self._columns.shape
        self._budget.charge(150_000 + count * (120 + width**2 / 5))
        means = self.means(coefficients)
        bounded = link not in PROBABILITY_LINKS and family != "gaussian"
        if bounded and (means.min() <= 0 or (family == "binomial" and means.max() >= 1)):
            return None
        # With the canonical link the two kinds of information are one.
        observed = not expected and link != CANONICAL_LINKS[family]
        # statsmodels keeps a mean away from the end of its range, and so gives weight to a row that should have none.
        live = ~self.perfect(means, 1e-15)
        weights = self._model.hessian_factor(coefficients, scale=1.0, observed=observed) * live
        deviance, gradient = (
            self.deviance(means),
            self._model.score_factor(coefficients, scale=1.0) * live @ self._columns,
        )
        information, root = self._columns.T * weights @ self._columns, None
        if not math.isfinite(deviance + gradient.sum() + information.sum()):
            return None
        if weights.min() >= 0 and not np.linalg.cond(information) < 1e8:
            self._budget.charge(count * width * (10 + width))
            root = np.asarray(np.linalg.qr(self._columns * np.sqrt(weights)[:, None], mode="r"))
        scale = max(deviance / count, self._least_scale) if self._response.has_dispersion else 1.0
        return Point(coefficients, -deviance / 2, gradient, information, scale, root)

    def perfect(self, means: Floats, tolerance: float) -> NDArray[np.bool_]:
        """The rows with a count at an end of its range, which these means all but reach."""
        at_ends = (self.observed == 0) | ((self.observed == 1) & (self._response.family == "binomial"))
        near = self._response.trials * np.abs(self.observed - means) < tolerance
        return np.asarray(at_ends & near & (not self._response.has_dispersion))

    def start(self) -> Point | None:
        """The best of least squares on the linked outcomes, and of constant predictors."""
        family, (_, _, outcome, trials, offset) = self._model.family, self._response
        shrunk = (outcome + 0.5 * (not self._response.has_dispersion)) / (
            trials + (self._response.family == "binomial")
        )
        centre = family.link(np.array([np.average(shrunk, weights=trials)]))
        predictors = [family.link((9 * shrunk + shrunk.mean()) / 10) - offset]
        predictors += [
            np.full(len(outcome), centre[0] - shift) for shift in {offset.mean(), offset.min(), offset.max()}
        ]
        points = (self.evaluate(predictor @ self._columns) for predictor in predictors)
        return max(filter(None, points), key=lambda point: point.value, default=None)

    def summary(self, fit: Fit, means: Floats) -> GlmFit:
        family, deviance = self._model.family, self.deviance(means)
        pearson = float((self._response.trials * (self.observed - means) ** 2 / family.variance(means)).sum())
        scale = deviance / len(means) if self._response.has_dispersion else 1.0
        return GlmFit(fit, None, deviance, pearson, float(family.loglike(self.observed, means, scale=scale)))


def fit_glm(matrix: Grid, response: Response, budget: Budget) -> GlmFit:
    """The first column is the intercept."""
    count, width = matrix.shape
    budget.charge(_LEAST_STEPS + count * width * (60 + width), 90 * count * width + 200 * count)
    # Trial steps may leave the range of the means, and are then halved.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        basis, fit = Basis.of(matrix), Fit.empty(width)
        fit.aliased[:] = ~np.isin(np.arange(width), basis.kept)
        return _fit(matrix, np.arange(width), basis, response, fit, budget)


def _fit(matrix: Grid, columns: Ints, basis: Basis, response: Response, fit: Fit, budget: Budget) -> GlmFit:
    likelihood, point, converged = _climb(response, basis, budget)
    if point is None:
        return GlmFit(fit, "range")
    means = likelihood.means(point.coefficients)
    perfect = likelihood.perfect(means, 1e-9)
    # Other links reach an end of the range at a finite predictor, where the likelihood need not be flat.
    finite_ends = (likelihood.observed == 1) | (response.link == "identity")
    if response.link not in PROBABILITY_LINKS and (perfect & finite_ends).any():
        return GlmFit(fit, "range")
    if response.link == "inverse" and not response.has_dispersion and not response.outcome.all():
        # Means fall too slowly under this link to show separation, and the same rows are separated under the log.
        other, reached, _ = _climb(
            response._replace(family="poisson", link="log", trials=np.ones(len(means))), basis, budget
        )
        perfect = other.perfect(other.means(reached.coefficients), 1e-9) if reached else perfect
    if perfect.any():
        rows, kept = np.flatnonzero(~perfect), columns[basis.kept]
        if not len(rows):
            fit.separated[kept] = True
            return GlmFit(fit, None, 0.0, 0.0, 0.0)
        budget.charge(len(rows) * len(kept) * (60 + len(kept)))
        rest = Basis.of(matrix[np.ix_(rows, kept)])
        if not rest.determined.all():
            fit.separated[kept[~rest.determined]] = True
            return _fit(matrix[rows], kept, rest, response.rows(rows), fit, budget)
    # Where a mean is running off to 0, the likelihood is flat but each step still changes that mean.
    drift = np.abs(likelihood.means(point.coefficients + point.step()) / means - 1)[~perfect]
    final = likelihood.evaluate(point.coefficients, expected=True)
    if final is None or not converged or (response.link != "identity" and not drift.max() < 1e-3):
        return GlmFit(fit, "convergence")
    fit.fill(columns, basis, point.coefficients, final.whitener() @ final.whitener().T)
    return likelihood.summary(fit, means)


def _climb(response: Response, basis: Basis, budget: Budget) -> tuple[_Likelihood, Point | None, bool]:
    """With no point if none could be found at which the means are in range."""
    likelihood = _Likelihood(response, basis.orthonormal, budget)
    start = likelihood.start()
    return (likelihood, *maximise(likelihood.evaluate, start)) if start else (likelihood, None, False)
