"""Tests whose statistic is a sum of costs over the column network, and whose tail is where that sum is large."""

import abc
import functools
import math
from collections.abc import Callable, Hashable

import numpy as np

from compute import cache
from compute.budget import Budget
from compute.engines.network.tail import LogMasses, Network, log_tail
from compute.inference.analysis import degenerate_note
from compute.inference.method import MIN_SAMPLES, Ways, attempt, decide, exact_block
from compute.inference.plot import sampled_plot
from compute.options import Effort
from compute.results import Asymptotic, Exact, Note, Plot, Result, Statistic

# Bounds are not refined past this many steps, or past this relative width.
_BOUND_STEPS, _BOUND_WIDTH = 8e8, 1e-4
_PLOT_SAMPLES = 20_000


def enumerated(masses: LogMasses) -> Exact:
    log_p_value = float(np.logaddexp(*masses))
    # With no table under the threshold, the two masses differ from 1 by rounding alone.
    exact = exact_block("enumeration", 0.0 if log_p_value > -1e-13 else log_p_value)
    exact["point_probability"] = tied = min(math.exp(masses.tied), 1.0)
    exact["mid_p_value"] = min(math.exp(masses.beyond) + tied / 2, 1.0)
    return exact


class NetworkTest(Ways, abc.ABC):
    """A subclass gives the network and a sampler, for canonical margins."""

    key: Hashable  # The margins and the observed cost.
    key_bytes: int

    @abc.abstractmethod
    def network(self, budget: Budget) -> Network: ...

    def enumerate(self, budget: Budget) -> Exact:
        return enumerated(log_tail(self.network(budget), budget))

    def bound(self, rival: Callable[[float], float], budget: Budget) -> tuple[float, float]:
        """On a coarse grid, and then on a fine one if that promises to be worth its cost."""
        network = self.network(budget)
        cells, spent = 4.0 * len(network.columns), budget.spent
        with budget.part(0.6 * budget.left) as part:
            lower, upper = _bounds(log_tail(network.on_grid(cells), part))
        # The work grows no faster than the number of cells, and the log of the bounds' ratio falls in proportion.
        for _ in range(2):
            spread = min(upper - lower, network.rules.threshold)
            factor = min(min(0.8 * budget.left, _BOUND_STEPS) / (budget.spent - spent), spread / _BOUND_WIDTH, 1000)
            likely = math.exp(upper - spread / 2)
            if factor < 2 or likely * spread / factor > 20 * rival(likely):
                break
            cells, spent = cells * factor, budget.spent
            masses = attempt(functools.partial(log_tail, network.on_grid(cells)), 1, budget)
            if masses is None:
                break
            finer = _bounds(masses)
            lower, upper = max(lower, finer[0]), min(upper, finer[1])
            if math.exp(upper) - math.exp(lower) > 4 * rival(math.exp(upper)):
                break
        return lower, upper


def _bounds(masses: LogMasses) -> tuple[float, float]:
    """Widened by more than rounding can have moved them."""
    return masses.beyond - 1e-10, min(float(np.logaddexp(*masses)) + 1e-10, 0.0)


def omnibus(
    test: NetworkTest | None,
    n: int,
    statistic: Statistic,
    asymptotic: list[Asymptotic],
    effort: Effort,
    budget: Budget,
) -> Result:
    """The result of a test, or of None for data with one possible outcome.

    The first asymptotic test is the main one.
    """
    notes: list[Note]
    if test:
        key = (test.key, effort.method, effort.seed, effort.samples, effort.samples_given)
        exact, notes = cache.remember(key, test.key_bytes + 1000, lambda part: decide(test, effort, part), budget)
    else:
        exact, notes = exact_block("enumeration", 0.0), [degenerate_note()]
        exact["mid_p_value"] = exact["point_probability"] = 1.0
    result: Result = {
        "n": n,
        "alternative": None,
        "null_value": None,
        "statistic": statistic,
        "exact": exact,
        "asymptotic": asymptotic[0],
        "other_asymptotic": {each["name"]: each for each in asymptotic[1:]},
        "estimates": {},
        "notes": list(notes),
    }
    if effort.include_distribution:
        certain: Plot = {
            "values": [statistic["value"] or 0.0],
            "probabilities": [1.0],
            "in_tail": [True],
            "binned": False,
            "sampled": False,
        }
        result["distribution"] = attempt(lambda part: _plot(test, effort, part), 1, budget) if test else certain
    return result


def _plot(test: NetworkTest, effort: Effort, budget: Budget) -> Plot:
    sampler = test.sampler(budget)
    wanted = effort.samples if effort.samples_given else _PLOT_SAMPLES
    count = min(wanted, int(budget.left // (sampler.steps + 200)))
    if count < wanted and (budget.trial or count < MIN_SAMPLES):
        raise budget.refusal()
    budget.misses += 1
    budget.charge(150 * count, 50 * count)
    return sampled_plot(*sampler.draw(effort.seed, count, budget))
