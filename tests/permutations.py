"""Brute force for tests on observations: every table of the margins, with scores in fractions."""

import math
from collections import Counter
from fractions import Fraction
from statistics import NormalDist

from tests.calls import close, notes
from tests.oracle import convolved, typed


def splits(size, room):
    if len(room) == 1:
        yield from [(size,)] * (size <= room[0])
        return
    for count in range(min(size, room[0]) + 1):
        yield from ((count, *rest) for rest in splits(size - count, room[1:]))


def tables(rows, columns):
    """Each table, as a tuple of rows, with the number of ways to arrange the subjects that give it."""
    if not rows:
        yield (), math.prod(map(math.factorial, columns))
        return
    for row in splits(rows[0], columns):
        left = [total - count for total, count in zip(columns, row, strict=True)]
        ways = math.prod(map(math.comb, columns, row))
        yield from (((row, *rest), ways * more) for rest, more in tables(rows[1:], left))


def distribution(table, statistic):
    """The counts of the statistic's values over the tables with these margins, and its own value."""
    counts = Counter()
    for other, ways in tables([sum(row) for row in table], [sum(column) for column in zip(*table, strict=True)]):
        counts[statistic(other)] += ways
    return counts, statistic(table)


def tabulated(groups):
    """The distinct values, and each group's counts of them."""
    values = sorted({value for group in groups for value in group})
    return values, [[group.count(value) for value in values] for group in groups]


def rank_score(kind, rank, n):
    if kind == "normal":
        lower = min(rank, n + 1 - rank)
        return Fraction(NormalDist().inv_cdf(lower / (n + 1))) * (1 if rank == lower else -1)
    return {
        "wilcoxon": Fraction(rank),
        "van-elteren": Fraction(rank, n + 1),
        "median": Fraction(2 * rank > n + 1),
        "savage": sum(Fraction(1, n - k) for k in range(rank)),
    }[kind]


def column_scores(kind, values, table):
    if kind == "raw":
        return [typed(value) for value in values]
    scores, before, n = [], 0, sum(map(sum, table))
    for size in map(sum, zip(*table, strict=True)):
        scores.append(sum(rank_score(kind, before + k + 1, n) for k in range(size)) / size)
        before += size
    return scores


def dot(scores, row):
    return sum(score * count for score, count in zip(scores, row, strict=True) if count)


def rank_sum(strata, kind):
    parts = []
    for groups in strata:
        values, table = tabulated(groups)
        if values:
            scores = column_scores(kind, values, table)
            parts.append(distribution(table, lambda rows, scores=scores: dot(scores, rows[0])))
    return convolved(counts for counts, _ in parts), sum(value for _, value in parts)


def signed_rank(differences, zeros):
    ranked = [abs(each) for each in differences if each or zeros == "pratt"]
    ranks = {size: sum(other < size for other in ranked) + Fraction(ranked.count(size) + 1, 2) for size in ranked}
    doubled = convolved({0: 1, int(2 * ranks[abs(each)]): 1} for each in differences if each)
    return {Fraction(value, 2): count for value, count in doubled.items()}, sum(
        ranks[each] for each in differences if each > 0
    )


def squares(table, scores):
    sizes = [sum(column) for column in zip(*table, strict=True)]
    n = sum(sizes)
    mean = Fraction(dot(scores, sizes), n)
    variance = dot([(score - mean) ** 2 for score in scores], sizes) / max(n - 1, 1) or 1
    return distribution(
        table,
        lambda rows: sum((dot(scores, row) - sum(row) * mean) ** 2 / sum(row) for row in rows if any(row)) / variance,
    )


def jonckheere(rows):
    return sum(
        count * (sum(earlier[:column]) + Fraction(earlier[column], 2))
        for place, row in enumerate(rows)
        for earlier in rows[:place]
        for column, count in enumerate(row)
        if count
    )


def log_rank_scores(times, events, ties):
    """One for each subject."""
    scores, hazard = {}, Fraction(0)
    for time in sorted(set(times)):
        at_risk = sum(other >= time for other in times)
        failing = sum(event for other, event in zip(times, events, strict=True) if other == time)
        steps = [hazard + sum(Fraction(1, at_risk - k) for k in range(each + 1)) for each in range(failing)]
        if failing:
            hazard = hazard + Fraction(failing, at_risk) if ties == "pooled" else steps[-1]
            scores[time, 1] = 1 - (hazard if ties == "pooled" else sum(steps) / failing)
        scores[time, 0] = -hazard
    return [scores[subject] for subject in zip(times, events, strict=True)]


def upper_tail(counts, observed):
    total = sum(counts.values())
    return Fraction(sum(count for value, count in counts.items() if value >= observed), total), Fraction(
        counts[observed], total
    )


def check_omnibus(result, counts, observed):
    p_value, tied = upper_tail(counts, observed)
    exact = result["exact"]
    assert (exact["method"], exact["p_value"], exact["point_probability"]) == (
        "enumeration",
        close(float(p_value)),
        close(float(tied)),
    )
    assert exact["mid_p_value"] == close(1 if "degenerate" in notes(result) else float(p_value - tied / 2))
    assert tied == 1 or "degenerate" not in notes(result)
    assert abs(result["statistic"]["value"] - observed) <= 1e-12 * (1 + observed)
