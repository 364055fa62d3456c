"""The null distribution of a sum of column costs, over the tables with given margins.

Columns are added one at a time. A node is a vector of partial row sums, and holds the distribution of the cost so far
given that vector. The cost may itself be a vector of sums, packed into one integer. Whatever has a null probability
under a floor is dropped, and that probability is reported.
"""

from typing import NamedTuple

import numpy as np

from compute.budget import afford, overdrawn, steps_left
from compute.engines.arrangements import Layout, new_cursor, next_table
from compute.engines.convolution import Series, Shelf, add_terms, empty_series, empty_shelf, empty_terms, shelve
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
    keys: Ints  # The nodes' vectors in mixed radix, ascending.
    chances: Floats
    shelf: Shelf


@inline_kernel
def _key(totals: Ints, sums: Ints) -> int:
    key = 0
    for row in range(len(totals) - 1):
        key = key * (totals[row] + 1) + sums[row]
    return key


@inline_kernel
def _find(keys: Ints, key: int) -> int:
    """Its place among ascending keys, or −1."""
    place, count = 0, len(keys)
    while count > 1:
        half = count >> 1
        place += half if keys[place + half] <= key else 0
        count -= half
    return place if count and keys[place] == key else -1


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
def _one_column(totals: Ints, size: int) -> Layout:
    return Layout(totals.copy().reshape(1, len(totals)), np.full(1, size), np.arange(2))


@allocating_kernel
def _add_column(
    level: _Level, layout: Layout, costs: Costs, column: int, floor: float, log_factorials: Floats, dials: Floats
) -> tuple[_Level, float]:
    totals, last = layout.rows[0], column == len(layout.sizes) - 1
    nodes = new_cursor(_one_column(totals, layout.sizes[: column + 1].sum()), log_factorials)
    splits = new_cursor(_one_column(totals, layout.sizes[column]), log_factorials)
    count, found = 0, 0
    while found >= 0 and afford(dials, 0.0, 200.0 * count):
        found = next_table(nodes, count == 0, floor, dials)[0]
        count += 1
    count = 0 if overdrawn(dials) else count - 1
    keys, chances, shelf = np.empty(count, np.int64), np.empty(count), empty_shelf(count)
    source, terms = Series(level.shelf.values, level.shelf.weights), empty_terms(len(level.keys))
    lost, start = 0.0, steps_left(dials)
    for node in range(count + 1):
        found, passed = next_table(nodes, node == 0, floor, dials)
        lost += passed
        if found < 0 or node == count:
            break
        keys[node], chances[node] = _key(totals, nodes.cells), nodes.chances[-1]
        for row in range(len(totals)):
            splits.rows[0, row] = nodes.cells[row]
        splits.chances[0], used, first = chances[node], 0, True
        while True:
            found, passed = next_table(splits, first, floor, dials)
            # The last column is what the others leave, so what it passes over was counted with them.
            lost, first = lost + (0.0 if last else passed), False
            if found < 0 or not afford(dials, 25.0, 0.0):
                break
            parent = _find(level.keys, keys[node] - _key(totals, splits.cells))
            if parent >= 0 and level.shelf.bounds[parent] < level.shelf.bounds[parent + 1]:
                terms.starts[used], terms.stops[used] = level.shelf.bounds[parent], level.shelf.bounds[parent + 1]
                terms.shifts[used] = column_cost(costs, column, splits.cells, nodes.cells)
                terms.factors[used] = splits.chances[-1] / chances[node]
                used += 1
        series, dropped = add_terms(source, terms, used, floor / chances[node], dials)
        shelf, lost = shelve(shelf, node, series, dials), lost + dropped * chances[node]
        # The early nodes are the cheap ones, so a level that they predict to be too costly is.
        if node > count // 16:
            projected = (start - steps_left(dials)) * (count - 1 - node) / (node + 1)
            if projected > 1.5 * steps_left(dials):
                afford(dials, projected, 0.0)
    return _Level(keys, chances, shelf), lost


@allocating_kernel
def sum_of_costs(
    layout: Layout, costs: Costs, floor: float, log_factorials: Floats, dials: Floats
) -> tuple[Series, float]:
    """For one stratum, whose vectors of row sums can be numbered in 63 bits. Gives the probability dropped too."""
    level = _Level(np.zeros(1, np.int64), np.ones(1), Shelf(np.zeros(1, np.int64), np.ones(1), np.arange(2)))
    lost = 0.0
    for column in range(len(layout.sizes)):
        level, dropped = _add_column(level, layout, costs, column, floor, log_factorials, dials)
        if overdrawn(dials):
            return empty_series(), 0.0
        lost += dropped
    size = level.shelf.bounds[-1]
    return Series(level.shelf.values[:size].copy(), level.shelf.weights[:size].copy()), lost
