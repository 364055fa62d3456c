"""Meets in the middle, for scores that have too many digits for equal sums to be common.

The columns are cut in two, and each half's tables are listed with their sums. A table of the left half goes with every
table of the right that leaves the rows full; the tables that agree on this make a node. Within a node both lists are
sorted, and two pointers find the pairs on either side of a threshold.

A score has up to about 115 bits. Its `high` part orders the sums, to within a window that rounding leaves. Inside that
window the true difference is small, so the scores' low 64 bits give it exactly, however they wrap around.
"""

import math
from typing import NamedTuple

import numpy as np

from compute.budget import afford, overdrawn
from compute.engines.arrangements import Layout, log_probability, new_cursor, next_table
from compute.jit import Floats, Grid, IntGrid, Ints, allocating_kernel, kernel

# Tables less likely than this are not listed.
FLOOR = 1e-305


class Listing(NamedTuple):
    """For each table of a half: its node, its sums and its probability."""

    nodes: Ints
    sums: IntGrid
    chances: Floats


class Half(NamedTuple):
    """A listing in order of node and first sum. Node i is the slice starts[i]:starts[i + 1]."""

    starts: Ints
    sums: IntGrid
    chances: Floats


class Threshold(NamedTuple):
    high: int
    low: int
    window: int  # In units of the high part.
    slop: int  # Sums that differ by no more than this are equal. It is 0 unless the scores were rounded.


@allocating_kernel
def list_tables(
    layout: Layout, scores: IntGrid, places: Ints, room: int, log_factorials: Floats, dials: Floats
) -> Listing:
    """Each cell has a row of scores, and a place value that its count has in the node.

    `room` is a guess at the count.
    """
    cursor, width = new_cursor(layout, log_factorials), scores.shape[1]
    running, keys = np.zeros((len(places) + 1, width), np.int64), np.zeros(len(places) + 1, np.int64)
    nodes, sums, chances = np.empty(room, np.int64), np.empty((room, width), np.int64), np.empty(room)
    count = 0
    while True:
        changed = next_table(cursor, count == 0, FLOOR, dials)[0]
        # Both halves are held, and then sorted.
        if changed < 0 or not afford(dials, (1.0 + width) * (len(places) - changed), count * (48.0 + 24 * width)):
            return Listing(nodes[:count], sums[:count], chances[:count])
        for cell in range(changed, len(places)):
            keys[cell + 1] = keys[cell] + cursor.cells[cell] * places[cell]
            for part in range(width):
                running[cell + 1, part] = running[cell, part] + cursor.cells[cell] * scores[cell, part]
        if count == len(nodes):
            old = Listing(nodes, sums, chances)
            nodes, sums, chances = (
                np.empty(2 * count, np.int64),
                np.empty((2 * count, width), np.int64),
                np.empty(2 * count),
            )
            for table in range(count):
                nodes[table], chances[table] = old.nodes[table], old.chances[table]
                for part in range(width):
                    sums[table, part] = old.sums[table, part]
        nodes[count], chances[count] = keys[-1], cursor.chances[-1]
        for part in range(width):
            sums[count, part] = running[-1, part]
        count += 1


@allocating_kernel
def by_node(listing: Listing, order: Ints, count: int) -> Half:
    """`order` sorts the tables by their first sum, and the nodes are numbered below `count`."""
    starts = np.zeros(count + 2, np.int64)
    for node in listing.nodes:
        starts[node + 2] += 1
    for node in range(2, count + 2):
        starts[node] += starts[node - 1]
    sums, chances = np.empty(listing.sums.shape, np.int64), np.empty(len(order))
    for table in order:
        place = starts[listing.nodes[table] + 1]
        starts[listing.nodes[table] + 1] += 1
        chances[place] = listing.chances[table]
        for part in range(len(sums[place])):
            sums[place, part] = listing.sums[table, part]
    return Half(starts[:-1], sums, chances)


