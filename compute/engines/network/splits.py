"""The ways to split a vector of row sums between two sets of columns, row by row.

Only the splits whose bound is under a cap are listed. For each row in turn these form an interval, since the bound is
convex, and the probability outside it is a pair of tails of one hypergeometric distribution.
"""

import math
from typing import NamedTuple

import numpy as np

from compute.budget import afford, steps_left
from compute.engines.network.rules import from_plain, over, plus, times, zero
from compute.engines.network.spans import Span, min_plus, within
from compute.engines.urn import Urn, move, ratio, reflect
from compute.jit import Floats, Grid, IntGrid, Ints, allocating_kernel, inline_kernel, kernel

# The rows of `Desk.places`: where each row's own and later bounds start and how many they are; and, in the search, the
# first set's part of this row, its least and greatest live values, and what this row and later ones must add up to.
_OWN_LOW, _OWN_SIZE, _LATER_LOW, _LATER_SIZE, _PART, _FIRST, _LAST, _WANTED, _REMAINING = range(9)
# The rows of `Desk.carried`: the bound and the probability of the rows above, and the unit of this row's `chances`.
_COST, _CHANCE, _UNIT = range(3)


class Question(NamedTuple):
    first: Span
    second: Span
    logs: bool
    # If not empty, only splits that ascend within each kind of row are listed, and probabilities are not computed.
    ascending: Ints


class Desk(NamedTuple):
    """Working space, and the splits found: the first set's row sums, and their probabilities."""

    own: Grid  # Each row's bound, by the first set's part of it.
    later: Grid  # The least bound of this row and the later ones, by the sum of their parts.
    chances: Grid
    places: IntGrid
    carried: Grid
    parts: IntGrid
    weights: Floats


@allocating_kernel
def new_desk(question: Question, dials: Floats) -> Desk:
    rows, width = len(question.first.lows), min(question.first.bounds.shape[1], question.second.bounds.shape[1])
    if not afford(dials, 1000.0, 8.0 * rows * width * (rows + 2)):
        width = 0
    own, later, chances = np.empty((rows, width)), np.empty((rows, rows * width)), np.empty((rows, width))
    return Desk(
        own,
        later,
        chances,
        np.empty((9, rows), np.int64),
        np.empty((3, rows)),
        np.empty((256, rows), np.int64),
        np.empty(256),
    )


@kernel
def _prepare(question: Question, target: Ints, cap: float, desk: Desk) -> int:
    """Fills in the bounds. Gives the number of entries computed, negated if there can be no split."""
    first, second, places, rows = question.first, question.second, desk.places, len(target)
    entries, remaining = 1, 0
    for row in range(rows - 1, -1, -1):
        top = target[row] - second.lows[row]
        low, high = max(first.lows[row], top - second.sizes[row] + 1), min(first.lows[row] + first.sizes[row] - 1, top)
        size = 0
        for part in range(low, high + 1):
            bound = first.bounds[row, part - first.lows[row]] + second.bounds[row, top - part]
            if bound <= cap:
                if size == 0:
                    places[_OWN_LOW, row] = part
                size = part - places[_OWN_LOW, row] + 1
            if size:
                desk.own[row, part - places[_OWN_LOW, row]] = bound
        entries += max(high - low, 0)
        if size == 0:
            return -entries
        remaining += target[row]
        places[_OWN_SIZE, row], places[_REMAINING, row] = size, remaining
        if row == rows - 1:
            for index in range(size):
                desk.later[row, index] = desk.own[row, index]
            places[_LATER_LOW, row], places[_LATER_SIZE, row] = places[_OWN_LOW, row], size
        elif row:
            min_plus(desk.own[row, :size], desk.later[row + 1, : places[_LATER_SIZE, row + 1]], desk.later[row])
            places[_LATER_LOW, row] = places[_OWN_LOW, row] + places[_LATER_LOW, row + 1]
            places[_LATER_SIZE, row] = within(desk.later[row, : size + places[_LATER_SIZE, row + 1] - 1], cap)[1]
            entries += places[_LATER_SIZE, row]
    return entries


@inline_kernel
def _live_interval(desk: Desk, row: int, cap: float) -> tuple[int, int]:
    places, own, later = desk.places, desk.own[row], desk.later[row + 1]
    low, top = places[_OWN_LOW, row], places[_WANTED, row] - places[_LATER_LOW, row + 1]
    first, last = max(low, top - places[_LATER_SIZE, row + 1] + 1), min(low + places[_OWN_SIZE, row] - 1, top)
    while first <= last and own[first - low] + later[top - first] > cap:
        first += 1
    while first < last and own[last - low] + later[top - last] > cap:
        last -= 1
    return first, last


@inline_kernel
def _one_way(urn: Urn, index: int, direction: int, logs: bool, chances: Floats) -> tuple[float, float, int]:
    """Walks on from the mode, which is at chances[index] or off either end. Gives the weight inside and outside."""
    weight, inside, outside = from_plain(1.0, logs), zero(logs), zero(logs)
    negligible, start = from_plain(1e-14, logs), index
    while urn.b * urn.c > 0:
        weight = times(weight, from_plain(ratio(urn), logs), logs)
        urn, index = move(urn, 1.0), index + direction
        if 0 <= index < len(chances):
            chances[index], inside = weight, plus(inside, weight, logs)
        else:
            outside = plus(outside, weight, logs)
            if index * direction > 0 and weight <= times(outside, negligible, logs):
                break
    return inside, outside, abs(index - start)


