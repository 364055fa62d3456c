"""The null distribution as points to plot."""

import numpy as np

from compute.budget import Budget
from compute.inference.ordering import OUTSIDE
from compute.inference.tails import Test
from compute.results import Plot

MAX_POINTS = 2000
# Outcomes at either end that are less likely than this share of the mode are gathered into one bin.
_NEGLIGIBLE = 1e-12


def plot(test: Test, observed: float, unit: float, budget: Budget) -> Plot:
    """T is `observed` at the observed value, and rises by `unit` a step."""
    values, log_weights, tilt, at = test.distribution
    budget.charge(200_000 + 40 * len(values), 57 * len(values))
    steps = (values - values[at]).astype(np.float64)
    weights = log_weights + (test.null_tilt - tilt) * steps
    weights = np.exp(weights - weights.max())
    in_tail = test.marks != OUTSIDE
    binned = not test.complete or len(values) > MAX_POINTS
    if binned:
        # A bin never mixes outcomes in the tail with others, so the shaded bins still add up to the tail.
        bins = 2 * _bins(steps, weights > _NEGLIGIBLE) + in_tail
        masses = np.bincount(bins, weights)
        used = np.flatnonzero(masses)
        centres = np.bincount(bins, weights * steps)[used] / masses[used]
        # Rounding must not move a bin of one value off that value.
        centres = np.where(np.bincount(bins)[used] == 1, np.bincount(bins, steps)[used], centres)
        order = np.argsort(centres, kind="stable")
        steps, weights, in_tail = centres[order], masses[used][order], used[order] % 2 == 1
    return {
        "values": (observed + unit * steps).tolist(),
        "probabilities": (weights / weights.sum()).tolist(),
        "in_tail": in_tail.tolist(),
        "binned": binned,
    }


def _bins(steps: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Each value's bin: 0 left of the visible values, then a bin per value or per equal range, then one more."""
    first, last = int(visible.argmax()), len(visible) - 1 - int(visible[::-1].argmax())
    if last - first + 1 <= MAX_POINTS - 4:
        return np.clip(np.arange(len(steps)) - first + 1, 0, last - first + 2)
    count = MAX_POINTS // 2 - 2
    width = (steps[last] - steps[first]) // count + 1
    return np.asarray(np.clip((steps - steps[first]) // width + 1, 0, count + 1), dtype=np.int64)
