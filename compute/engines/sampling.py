"""Draws from the null distributions of omnibus tests. Each sampler gives the cost of every draw."""

import math

import numpy as np

from compute.budget import afford, overdrawn
from compute.engines.arrangements import log_probability
from compute.engines.cell_costs import Margins, cell_cost
from compute.engines.convolution import Series, Shelf, convolve, empty_shelf, shelve, shelved
from compute.engines.scramble import first_place, uniform
from compute.engines.urn import likeliest_draw, move, ratio, reflect
from compute.jit import Floats, allocating_kernel, kernel


@kernel
def hypergeometric(size: int, others: int, drawn: int, chance: float, log_factorials: Floats) -> int:
    """By inversion, over the values in order of their distance from the mode."""
    low, high = max(0, drawn - others), min(size, drawn)
    if low == high:
        return low
    up = likeliest_draw(size, others, drawn)
    a, down = int(up.a), reflect(up)
    above = below = math.exp(log_probability(a, size - a, drawn - a, others - drawn + a, log_factorials))
    chance -= above
    distance = 0
    # What rounding leaves of the chance goes to the mode.
    while chance >= 0 and above + below > 1e-18:
        above, below, distance = above * ratio(up), below * ratio(down), distance + 1
        chance -= above + below
        if chance < 0:
            return a + distance if chance + above >= 0 else a - distance
        up, down = move(up, 1.0), move(down, 1.0)
    return a


@allocating_kernel
def sample_tables(
    kind: int, margins: Margins, log_factorials: Floats, seed: int, count: int, steps: float, dials: Floats
) -> Floats:
    """Tables with these margins, a column at a time. Each is charged `steps`."""
    costs, remaining, place = np.zeros(count), margins.rows.copy(), first_place(seed)
    for sample in range(count):
        if not afford(dials, steps, 8.0 * count):
            break
        left = margins.n
        for row in range(len(remaining)):
            remaining[row] = margins.rows[row]
        for column in margins.columns:
            wanted, others, left = column, left, left - column
            for row in range(len(remaining)):
                others, place = others - remaining[row], place + 1
                drawn = hypergeometric(remaining[row], others, wanted, uniform(place), log_factorials)
                remaining[row], wanted = remaining[row] - drawn, wanted - drawn
                costs[sample] += cell_cost(kind, drawn, margins.rows[row], column, margins.n)
    return costs


@kernel
def weight_of_sum(first: Series, second: Series, total: int) -> float:
    """One value of the convolution of two series on consecutive values."""
    weight = 0.0
    for index in range(len(second.values)):
        place = total - second.values[index] - first.values[0]
        weight += second.weights[index] * first.weights[place] if 0 <= place < len(first.values) else 0.0
    return weight


@allocating_kernel
def running_sums(strata: Shelf, total: int, floor: float, dials: Floats) -> Shelf:
    """The distributions of the sum of the first 0, 1, 2, … strata. The last is given at `total` only."""
    count = len(strata.bounds) - 1
    sums, running = empty_shelf(count + 1), Series(np.zeros(1, np.int64), np.ones(1))
    for stratum in range(count):
        sums = shelve(sums, stratum, running, dials)
        if stratum < count - 1:
            running = convolve(running, shelved(strata, stratum), floor, dials)[0]
    if overdrawn(dials):
        return sums
    last = Series(np.full(1, total), np.full(1, weight_of_sum(running, shelved(strata, count - 1), total)))
    return shelve(sums, count, last, dials)


@kernel
def _weight(shelf: Shelf, index: int, value: int) -> float:
    start = shelf.bounds[index]
    place = start + value - shelf.values[start]
    return shelf.weights[place] if start <= place < shelf.bounds[index + 1] else 0.0


@allocating_kernel
def sample_strata(
    strata: Shelf, costs: Floats, sums: Shelf, total: int, seed: int, count: int, steps: float, dials: Floats
) -> Floats:
    """Values of the strata that add up to `total`, from the last stratum back. `costs` lies beside their weights."""
    found, place = np.zeros(count), first_place(seed)
    for sample in range(count):
        if not afford(dials, steps, 8.0 * count):
            break
        left = total
        for stratum in range(len(strata.bounds) - 2, -1, -1):
            place += 1
            chance, chosen = uniform(place) * _weight(sums, stratum + 1, left), 0
            for index in range(strata.bounds[stratum], strata.bounds[stratum + 1]):
                weight = strata.weights[index] * _weight(sums, stratum, left - strata.values[index])
                chosen, chance = (index if weight else chosen), chance - weight
                if chance < 0:
                    break
            found[sample] += costs[chosen]
            left -= strata.values[chosen]
    return found