@kernel
def condition(half: Half, totals: Ints, keys: Ints, log_factorials: Floats) -> None:
    """Divides each table's probability by its node's. A key is the node's row sums, the first in the lowest place."""
    for node in range(len(keys)):
        key, wanted, log_chance = keys[node], 0, 0.0
        for total in totals:
            key, wanted = key // (total + 1), wanted + key % (total + 1)
        key, below = keys[node], totals.sum()
        for total in totals:
            key, count, below = key // (total + 1), key % (total + 1), below - total
            wanted -= count
            log_chance += log_probability(count, total - count, wanted, below - wanted, log_factorials)
        for table in range(half.starts[node], half.starts[node + 1]):
            half.chances[table] /= max(math.exp(log_chance), FLOOR)


@kernel
def linear_tail(left: Half, right: Half, side: int, threshold: Threshold, dials: Floats) -> tuple[float, float]:
    """The probability that the sum is past the threshold on this side, and that it is equal to it."""
    beyond = equal = 0.0
    if not afford(dials, 5.0 * (len(left.chances) + len(right.chances)), 0.0):
        return beyond, equal
    for node in range(len(left.starts) - 1):
        # The right list is read from its extreme end, so that a small tail is summed before anything larger.
        start, stop = right.starts[node], right.starts[node + 1]
        edge, end = (stop - 1, start - 1) if side > 0 else (start, stop)
        tail = own = 0.0
        for step in range(left.starts[node + 1] - left.starts[node]):
            table = left.starts[node] + step if side > 0 else left.starts[node + 1] - 1 - step
            high, low = left.sums[table, 0] - threshold.high, left.sums[table, 1] - threshold.low
            while edge != end and side * (high + right.sums[edge, 0]) > threshold.window:
                tail, edge = tail + right.chances[edge], edge - side
            near, close = edge, 0.0
            while near != end and side * (high + right.sums[near, 0]) >= -threshold.window:
                excess = side * np.int64(np.uint64(low) + np.uint64(right.sums[near, 1]))
                close += right.chances[near] if excess > threshold.slop else 0.0
                equal += left.chances[table] * right.chances[near] if abs(excess) <= threshold.slop else 0.0
                near -= side
            if near != edge and not afford(dials, 2.0 * abs(near - edge), 0.0):
                return beyond, equal
            own += left.chances[table] * (tail + close)
        beyond += own
    return beyond, equal


@kernel
def _square_tail(offsets: Floats, points: Grid, chances: Floats, threshold: float, squares: Floats) -> float:
    """Fills in the squared distances of the points, one in each column, and sums the chances past the threshold."""
    for index in range(len(squares)):
        squares[index] = 0.0
    for axis in range(len(offsets)):
        offset, coordinates = offsets[axis], points[axis]
        for index in range(len(squares)):
            squares[index] += (offset + coordinates[index]) ** 2
    tail = 0.0
    for index in range(len(squares)):
        tail += chances[index] if squares[index] > threshold else 0.0
    return tail


@allocating_kernel
def quadratic_tail(
    left: Half, right: Half, centres: Floats, scales: Floats, low: float, high: float, most: int, dials: Floats
) -> tuple[float, IntGrid]:
    """For Σ (scale × (sum − centre))² over the first sums: the probability that it is over `high`.

    Also the pairs of tables, `most` at most, that put it from `low` to `high`.
    """
    beyond, close, found = 0.0, np.empty((most, 2), np.int64), 0
    offsets = np.empty(len(centres))
    for node in range(len(left.starts) - 1):
        start, stop = right.starts[node], right.starts[node + 1]
        points, squares = np.empty((len(centres), stop - start)), np.empty(stop - start)
        for axis in range(len(centres)):
            for other in range(start, stop):
                points[axis, other - start] = scales[axis] * right.sums[other, axis]
        for table in range(left.starts[node], left.starts[node + 1]):
            if overdrawn(dials):
                return beyond, close[:found]
            for axis in range(len(centres)):
                offsets[axis] = scales[axis] * (left.sums[table, axis] - centres[axis])
            beyond += left.chances[table] * _square_tail(offsets, points, right.chances[start:stop], high, squares)
            for other in range(start, stop):
                if low <= squares[other - start] <= high and afford(dials, 0.0 if found < most else math.inf, 0.0):
                    close[found, 0], close[found, 1] = table, other
                    found += 1
    return beyond, close[:found]
