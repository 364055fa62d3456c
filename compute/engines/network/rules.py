"""What one pass over the network is asked, and its arithmetic on probabilities or their logs."""

import math
from typing import NamedTuple

import numpy as np

from compute.jit import Floats, Ints, kernel


class Rules(NamedTuple):
    totals: Ints  # The row totals, ascending.
    threshold: float  # T.
    tolerance: float  # A table whose S is within this of T is tied with the observed one.
    slack: float  # Partial sums within this of each other are one value.
    grid: float  # 0 for no rounding.
    logs: bool
    # Adjacent rows of one kind can be swapped: their costs differ by slope × count and a constant.
    kinds: Ints
    slopes: Floats


@kernel
def zero(logs: bool) -> float:
    return -math.inf if logs else 0.0


@kernel
def from_plain(number: float, logs: bool) -> float:
    return math.log(number) if logs else number


@kernel
def times(first: float, second: float, logs: bool) -> float:
    return first + second if logs else first * second


@kernel
def over(first: float, second: float, logs: bool) -> float:
    return first - second if logs else first / second


@kernel
def plus(first: float, second: float, logs: bool) -> float:
    if not logs:
        return first + second
    low, high = min(first, second), max(first, second)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@kernel
def minus(first: float, second: float, logs: bool) -> float:
    if first <= second:
        return zero(logs)
    return first + math.log(-math.expm1(second - first)) if logs else first - second


@kernel
def on_grid(cost: float, rules: Rules) -> float:
    return float(np.rint(cost / rules.grid) * rules.grid) if rules.grid else cost
