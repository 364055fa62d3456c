"""Walks through the ways to share subjects among rows, one table at a time, with each table's null probability.

Subjects come in columns, within which they are alike. Given the cells before it, a cell is hypergeometric.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from compute.budget import afford
from compute.engines.cell_costs import FISHER, cell_cost, stirling_rest
from compute.jit import Floats, IntGrid, Ints, allocating_kernel, inline_kernel, kernel

# Past this many, differences of log factorials have fewer than eleven right digits.
LOG_FACTORIALS: Floats = gammaln(np.arange(1.0, 3000))


class Layout(NamedTuple):
    """The margins of one or more strata.

    Stratum s has the row totals rows[s] and the columns bounds[s]:bounds[s + 1].
    """

    rows: IntGrid
    sizes: Ints
    bounds: Ints


class Cursor(NamedTuple):
    """One table of a layout. Cells run down each column. A stratum's columns need not use up its rows."""

    rows: IntGrid
    sizes: Ints
    opens: Ints  # For each column, the stratum that it is the first of, or −1.
    cells: Ints
    # For each cell: what its row has left, what its column still wants, and what the rows below it have left.
    room: Ints
    wanted: Ints
    below: Ints
    own: Floats  # The probability of each cell's count, given the cells before it.
    chances: Floats  # Of all the cells before each. The caller sets the first; the last is the table's.
    log_factorials: Floats


@kernel
def log_probability(a: int, b: int, c: int, d: int, log_factorials: Floats) -> float:
    """Of a 2×2 table, given its margins."""
    n = a + b + c + d
    if n < len(log_factorials):
        margins = log_factorials[a + b] + log_factorials[c + d] + log_factorials[a + c] + log_factorials[b + d]
        return float(
            margins - log_factorials[n] - log_factorials[a] - log_factorials[b] - log_factorials[c] - log_factorials[d]
        )
    if min(a + b, c + d, a + c, b + d) == 0:
        return 0.0
    top = cell_cost(FISHER, a, a + b, a + c, n) + cell_cost(FISHER, b, a + b, b + d, n)
    bottom = cell_cost(FISHER, c, c + d, a + c, n) + cell_cost(FISHER, d, c + d, b + d, n)
    margins = stirling_rest(a + b) + stirling_rest(c + d) + stirling_rest(a + c) + stirling_rest(b + d)
    return margins - stirling_rest(n) - top - bottom


@allocating_kernel
def new_cursor(layout: Layout, log_factorials: Floats) -> Cursor:
    opens = np.full(len(layout.sizes), -1)
    for stratum in range(len(layout.rows)):
        opens[layout.bounds[stratum]] = stratum
    count = len(layout.sizes) * layout.rows.shape[1]
    cells, room = np.zeros(count, np.int64), np.zeros(count, np.int64)
    wanted, below = np.zeros(count, np.int64), np.zeros(count, np.int64)
    chances = np.ones(count + 1)
    return Cursor(layout.rows, layout.sizes, opens, cells, room, wanted, below, np.ones(count), chances, log_factorials)


@inline_kernel
def _enter(cursor: Cursor, column: int, row: int) -> None:
    """Sets the cell one short of its least count."""
    height, cells, room = cursor.rows.shape[1], cursor.cells, cursor.room
    cell = column * height + row
    if row:
        cursor.wanted[cell] = cursor.wanted[cell - 1] - cells[cell - 1]
        cursor.below[cell] = cursor.below[cell - 1] - room[cell]
    else:
        stratum, total = cursor.opens[column], 0
        for each in range(cell, cell + height):
            room[each] = (
                cursor.rows[stratum, each - cell] if stratum >= 0 else room[each - height] - cells[each - height]
            )
            total += room[each]
        cursor.wanted[cell], cursor.below[cell] = cursor.sizes[column], total - room[cell]
    cells[cell], cursor.own[cell] = max(0, cursor.wanted[cell] - cursor.below[cell]) - 1, 0.0


@inline_kernel
def _chance_of(cursor: Cursor, cell: int, dials: Floats) -> float:
    """Of the cell's count, which has just risen by one."""
    a, room, wanted, below = cursor.cells[cell], cursor.room[cell], cursor.wanted[cell], cursor.below[cell]
    b, c, d = room - a, wanted - a, below - wanted + a
    if cursor.own[cell] > 1e-290:
        return float(cursor.own[cell] * ((b + 1.0) * (c + 1.0)) / (float(a) * float(d)))
    if min(a, d) + min(b, c) == 0:
        return 1.0
    if wanted == 1:
        return float(below / (room + below))
    afford(dials, 20.0 if room + below < len(cursor.log_factorials) else 200.0, 0.0)
    return math.exp(log_probability(a, b, c, d, cursor.log_factorials))


@inline_kernel
def next_table(cursor: Cursor, first: bool, floor: float, dials: Floats) -> tuple[int, float]:
    """Moves to the first or the next table whose chance is over the floor, in ascending order of the cells.

    Gives the first cell that changed, or −1 if there are no more tables, and the chance that was passed over.
    """
    height, count = cursor.rows.shape[1], len(cursor.cells)
    column, row = (0, 0) if first else (len(cursor.sizes) - 1, height - 1)
    changed = cell = column * height + row
    entering, lost = first, 0.0
    while 0 <= cell < count:
        if entering:
            _enter(cursor, column, row)
            if not afford(dials, 3.0 + 3.0 * (min(cursor.room[cell], cursor.wanted[cell]) - cursor.cells[cell]), 0.0):
                return -1, lost
        if cursor.cells[cell] == min(cursor.room[cell], cursor.wanted[cell]):
            column, row = (column, row - 1) if row else (column - 1, height - 1)
            cell, entering = cell - 1, False
            changed = min(changed, cell)
            continue
        cursor.cells[cell] += 1
        cursor.own[cell] = _chance_of(cursor, cell, dials)
        chance = cursor.chances[cell] * cursor.own[cell]
        entering = chance > floor
        if entering:
            column, row = (column, row + 1) if row + 1 < height else (column + 1, 0)
            cell += 1
            cursor.chances[cell] = chance
        else:
            lost += chance
    return changed, lost
