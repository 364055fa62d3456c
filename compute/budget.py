"""The limit on one request's work. It counts steps and bytes, never the clock, so an answer never depends on load.

A step is about a nanosecond of one current core.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from compute.jit import Floats, kernel, load_afresh
from compute.progress import Progress

T = TypeVar("T")
_STEPS_LEFT, _BYTES_ALLOWED, _PEAK_BYTES, _OVERDRAWN = range(4)


class TooMuchWorkError(Exception):
    """The work does not fit the request's limit."""


class InterruptionError(Exception):
    """The work was broken off, which says nothing about whether it fits the limit."""


class TrialOverError(InterruptionError):
    """The work does not fit a trial budget."""


@dataclass(slots=True)
class Brake:
    """Lets another thread stop a request, in Python or in a kernel, the next time that it pays for work."""

    pulled: bool = False
    dials: Floats | None = None

    def pull(self) -> None:
        self.pulled = True
        if (dials := self.dials) is not None:
            dials[_OVERDRAWN] = 1


@dataclass(slots=True)
class Budget:
    """What one request may spend and has spent, and how it used the cache."""

    steps: float
    memory: float
    trial: bool = False
    brake: Brake = field(default_factory=Brake)
    progress: Progress | None = None
    spent: float = 0
    hits: int = 0
    misses: int = 0

    @property
    def left(self) -> float:
        return self.steps - self.spent

    def charge(self, steps: float, memory: float = 0) -> None:
        """Pays for work before it is done. `memory` is what that work holds at once, in bytes."""
        # Whole steps add up without rounding, so a cache hit can be charged exactly what its miss was.
        steps = -(-steps // 1)
        if self.spent + steps > self.steps or memory > self.memory or self.brake.pulled:
            raise self.refusal()
        self.spent += steps

    def hold(self, memory: float) -> None:
        """Sets aside bytes that stay in use until the request ends."""
        self.charge(0, memory)
        self.memory -= memory

    def expect(self, steps: float) -> None:
        """Forecasts the rest of the present work, and refuses it if it would not fit."""
        if steps > self.left:
            raise self.refusal()
        if self.progress:
            self.progress.expect(steps)

    def each(self, parts: Sequence[T]) -> Iterable[T]:
        """The parts, as equal shares of the progress."""
        return self.progress.each(parts) if self.progress else parts

    def refusal(self) -> Exception:
        return InterruptionError() if self.brake.pulled else TrialOverError() if self.trial else TooMuchWorkError()

    @contextlib.contextmanager
    def part(self, steps: float) -> Iterator["Budget"]:
        """A budget of its own for one part of a request, which this one pays for when the part ends, well or not."""
        part = Budget(
            (min(steps, self.left) if self.trial else steps) // 1, self.memory, self.trial, self.brake, self.progress
        )
        try:
            yield part
        finally:
            self.hits += part.hits
            self.misses += part.misses
            self.spent += part.spent
        self.charge(0)


class Meter:
    """Lends a share of a budget to kernels, which pay with `afford` and return early when it says no.

    On leaving, the budget is charged, and raises if a kernel was turned down.
    """

    def __init__(self, budget: Budget, share: float = 1) -> None:
        self._budget = budget
        self._lent = budget.left * share // 1
        self._dials = np.array([self._lent, budget.memory, 0.0, 0.0])
        self.steps = self.memory = 0.0

    def covers(self, steps: float, memory: float) -> bool:
        return steps <= self._lent and memory <= self._budget.memory

    def __enter__(self) -> Floats:
        self._budget.brake.dials = self._dials
        self._budget.charge(0)
        return self._dials

    def __exit__(self, *_: object) -> None:
        left, _allowed, self.memory, overdrawn = self._dials.tolist()
        self.steps = self._lent - left
        self._budget.charge(self.steps)
        if overdrawn:
            raise self._budget.refusal()


@kernel
def overdrawn(dials: Floats) -> bool:
    return bool(load_afresh(dials, _OVERDRAWN))


@kernel
def steps_left(dials: Floats) -> float:
    return float(dials[_STEPS_LEFT])


@kernel
def afford(dials: Floats, steps: float, memory: float) -> bool:
    steps = np.ceil(steps)
    if steps > dials[_STEPS_LEFT] or memory > dials[_BYTES_ALLOWED] or overdrawn(dials):
        dials[_OVERDRAWN] = 1
        return False
    dials[_STEPS_LEFT] -= steps
    dials[_PEAK_BYTES] = max(dials[_PEAK_BYTES], memory)
    return True
