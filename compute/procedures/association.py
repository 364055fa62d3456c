"""Association and agreement in a table whose rows and columns are both ordered, or both the same categories."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from compute.asymptotic import ratio_of, wald_limits
from compute.budget import Budget
from compute.families.designs import Cells, cell_sum, product_sum
from compute.families.urn import UrnFamily
from compute.inference.analysis import estimate
from compute.inference.directional import directional
from compute.jit import IntGrid
from compute.options import KappaWeights, Options, level_of
from compute.procedures.counts import proportion, urn_estimate
from compute.results import Result
from compute.scores import typed_scores

_NO_WIDTH = "Kappa's large-sample variance is 0 for this table, so its interval has no width. The exact test stands."


def linear_by_linear(
    table: IntGrid,
    row_scores: Sequence[float] | None,
    column_scores: Sequence[float] | None,
    options: Options,
    budget: Budget,
) -> Result:
    """Tests that the column's score does not move with the row's, given both margins."""
    rows, columns = (
        np.array(scores or range(1, count + 1), np.float64)
        for scores, count in zip((row_scores, column_scores), table.shape, strict=True)
    )
    design = product_sum(typed_scores(rows, budget), typed_scores(columns, budget), Cells.of(table), budget)
    result = directional(design, "sum of row score × column score", options, budget)
    result["row_scores"], result["column_scores"] = rows.tolist(), columns.tolist()
    return result


def kappa(table: IntGrid, weights: KappaWeights, options: Options, budget: Budget) -> Result:
    """Tests that two raters agree no more than by chance, given how often each used each category."""
    gaps = np.abs(np.subtract.outer(np.arange(len(table)), np.arange(len(table))))
    disagreement = {"none": np.minimum(gaps, 1), "linear": gaps, "quadratic": gaps**2}[weights]
    design, level = cell_sum(-disagreement, table, budget), level_of(options.conf_level, options.alternative)
    # Kappa is 1 less the disagreement over its mean.
    defined, n, agreed = design.mean < 0, design.n, int(table.trace())
    design = design.scaled(-1 / design.mean, Fraction(1)) if defined else design
    value = float(design.value) if defined else None
    limits: tuple[float | None, float | None] = (None, None)
    if design.test:
        lower, upper = wald_limits(float(design.value), _kappa_variance(table, disagreement), level)
        limits = min(max(lower, -1.0), 1.0), max(min(upper, 1.0), -1.0)
    result = directional(design, "kappa", options, budget)
    if not defined:
        result["statistic"] |= {"value": None, "mean": None, "variance": None}
    if design.test and not _kappa_variance(table, disagreement):
        result["notes"].append({"code": "zero-variance", "message": _NO_WIDTH})
    urn = UrnFamily((agreed, n - agreed)).urn if n else None
    result["estimates"] = {
        "kappa": estimate((value, *limits), level, "Fleiss-Cohen-Everitt interval"),
        "agreement": urn_estimate(result, urn, ratio_of(agreed, n), proportion(math.nan), options, budget),
    }
    return result | {"null_value": 0.0, "weights": weights}


def _kappa_variance(table: IntGrid, disagreement: IntGrid) -> float:
    """The variance of each subject's influence, in whole numbers."""
    counts, gaps = table.astype(object), disagreement.astype(object)
    n, by_row, by_column = counts.sum(), gaps @ counts.sum(axis=0), counts.sum(axis=1) @ gaps
    expected, observed = counts.sum(axis=1) @ by_row, (counts * gaps).sum()
    influence = gaps * expected - observed * np.add.outer(by_row, by_column)
    return float(n * (n * (counts * influence**2).sum() - (counts * influence).sum() ** 2) / expected**4)
