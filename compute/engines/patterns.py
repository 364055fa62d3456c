"""The distribution of one sum over the outcomes of a logistic model, given several others.

A pattern is a group of subjects with the same covariates, and its move is its events less the observed ones. Patterns
are added one at a time, from either end of the list, to a level. A state of a level is a vector of the nuisance sums so
far, and holds a dense series of weights over the target sum. States that the other patterns cannot bring back to zero
are never made. The two levels are joined on states that add up to zero.

States are matched by a key that is linear in the exact sums, modulo a prime. A target with too many values for a dense
series, or all but one of several, is `coarse`: it tells states apart as the key does, but is not constrained.
"""

import math
from typing import NamedTuple

import numpy as np

from compute.budget import afford, steps_left
from compute.engines.convolution import add_scaled
from compute.engines.scramble import scramble
from compute.jit import Floats, Grid, Ints, allocating_kernel, inline_kernel, kernel

PRIME = 2**61 - 1


class Level(NamedTuple):
    """State i has the weights starts[i]:starts[i + 1], for the fine sums from lows[i] up."""

    keys: Ints
    coarse: Ints
    sums: Grid  # Roughly.
    lows: Ints
    starts: Ints
    weights: Floats


class Pattern(NamedTuple):
    first: int  # The least move.
    weights: Floats  # For each move from that one up, with what it adds to the key.
    keys: Ints
    covariates: Floats
    coarse: int
    fine: int


class Reach(NamedTuple):
    """After the pattern, each of these combinations of a state's sums must lie within its bounds."""

    directions: Grid
    lows: Floats
    highs: Floats


class _Index(NamedTuple):
    """A hash table of states, with the range of each one's fine sums."""

    slots: Ints
    keys: Ints
    coarse: Ints
    lows: Ints
    highs: Ints


@inline_kernel
def _slot(index: _Index, key: int, coarse: int) -> int:
    """Where the state is, or would go."""
    mask = len(index.slots) - 1
    slot = scramble(key ^ scramble(coarse)) & mask
    while index.slots[slot] >= 0 and (
        index.keys[index.slots[slot]] != key or index.coarse[index.slots[slot]] != coarse
    ):
        slot = (slot + 1) & mask
    return slot


@inline_kernel
def _enter(index: _Index, count: int, key: int, coarse: int, low: int, high: int) -> int:
    """The state's number, which is `count` if it is new. Its range grows to hold low:high."""
    slot = _slot(index, key, coarse)
    if index.slots[slot] < 0:
        index.slots[slot], index.keys[count], index.coarse[count] = count, key, coarse
        index.lows[count], index.highs[count] = low, high
    state = index.slots[slot]
    index.lows[state], index.highs[state] = min(index.lows[state], low), max(index.highs[state], high)
    return int(state)