@inline_kernel
def _hypergeometric_line(
    size: int, others: int, drawn: int, first: int, logs: bool, chances: Floats
) -> tuple[float, float, int]:
    """Weights of drawing first, first + 1, … from this row.

    Gives their unit, the weight of all other draws, and the work.
    """
    mode = min(max(int((drawn + 1.0) * (size + 1.0) / (size + others + 2.0)), drawn - others), size, drawn)
    urn = Urn(float(mode), float(size - mode), float(drawn - mode), float(others - drawn + mode), 1.0, 1.0, 1.0)
    up, down = _one_way(urn, mode - first, 1, logs, chances), _one_way(reflect(urn), mode - first, -1, logs, chances)
    inside, outside, one = plus(up[0], down[0], logs), plus(up[1], down[1], logs), from_plain(1.0, logs)
    if 0 <= mode - first < len(chances):
        chances[mode - first], inside = one, plus(inside, one, logs)
    else:
        outside = plus(outside, one, logs)
    return plus(inside, outside, logs), outside, up[2] + down[2]


@inline_kernel
def _weighted_line(question: Question, size: int, first: int, chances: Floats) -> tuple[float, float, int]:
    """As `_hypergeometric_line`, for spans with weights of their own."""
    one, other, logs = question.first, question.second, question.logs
    top = size - other.lows[0]
    low, high = max(one.lows[0], top - other.sizes[0] + 1), min(one.lows[0] + one.sizes[0] - 1, top)
    largest, total, outside = -math.inf, zero(logs), zero(logs)
    for part in range(low, high + 1):
        largest = max(largest, one.log_masses[part - one.lows[0]] + other.log_masses[top - part])
    for part in range(low, high + 1):
        weight = one.log_masses[part - one.lows[0]] + other.log_masses[top - part] - largest
        weight = weight if logs else math.exp(weight)
        total = plus(total, weight, logs)
        if 0 <= part - first < len(chances):
            chances[part - first] = weight
        else:
            outside = plus(outside, weight, logs)
    return total, outside, 3 * (high - low)


@inline_kernel
def _enter(question: Question, target: Ints, cap: float, desk: Desk, row: int) -> tuple[float, int]:
    """Finds this row's live parts and their weights. Gives the probability that is cut off here, and the work."""
    places, carried, logs, kinds = desk.places, desk.carried, question.logs, question.ascending
    first, last = _live_interval(desk, row, cap - carried[_COST, row])
    wanted, cut, work = places[_WANTED, row], carried[_CHANCE, row], 0
    if len(kinds):
        if row and kinds[row] == kinds[row - 1]:
            first = max(first, places[_PART, row - 1])
        if kinds[row] == kinds[-1]:
            last = min(last, wanted // (len(kinds) - row))
    elif first <= last:
        chances = desk.chances[row, : last - first + 1]
        if len(question.first.log_masses):
            total, outside, work = _weighted_line(question, target[0], first, chances)
        else:
            total, outside, work = _hypergeometric_line(
                target[row], places[_REMAINING, row + 1], wanted, first, logs, chances
            )
        carried[_UNIT, row] = over(cut, total, logs)
        cut = times(carried[_UNIT, row], outside, logs)
    places[_FIRST, row], places[_LAST, row], places[_PART, row] = first, last, first - 1
    return cut, 30 + work * (15 if logs else 2)


@kernel
def _search(question: Question, target: Ints, cap: float, desk: Desk, allowance: float) -> tuple[int, float, int]:
    """The number of splits, or −1 if the desk or the allowance ran out; the probability of all others; the work."""
    places, carried, logs, rows = desk.places, desk.carried, question.logs, len(target)
    entries = _prepare(question, target, cap, desk)
    if entries < 0:
        return 0, from_plain(1.0, logs), -2 * entries
    places[_WANTED, 0], carried[_COST, 0], carried[_CHANCE, 0] = question.first.total, 0.0, from_plain(1.0, logs)
    rest, work = _enter(question, target, cap, desk, 0)
    row, count, work = 0, 0, work + 2 * entries
    while row >= 0:
        places[_PART, row] += 1
        part = places[_PART, row]
        if part > places[_LAST, row]:
            row -= 1
            continue
        chance = times(carried[_UNIT, row], desk.chances[row, part - places[_FIRST, row]], logs)
        if count == len(desk.weights) or work > allowance:
            return -1, rest, work
        if row == rows - 2:
            for above in range(rows - 1):
                desk.parts[count, above] = places[_PART, above]
            desk.parts[count, rows - 1], desk.weights[count] = places[_WANTED, row] - part, chance
            count, work = count + 1, work + 2 + rows
            continue
        carried[_COST, row + 1] = carried[_COST, row] + desk.own[row, part - places[_OWN_LOW, row]]
        carried[_CHANCE, row + 1], places[_WANTED, row + 1] = chance, places[_WANTED, row] - part
        row += 1
        cut, steps = _enter(question, target, cap, desk, row)
        rest, work = plus(rest, cut, logs), work + steps
    return count, rest, work


@allocating_kernel
def split(question: Question, target: Ints, cap: float, desk: Desk, dials: Floats) -> tuple[Desk, int, float]:
    """The desk, which is a larger one if need be; the number of splits on it; and the probability of all others."""
    while afford(dials, 100.0, 0.0):
        count, rest, work = _search(question, target, cap, desk, steps_left(dials))
        if not afford(dials, work, 0.0):
            break
        if count >= 0:
            return desk, count, rest
        size, rows = 4 * len(desk.weights), len(target)
        # With room for what a caller makes of each split.
        if afford(dials, 0.0, size * (16.0 * rows + 48)):
            desk = Desk(
                desk.own,
                desk.later,
                desk.chances,
                desk.places,
                desk.carried,
                np.empty((size, rows), np.int64),
                np.empty(size),
            )
    return desk, 0, 0.0
