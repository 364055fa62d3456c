"""A binary outcome over groups that have scores, such as doses."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from compute.asymptotic import z_test
from compute.budget import Budget
from compute.families.scores import ScoreFamily, Stratum
from compute.families.urn import UrnFamily
from compute.inference.analysis import Family, analyse, odds_ratio
from compute.logs import exp
from compute.options import Options, as_typed
from compute.results import Result, Statistic
from compute.tables import Table


class _Sums:
    """T and its urn moments, exactly, for whole-number scores; and the strata in which T can vary."""

    def __init__(self, tables: Sequence[Table], scores: Sequence[int]) -> None:
        self.n = self.value = self.rise = 0
        self.strata: list[Stratum] = []
        excess: Counter[int] = Counter()
        spread: Counter[int] = Counter()
        for table in tables:
            sizes: dict[int, int] = {}
            drawn = value = 0
            for score, (events, others) in zip(scores, table, strict=True):
                if events + others:
                    sizes[score] = sizes.get(score, 0) + events + others
                    drawn, value = drawn + events, value + score * events
            n = sum(sizes.values())
            self.n, self.value = self.n + n, self.value + value
            if len(sizes) > 1 and 0 < drawn < n:
                ordered, counts = zip(*sorted(sizes.items()), strict=True)
                self.strata.append(Stratum(tuple(score - ordered[0] for score in ordered), counts, drawn))
                self.rise += value - drawn * ordered[0]
                total = sum(score * size for score, size in sizes.items())
                excess[n] += drawn * total - n * value
                spread[n] += (
                    drawn * (n - drawn) * (n * sum(score**2 * size for score, size in sizes.items()) - total**2)
                )
        self.offset = sum((Fraction(total, n) for n, total in excess.items()), Fraction(0))
        self._spread = spread

    def variance_in(self, unit: int) -> float:
        return math.fsum(total / (n * n * (n - 1) * unit**2) for n, total in self._spread.items())


def trend(tables: Sequence[Table], scores: Sequence[float] | None, options: Options, budget: Budget) -> Result:
    """Tests that the odds of the event do not move with the score, given the group sizes and each stratum's events."""
    scores = scores or [float(row + 1) for row in range(len(tables[0]))]
    budget.charge(50_000 + len(tables) * (30_000 + 4_000 * len(scores)))
    typed = [as_typed(score) for score in scores]
    scale = math.lcm(*(score.denominator for score in typed))
    sums = _Sums(tables, [int(score * scale) for score in typed])
    step = math.gcd(*(score for stratum in sums.strata for score in stratum.scores)) or 1
    family: Family = UrnFamily((0, 0))
    if sums.strata:
        strata = [stratum._replace(scores=tuple(score // step for score in stratum.scores)) for stratum in sums.strata]
        family = ScoreFamily(strata, sums.rise // step, sums.offset / step, sums.variance_in(step))
    statistic: Statistic = {
        "name": "sum of the events' scores",
        "value": sums.value / scale,
        "mean": float((sums.value + sums.offset) / scale),
        "variance": sums.variance_in(scale),
    }
    unit = step / scale
    result = analyse(
        family,
        sums.n,
        statistic,
        odds_ratio(1.0, lambda tilt: exp(tilt / unit)),
        options,
        budget,
        value_of=lambda steps: (float(sums.value) + float(step) * steps) / float(scale),
        insist=True,
    )
    if sum(any(map(any, table)) for table in tables) <= 1:
        variance = family.null_variance * (1 - 1 / max(sums.n, 1))
        result["other_asymptotic"]["cochran_armitage"] = z_test(
            "cochran_armitage", -family.null_offset, variance, options.alternative
        )
    result["scores"] = list(scores)
    return result
