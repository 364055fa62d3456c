"""The sum of the first cells of many 2×2 tables: a convolution of hypergeometric distributions.

Each stratum is tilted before it is convolved, so the weights that matter are the large ones at any distance from
the null hypothesis.
"""

import math

import numpy as np

from compute.budget import afford
from compute.engines.convolution import Series, convolve_all, empty_series, empty_shelf, shelve
from compute.engines.urn import Urn, mode, moments, move, reach, reflect, room, table_urn, walk
from compute.engines.urn_logs import log_weight, slope_at
from compute.jit import Floats, Ints, allocating_kernel, kernel


@allocating_kernel
def urn_bulk(anchor: Urn, anchor_tilt: float, tilt: float, floor: float, dials: Floats) -> tuple[Series, float, float]:
    """One urn's probabilities at `tilt`, by the move from `anchor`, down to `floor` times the mode's.

    Also gives the probability dropped, and the log of the total weight that was divided out, in units of the anchor's.
    """
    odds = math.exp(min(max(tilt, -700.0), 700.0))
    shift = mode(anchor, odds)
    urn = move(anchor, shift)
    # The floor is relative to the mode, whose own probability is over e^−20.
    extent = reach(urn, 20 - math.log(max(floor, 5e-324)))
    down, up = int(min(extent, room(reflect(urn)))), int(min(extent, room(urn)))
    if not afford(dials, 300.0 + 3 * (down + up), 16.0 * (down + up)):
        return empty_series(), 0.0, 0.0
    weights = np.empty(down + 1 + up)
    weights[down] = 1.0
    below, lost_below = walk(reflect(urn), 1 / odds, floor, weights, down, -1)
    above, lost_above = walk(urn, odds, floor, weights, down, 1)
    weights = weights[down - below : down + above + 1]
    total = weights.sum()
    for index in range(len(weights)):
        weights[index] /= total
    log_total = (
        math.log(total) + log_weight(anchor, slope_at(anchor, anchor_tilt), shift) + (tilt - anchor_tilt) * shift
    )
    values = np.arange(int(shift) - below, int(shift) + above + 1)
    return Series(values, weights), (lost_below + lost_above) / total, log_total


@allocating_kernel
def sum_of_strata(
    anchors: Ints, null_tilt: float, tilt: float, floor: float, dials: Floats
) -> tuple[Series, float, float]:
    """The distribution, at null_tilt + tilt, of the total move from the anchor tables. Returns as `urn_bulk` does."""
    count = len(anchors) // 4
    shelf = empty_shelf(count)
    lost = log_unit = 0.0
    series, dropped, log_total = empty_series(), 0.0, 0.0
    for stratum in range(count):
        anchor = table_urn(anchors, stratum)
        # Strata with the same margins stand together.
        if stratum == 0 or anchor != table_urn(anchors, stratum - 1):
            series, dropped, log_total = urn_bulk(anchor, null_tilt, null_tilt + tilt, floor, dials)
        shelf = shelve(shelf, stratum, series, dials)
        lost += dropped
        log_unit += log_total
    series, dropped = convolve_all(shelf, floor, dials)
    return series, lost + dropped, log_unit


@allocating_kernel
def modes(cells: Ints, odds: float) -> Ints:
    """Each table's move to its mode."""
    shifts = np.empty(len(cells) // 4, np.int64)
    for stratum in range(len(shifts)):
        shifts[stratum] = int(mode(table_urn(cells, stratum), odds))
    return shifts


@kernel
def strata_moments(cells: Ints, odds: float) -> tuple[float, float, float]:
    """As an urn's `moments`, summed over the tables."""
    shift = excess = variance = 0.0
    for stratum in range(len(cells) // 4):
        own = moments(table_urn(cells, stratum), odds)
        shift, excess, variance = shift + own[0], excess + own[1], variance + own[2]
    return shift, excess, variance
