"""The tables with the margins of an r×c table, ordered by a sum of cell costs."""

import math

import numpy as np
from scipy.special import gammaln

from compute.budget import Budget, Meter
from compute.engines.cell_costs import (
    FISHER,
    LIKELIHOOD_RATIO,
    PEARSON,
    Margins,
    margins_cost,
    reduce_costs,
    table_costs,
    windows,
)
from compute.engines.network.rules import Rules
from compute.engines.network.spans import column_spans
from compute.engines.network.square import MAX_SUBJECTS, square_log_tail
from compute.engines.network.tail import LogMasses, Network, needs_logs, tolerances
from compute.engines.sampling import sample_tables
from compute.families.urn import UrnFamily
from compute.inference.method import Draws, Sampler
from compute.inference.omnibus import NetworkTest, enumerated
from compute.inference.ordering import DISTANCE, PROBABILITY
from compute.inference.tails import final_test
from compute.inference.ties import compare_entropies, compare_factorials, compare_squares
from compute.jit import Floats, IntGrid
from compute.results import Exact

# Past this width of a cell's window, shifting a node from one row to another would cost digits.
_SWAP_WIDTH = 2000
_FACTORIALS = 200_000


def _with_margins(table: IntGrid) -> list[tuple[int, int]]:
    """Each count, with the product of its row's and column's totals."""
    columns = table.sum(axis=0).tolist()
    return [(count, sum(row) * column) for row in table.tolist() for count, column in zip(row, columns, strict=True)]


class ContingencyTest(NetworkTest):
    """For a table with at least two rows and two columns, none of them empty."""

    def __init__(self, table: IntGrid, kind: int) -> None:
        rows, columns = table.sum(axis=1), table.sum(axis=0)
        totals = [math.fsum(costs) for costs in table_costs(table, Margins(rows, columns, int(rows.sum()))).tolist()]
        # The shorter margin gives the rows. Of two as long, the more uneven one has fewer vectors of partial sums.
        rows, columns = sorted(
            (np.sort(rows), np.sort(columns)), key=lambda margin: (len(margin), np.log(margin).sum(), margin.tolist())
        )
        self._table, self._kind, self._cost = table, kind, totals[kind]
        self._margins = Margins(rows, columns, int(rows.sum()))
        self._log_unit = margins_cost(self._margins)
        self.statistics = {
            FISHER: self._log_unit - totals[FISHER],
            PEARSON: 2 * totals[PEARSON],
            LIKELIHOOD_RATIO: 2 * totals[LIKELIHOOD_RATIO],
        }
        # Each count with the product of its margins fixes every statistic exactly, whatever the layout.
        cells = np.sort((table + 1j * np.outer(table.sum(axis=1) * 1.0, table.sum(axis=0))).ravel()).tobytes()
        self.key = ("contingency", kind, rows.tobytes(), columns.tobytes(), cells)
        self.key_bytes = rows.nbytes + columns.nbytes + len(cells)
        self.largest_margin, self.log_probability = int(max(rows[-1], columns[-1])), self.statistics[FISHER]
        self.slope = -1 if kind == FISHER else 2

    def network(self, budget: Budget, *, whole: bool = False) -> Network:
        margins, rows = self._margins, self._margins.rows
        _, tolerance = tolerances(self._cost, len(rows), len(margins.columns))
        budget.charge(100_000 + 5_000 * len(margins.columns))
        with Meter(budget) as dials:
            found = windows(self._kind, margins, math.inf if whole else self._cost + 2 * tolerance, dials)
        width = int(np.diff(found.starts).max())
        budget.hold(8 * width * self._table.size)
        removed, multipliers = reduce_costs(found, margins)
        if self._kind == PEARSON or width > _SWAP_WIDTH:
            kinds, slopes = np.unique(rows, return_inverse=True)[1], -multipliers
        else:
            kinds, slopes = np.zeros_like(rows), -multipliers - np.log(rows / rows[0])
        # Only differences within a kind matter.
        slopes = slopes - slopes[np.searchsorted(kinds, kinds)]
        threshold = self._cost - removed
        slack, tolerance = tolerances(
            self._cost + width * float(np.abs(slopes).max()) / 4, len(rows), len(margins.columns)
        )
        rules = Rules(
            rows, threshold, tolerance, slack, 0.0, needs_logs(self.statistics[FISHER], threshold), kinds, slopes
        )
        return Network(column_spans(margins.columns, *found), rules)

    def compare(self, columns: IntGrid) -> int:
        if self._kind == PEARSON:
            return compare_squares(_with_margins(columns), _with_margins(self._table))
        compare = compare_factorials if self._kind == FISHER else compare_entropies
        return compare(columns.ravel().tolist(), self._table.ravel().tolist())

    def enumerate(self, budget: Budget) -> Exact:
        if self._table.shape == (2, 2) and self._kind != LIKELIHOOD_RATIO:
            return self._enumerate_urn(budget)
        if self._table.shape == (3, 3) and self._margins.n <= MAX_SUBJECTS:
            network = self.network(budget, whole=True)
            if masses := square_log_tail(network, self.statistics[FISHER], budget):
                return self.settled(network, masses, budget)
        return super().enumerate(budget)

    def _enumerate_urn(self, budget: Budget) -> Exact:
        """Pearson's statistic orders 2×2 tables by distance. The urn reaches any size, and any tail."""
        family = UrnFamily(tuple(self._table.ravel().tolist()))
        ordering = PROBABILITY if self._kind == FISHER else DISTANCE
        test = final_test(family.test(ordering, budget), ordering, family, budget)
        if test.doubts:
            # A tie that could not be settled leaves the p-value inexact.
            raise budget.refusal()
        tails = test.tails
        exact = enumerated(LogMasses(tails.log_p_value, -math.inf))
        exact["p_value"], exact["mid_p_value"], exact["point_probability"] = (
            tails.p_value,
            tails.mid_p_value,
            tails.tied,
        )
        return exact

    def sampler(self, budget: Budget) -> Sampler:
        rows, columns, n = self._margins
        budget.charge(20 * min(n, _FACTORIALS))
        log_factorials = gammaln(np.arange(1.0, min(n, _FACTORIALS) + 2))
        deviations = np.sqrt(np.outer(rows * (1 - rows / n), columns / n * (1 - columns / n)))
        steps = 2.5 * float(deviations.sum()) + self._table.size * (35 if n <= _FACTORIALS else 150)
        _, tolerance = tolerances(self._cost, len(rows), len(columns))

        def draw(seed: int, count: int, budget: Budget) -> Draws:
            with Meter(budget) as dials:
                costs: Floats = sample_tables(self._kind, self._margins, log_factorials, seed, count, steps, dials)
            return Draws(self._log_unit - costs if self._kind == FISHER else 2 * costs, costs >= self._cost - tolerance)

        return Sampler(steps, log_factorials.nbytes, draw)
