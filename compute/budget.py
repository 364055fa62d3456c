"""The limit on one request's work. It counts steps and bytes, never the clock, so an answer never depends on load.

A step is about a nanosecond of one current core.
"""

from dataclasses import dataclass

import numpy as np

from compute.jit import Floats, kernel

_STEPS_LEFT, _BYTES_ALLOWED, _PEAK_BYTES, _OVERDRAWN = range(4)


class TooMuchWorkError(Exception):
    """The work does not fit the request's limit."""


class TrialOverError(Exception):
    """The work does not fit a trial budget, which says nothing about whether it fits the real one."""


@dataclass(slots=True)
class Budget:
    """What one request may spend and has spent, and how it used the cache."""

    steps: float
    memory: float
    trial: bool = False
    spent: float = 0
    hits: int = 0
    misses: int = 0

    @property
    def left(self) -> float:
        return self.steps - self.spent

    def charge(self, steps: float, memory: float = 0) -> None:
        """Pays for work before it is done. `memory` is what that work holds at once, in bytes."""
        if self.spent + steps > self.steps or memory > self.memory:
            raise self.refusal()
        self.spent += steps

    def hold(self, memory: float) -> None:
        """Sets aside bytes that stay in use until the request ends."""
        self.charge(0, memory)
        self.memory -= memory

    def refusal(self) -> Exception:
        return TrialOverError() if self.trial else TooMuchWorkError()

    def alone(self) -> "Budget":
        """A budget for one part of a request, as if that part stood alone. Pay for it with `absorb`."""
        return Budget(self.left if self.trial else self.steps, self.memory, self.trial)

    def absorb(self, part: "Budget") -> None:
        self.hits += part.hits
        self.misses += part.misses
        self.charge(part.spent)


class Meter:
    """Lends a share of a budget to kernels, which pay with `afford` and return early when it says no."""

    def __init__(self, budget: Budget, share: float = 1) -> None:
        self._budget = budget
        self._lent = budget.left * share // 1
        self.dials = np.array([self._lent, budget.memory, 0.0, 0.0])

    def covers(self, steps: float, memory: float) -> bool:
        return steps <= self._lent and memory <= self._budget.memory

    def settle(self) -> tuple[float, float]:
        """Charges the budget, and gives the steps and peak bytes used. Raises if a kernel was turned down."""
        left, _, peak, overdrawn = self.dials.tolist()
        self._budget.charge(self._lent - left)
        if overdrawn:
            raise self._budget.refusal()
        return self._lent - left, peak


@kernel
def overdrawn(dials: Floats) -> bool:
    return bool(dials[_OVERDRAWN])


@kernel
def afford(dials: Floats, steps: float, memory: float) -> bool:
    # Whole steps add up without rounding, so a cache hit can be charged exactly what its miss was.
    steps = np.ceil(steps)
    if steps > dials[_STEPS_LEFT] or memory > dials[_BYTES_ALLOWED] or overdrawn(dials):
        dials[_OVERDRAWN] = 1
        return False
    dials[_STEPS_LEFT] -= steps
    dials[_PEAK_BYTES] = max(dials[_PEAK_BYTES], memory)
    return True