@allocating_kernel
def _with_room(old: _Index, count: int, room: int) -> _Index:
    """A table of the first `count` states, which has room for so many."""
    size = 1 << int(math.log2(room + 1) + 2)
    keys, coarse = np.empty(size // 2, np.int64), np.empty(size // 2, np.int64)
    index = _Index(np.full(size, -1), keys, coarse, np.empty(size // 2, np.int64), np.empty(size // 2, np.int64))
    for state in range(count):
        _enter(index, state, old.keys[state], old.coarse[state], old.lows[state], old.highs[state])
    return index


@allocating_kernel
def _blank(index: _Index, count: int, sums: Grid, held: float, dials: Floats) -> Level:
    """The level of these states, with no weight yet. It has none if that would not fit."""
    starts = np.zeros(count + 1, np.int64)
    for state in range(count):
        starts[state + 1] = starts[state] + index.highs[state] - index.lows[state]
    count = count if afford(dials, 1.5 * starts[-1], held + 8.0 * starts[-1]) else 0
    return Level(
        index.keys[:count], index.coarse[:count], sums, index.lows[:count], starts[: count + 1], np.zeros(starts[count])
    )


@kernel
def _moves(level: Level, state: int, pattern: Pattern, reach: Reach, slopes: Floats) -> tuple[int, int]:
    """The range of the pattern's moves that keep this state within reach."""
    least, most = float(pattern.first), float(pattern.first + len(pattern.weights) - 1)
    for direction in range(len(slopes)):
        value = 0.0
        for axis in range(len(pattern.covariates)):
            value += reach.directions[direction, axis] * level.sums[state, axis]
        low, high = (
            (reach.lows[direction] - value) * slopes[direction],
            (reach.highs[direction] - value) * slopes[direction],
        )
        least, most = max(least, min(low, high)), min(most, max(low, high))
    return (math.ceil(least), math.floor(most) + 1) if least <= most else (0, 0)


@kernel
def _trimmed(level: Level, state: int, floor: float) -> tuple[int, int, float, float]:
    """The slice of the state's weights without its ends under the floor, its sum, and theirs."""
    start, stop, lost = level.starts[state], level.starts[state + 1], 0.0
    while start < stop and level.weights[start] <= floor:
        start, lost = start + 1, lost + level.weights[start]
    while start < stop and level.weights[stop - 1] <= floor:
        stop, lost = stop - 1, lost + level.weights[stop - 1]
    return start, stop, level.weights[start:stop].sum() if floor else 1.0, lost


@allocating_kernel
def add_pattern(
    level: Level, pattern: Pattern, reach: Reach, floor: float, later: float, held: float, dials: Floats
) -> tuple[Level, float]:
    """The next level, and the weight dropped. It is refused unless `later` such steps fit, beside `held` bytes."""
    states, width = len(level.keys), len(pattern.covariates)
    held += states * (72.0 + 8 * width) + 8.0 * len(level.weights)
    if not afford(dials, 2_000 + states * (15 + 0.4 * reach.directions.size) + (floor > 0) * len(level.weights), held):
        return level, 0.0
    # The inverse of how fast each direction changes with the move. Where it does not, the bounds are met or not.
    slopes, plans = np.empty(len(reach.lows)), np.empty((states, 4), np.int64)
    for direction in range(len(slopes)):
        slope = 0.0
        for axis in range(width):
            slope += reach.directions[direction, axis] * pattern.covariates[axis]
        slopes[direction] = 1 / slope if slope else 1e200
    arcs, steps, lost = 0, 0.0, 0.0
    for state in range(states):
        (least, stop), (start, end, mass, dropped) = (
            _moves(level, state, pattern, reach, slopes),
            _trimmed(level, state, floor),
        )
        stop = stop if start < end else least
        while least < stop and mass * pattern.weights[least - pattern.first] <= floor:
            least, dropped = least + 1, dropped + mass * pattern.weights[least - pattern.first]
        while least < stop and mass * pattern.weights[stop - 1 - pattern.first] <= floor:
            stop, dropped = stop - 1, dropped + mass * pattern.weights[stop - 1 - pattern.first]
        plans[state, 0], plans[state, 1], plans[state, 2], plans[state, 3] = least, stop, start, end
        arcs, lost = arcs + stop - least, lost + dropped
        steps += (stop - least) * ((14 if states < 100_000 else 30) + 0.2 * (end - start))
    if not afford(dials, steps if steps * later < steps_left(dials) else math.inf, held + 16.0 * arcs):
        return level, 0.0
    index = _with_room(_Index(level.keys, level.keys, level.keys, level.keys, level.keys), 0, states)
    targets, sources, count, arc = np.empty(arcs, np.int64), np.empty((arcs, 2), np.int64), 0, 0
    for state in range(states):
        least, stop, start, end = plans[state, 0], plans[state, 1], plans[state, 2], plans[state, 3]
        if count + stop - least > len(index.keys):
            if not afford(dials, 60.0 * count, held + 8.0 * arcs + (150.0 + 8 * width) * (count + stop - least)):
                return level, 0.0
            index = _with_room(index, count, count + stop - least)
        for move in range(least, stop):
            key, low = (
                level.keys[state] + pattern.keys[move - pattern.first],
                level.lows[state] + start - level.starts[state] + move * pattern.fine,
            )
            targets[arc] = _enter(
                index,
                count,
                key - PRIME * (key >= PRIME),
                level.coarse[state] + move * pattern.coarse,
                low,
                low + end - start,
            )
            if targets[arc] == count:
                sources[count, 0], sources[count, 1], count = state, move, count + 1
            arc += 1
    grown, arc = (
        _blank(index, count, np.empty((count, width)), held + 8.0 * arcs + (100.0 + 8 * width) * count, dials),
        0,
    )
    for state in range(len(grown.keys)):
        for axis in range(width):
            grown.sums[state, axis] = level.sums[sources[state, 0], axis] + sources[state, 1] * pattern.covariates[axis]
    for state in range(states if len(grown.keys) else 0):
        source, low = (
            level.weights[plans[state, 2] : plans[state, 3]],
            level.lows[state] + plans[state, 2] - level.starts[state],
        )
        for move in range(plans[state, 0], plans[state, 1]):
            place = grown.starts[targets[arc]] + low + move * pattern.fine - grown.lows[targets[arc]]
            add_scaled(source, pattern.weights[move - pattern.first], grown.weights[place:])
            arc += 1
    return grown, lost


@allocating_kernel
def join(left: Level, right: Level, order: Ints, firsts: Ints, stops: Ints, held: float, dials: Floats) -> Level:
    """Left state i goes with the right states order[firsts[i]:stops[i]]. The result has a state for each coarse sum."""
    index, count = _with_room(_Index(order, order, order, order, order), 0, 8), 0
    for state in range(len(left.keys)):
        length = left.starts[state + 1] - left.starts[state]
        for other in order[firsts[state] : stops[state]]:
            own, low = right.starts[other + 1] - right.starts[other], left.lows[state] + right.lows[other]
            if not afford(dials, (25 if count < 100_000 else 120) + length * (4 + 0.2 * own), held + 150.0 * count):
                return left
            index = _with_room(index, count, count + 1) if count == len(index.keys) else index
            count += (
                _enter(index, count, 0, left.coarse[state] + right.coarse[other], low, low + length + own - 1) == count
            )
    joined = _blank(index, count, np.empty((0, 0)), held + 100.0 * count, dials)
    for state in range(len(left.keys) if len(joined.keys) else 0):
        for other in order[firsts[state] : stops[state]]:
            target = index.slots[_slot(index, 0, left.coarse[state] + right.coarse[other])]
            place = joined.starts[target] + left.lows[state] + right.lows[other] - joined.lows[target]
            source = right.weights[right.starts[other] : right.starts[other + 1]]
            for offset, weight in enumerate(left.weights[left.starts[state] : left.starts[state + 1]]):
                add_scaled(source, weight, joined.weights[place + offset :])
    return joined
