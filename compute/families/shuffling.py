"""Plans how to draw a statistic of scores: by shuffling subjects, or a cell at a time."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from compute.budget import Budget, Meter
from compute.engines.arrangements import Layout
from compute.engines.shuffles import CONCORDANCE, Rule, shuffled
from compute.families.inversion import stratum_of
from compute.jit import Floats

_FACTORIALS = 200_000


def shuffler(layout: Layout, rule: Rule, budget: Budget) -> tuple[float, float, Callable[[int, int, Budget], Floats]]:
    """The steps of one draw, the bytes held, and a function from the seed and the number of draws."""
    rows, sizes, _ = layout
    budget.charge(50_000 + 20 * len(sizes))
    height, n = rows.shape[1] - int(rule.row_scores[-1] == 0), int(sizes.sum())
    by_subject = float(rows[:, :height].sum()) * (3 if n < 100_000 else 10)
    shares = (
        (rows[:, :height] / rows.sum(axis=1, keepdims=True))[stratum_of(layout)] if height * len(sizes) < n else None
    )
    by_cell = np.inf
    if shares is not None:
        by_cell = shares.size * (35 if n <= _FACTORIALS else 150) + 2.5 * float(np.sqrt(shares * sizes[:, None]).sum())
    shuffles = by_subject < by_cell and n <= 10**7
    steps = (
        10 + 4 * rows.size + (by_subject if shuffles else by_cell) + (rule.kind == CONCORDANCE) * height * len(sizes)
    )

    def draw(seed: int, count: int, part: Budget) -> Floats:
        part.misses += 1
        subjects = np.repeat(np.arange(len(sizes)), sizes) if shuffles else np.empty(0, np.int64)
        log_factorials = gammaln(np.arange(1.0, 0 if shuffles else min(n, _FACTORIALS) + 2))
        with Meter(part) as dials:
            return shuffled(layout, rule, subjects, log_factorials, seed, count, steps, dials)

    return steps, 16 * n * shuffles + 32 * len(sizes), draw
