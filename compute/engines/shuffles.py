"""Draws a statistic of scores under permutation.

A draw fills one row after another: by shuffling the subjects or, where columns hold many, by a hypergeometric count
for each cell.
"""

from typing import NamedTuple

import numpy as np

from compute.budget import afford
from compute.engines.arrangements import Layout
from compute.engines.sampling import hypergeometric
from compute.engines.scramble import first_place, uniform
from compute.jit import Floats, Grid, Ints, allocating_kernel, inline_kernel

# A row adds: its score × the sum S of its subjects' scores; its score × S²; its subjects' entries of a grid; or the
# pairs that they make with subjects of earlier rows, those in a lower column less those in a higher one.
PRODUCT, SQUARE, GRID, CONCORDANCE = range(4)


class Rule(NamedTuple):
    kind: int
    row_scores: Floats
    scores: Grid  # One row of scores for the columns or, as a grid, one for each row.


class _Hand(NamedTuple):
    """Entries start:stop are one row's: so many subjects of each column."""

    columns: Ints
    counts: Ints
    leads: Ints  # For each column, the subjects of earlier rows that are in lower columns less those in higher ones.
    spare: Ints


@inline_kernel
def _row_sum(rule: Rule, row: int, hand: _Hand, start: int, stop: int) -> float:
    total = 0.0
    if rule.kind != CONCORDANCE:
        scores = rule.scores[row if rule.kind == GRID else 0]
        for entry in range(start, stop):
            total += scores[hand.columns[entry]] * hand.counts[entry]
        return float(rule.row_scores[row] * (total * total if rule.kind == SQUARE else total))
    lower = size = 0
    for entry in range(start, stop):
        total += float(hand.leads[hand.columns[entry]]) * hand.counts[entry]
        hand.spare[hand.columns[entry]] += hand.counts[entry]
        size += hand.counts[entry]
    for column in range(len(hand.leads)):
        hand.leads[column] += 2 * lower + hand.spare[column] - size
        lower += hand.spare[column]
        hand.spare[column] = 0
    return total


@allocating_kernel
def shuffled(
    layout: Layout,
    rule: Rule,
    subjects: Ints,
    log_factorials: Floats,
    seed: int,
    count: int,
    steps: float,
    dials: Floats,
) -> Floats:
    """`subjects` has each one's column, and is shuffled. If it is empty, cells are drawn. A draw is charged `steps`."""
    rows, sizes, bounds = layout
    values, place, left = np.zeros(count), first_place(seed), sizes.copy()
    columns = subjects if len(subjects) else np.arange(len(sizes))
    hand = _Hand(
        columns, np.ones(len(columns), np.int64), np.zeros(len(sizes), np.int64), np.zeros(len(sizes), np.int64)
    )
    height = rows.shape[1] - (rule.row_scores[-1] == 0)
    for sample in range(count):
        if not afford(dials, steps, 8.0 * count):
            break
        for column in range(len(sizes) if rule.kind == CONCORDANCE or not len(subjects) else 0):
            left[column], hand.leads[column] = sizes[column], 0
        end = 0
        for stratum in range(len(rows)):
            stop, end = end, end + rows[stratum].sum()
            for row in range(height):
                start, stop = stop, stop + rows[stratum, row]
                if len(subjects):
                    for subject in range(start, stop if stop < end else start):
                        place += 1
                        other = subject + int(uniform(place) * (end - subject))
                        subjects[subject], subjects[other] = subjects[other], subjects[subject]
                    values[sample] += _row_sum(rule, row, hand, start, stop)
                    continue
                wanted, others = stop - start, end - start
                for column in range(bounds[stratum], bounds[stratum + 1]):
                    others, place = others - left[column], place + 1
                    drawn = hypergeometric(left[column], others, wanted, uniform(place), log_factorials)
                    hand.counts[column], left[column], wanted = drawn, left[column] - drawn, wanted - drawn
                values[sample] += _row_sum(rule, row, hand, bounds[stratum], bounds[stratum + 1])
    return values
