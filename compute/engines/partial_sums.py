"""The null distribution of a sum of column costs, over the tables with given margins.

Columns are added one at a time. A node is a vector of partial row sums, and holds the distribution of the cost so far
given that vector. The cost may itself be a vector of sums, packed into one integer. Whatever has a null probability
under a floor is dropped, and that probability is reported.
"""

from typing import NamedTuple

import numpy as np

from compute.budget import afford, overdrawn, steps_left
from compute.engines.arrangements import Layout
from compute.engines.convolution import Series, Shelf, add_terms, empty_series, empty_shelf, empty_terms, shelve
from compute.engines.nodes import arcs_into, new_arcs, nodes_at
from compute.jit import Floats, IntGrid, Ints, allocating_kernel, inline_kernel

# A column costs Σ score × count; or the square of that, times the column's factor; or, of the pairs that its subjects
# make with those of earlier columns, the number in which theirs is the later row less the number in which it is the
# earlier one.
LINEAR, SQUARED, PAIRS = range(3)


class Costs(NamedTuple):
    kind: int
    scores: IntGrid  # For each column, one for each row.
    factors: Ints


class _Level(NamedTuple):
    keys: Ints
    shelf: Shelf


@inline_kernel
def column_cost(costs: Costs, column: int, counts: Ints, sums: Ints) -> int:
    """`sums` includes this column."""
    total = 0
    if costs.kind == PAIRS:
        above = own_above = 0
        for row in range(len(counts)):
            total += counts[row] * above - sums[row] * own_above
            above, own_above = above + sums[row], own_above + counts[row]
        return total
    for row in range(len(counts)):
        total += costs.scores[column, row] * counts[row]
    return total if costs.kind == LINEAR else int(total * total * costs.factors[column])


@allocating_kernel
def _add_column(
    level: _Level, layout: Layout, costs: Costs, column: int, floor: float, log_factorials: Floats, dials: Floats
) -> tuple[_Level, float]:
    totals, last, bounds = layout.rows[0], column == len(layout.sizes) - 1, level.shelf.bounds
    nodes = nodes_at(totals, layout.sizes[: column + 1].sum(), floor, log_factorials, dials)
    arcs, count = new_arcs(totals, layout.sizes[column], len(level.keys), log_factorials), len(nodes.keys)
    source, terms = Series(level.shelf.values, level.shelf.weights), empty_terms(len(level.keys))
    shelf, lost, start = empty_shelf(count), nodes.lost, steps_left(dials)
    for node in range(count):
        found, passed = arcs_into(nodes, node, totals, level.keys, floor, arcs, dials)
        used = 0
        for arc in range(found):
            terms.starts[used], terms.stops[used] = bounds[arcs.parents[arc]], bounds[arcs.parents[arc] + 1]
            terms.shifts[used] = column_cost(costs, column, arcs.columns[arc], nodes.sums[node])
            terms.factors[used] = arcs.chances[arc]
            used += terms.starts[used] < terms.stops[used]
        series, dropped = add_terms(source, terms, used, floor / nodes.chances[node], dials)
        # The last column is what the others leave, so what it passes over was counted with them.
        shelf, lost = shelve(shelf, node, series, dials), lost + dropped * nodes.chances[node] + passed * (not last)
        # The early nodes are the cheap ones, so a level that they predict to be too costly is.
        projected = (start - steps_left(dials)) * (count - 1 - node) / (node + 1)
        if overdrawn(dials) or (node > count // 16 and projected > 1.5 * steps_left(dials)):
            afford(dials, np.inf, 0.0)
            break
    return _Level(nodes.keys, shelf), lost


@allocating_kernel
def sum_of_costs(
    layout: Layout, costs: Costs, floor: float, log_factorials: Floats, dials: Floats
) -> tuple[Series, float]:
    """For one stratum. Gives the probability dropped too."""
    level = _Level(np.zeros(1, np.int64), Shelf(np.zeros(1, np.int64), np.ones(1), np.arange(2)))
    lost = 0.0
    for column in range(len(layout.sizes)):
        level, dropped = _add_column(level, layout, costs, column, floor, log_factorials, dials)
        if overdrawn(dials):
            return empty_series(), 0.0
        lost += dropped
    size = level.shelf.bounds[-1]
    return Series(level.shelf.values[:size].copy(), level.shelf.weights[:size].copy()), lost
