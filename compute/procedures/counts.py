"""Tests that come down to one binomial count: a proportion, matched pairs and a ratio of rates."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from compute.asymptotic import chi_square_test, ratio_of
from compute.budget import Budget
from compute.families.urn import UrnFamily, poisson_urn, urn_tilts
from compute.inference.analysis import Parameter, analyse, estimate, exact_estimate, odds_ratio, plan, statistic_of
from compute.inference.method import attempt, insists, not_enumerated
from compute.logs import exp
from compute.options import Options, as_typed, level_of
from compute.results import Estimate, Result
from compute.score_intervals import paired_risk_difference
from compute.tables import Table


def _proportion(log_odds: float) -> float:
    return 1 / (1 + exp(-log_odds))


def binomial(successes: int, trials: int, null_proportion: float, options: Options, budget: Budget) -> Result:
    """Tests that each trial succeeds with the null proportion, given the number of trials."""
    null = as_typed(null_proportion)
    family = UrnFamily((successes, trials - successes), null / (1 - null))
    parameter = Parameter("proportion", null_proportion, _proportion, estimator="sample proportion")
    result = analyse(family, trials, statistic_of("successes", successes, family), parameter, options, budget)
    result["estimates"]["proportion"]["value"] = ratio_of(successes, trials)
    return result


def matched_pairs(table: Table, options: Options, budget: Budget) -> Result:
    """McNemar's test that the event is as likely in either member of a pair, given the number of discordant pairs."""
    (both, first), (second, neither) = table
    n, discordant = both + first + second + neither, first + second
    family = UrnFamily((first, second))
    result = analyse(family, n, statistic_of("first only", first, family), odds_ratio(), options, budget)
    level = level_of(options.conf_level, options.alternative)
    limits = paired_risk_difference(np.array([both, first, second, neither]), level) if n else None
    result["estimates"]["odds_ratio"]["value"] = ratio_of(first, second)
    result["estimates"]["risk_difference"] = estimate(limits, level, "Tango score interval")
    corrected = max(abs(first - second) - 1, 0) ** 2 / discordant if discordant else None
    result["other_asymptotic"]["corrected"] = chi_square_test("corrected", corrected)
    return result


def rates(
    events: Sequence[int], exposure: Sequence[float], null_rate_ratio: float, options: Options, budget: Budget
) -> Result:
    """Tests that two Poisson rates have the null ratio, given the total number of events."""
    first, second = events
    balance = as_typed(exposure[0]) / as_typed(exposure[1])
    family = UrnFamily((first, second), as_typed(null_rate_ratio) * balance)
    parameter = Parameter("rate_ratio", null_rate_ratio, lambda tilt: exp(tilt) / float(balance))
    result = analyse(family, first + second, statistic_of("first events", first, family), parameter, options, budget)
    if second:
        result["estimates"]["rate_ratio"]["value"] = float(Fraction(first, second) / balance)
    for name, count, time in zip(("first_rate", "second_rate"), events, exposure, strict=True):
        result["estimates"][name] = found = _rate(count, time, options, budget)
        if found["upper"] is None and not_enumerated("unavailable") not in result["notes"]:
            result["notes"].append(not_enumerated("unavailable"))
    return result


def _rate(events: int, exposure: float, options: Options, budget: Budget) -> Estimate:
    level, interval, ordering = plan(options)
    tilts = attempt(lambda part: urn_tilts(poisson_urn(events), level, interval, ordering, part), 1, budget)
    if tilts is None and insists(options):
        raise budget.refusal()
    parameter = Parameter("rate", math.nan, lambda tilt: exp(tilt) / exposure, estimator="Poisson rate")
    found = exact_estimate(tilts, parameter, level, interval)
    found["value"] = events / exposure
    return found
