"""An estimate of how far a request has come. It reads the clock, and so never has a say in an answer."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class _Stretch(NamedTuple):
    """The part of the whole that the present work fills, and when that began and should end, in seconds of work."""

    low: float
    high: float
    began: float
    due: float


class Progress:
    """Work with no forecast is taken to need the whole limit. `share` may be read from another thread."""

    def __init__(self, limit: float) -> None:
        self._limit, self._shown = limit / 1e9, 0.0
        self._begin(0.0, 1.0)

    def _begin(self, low: float, high: float) -> None:
        now = time.process_time()
        self._stretch = _Stretch(low, high, now, now + self._limit)

    def expect(self, steps: float) -> None:
        self._stretch = self._stretch._replace(due=time.process_time() + steps / 1e9)

    def each(self, parts: Sequence[T]) -> Iterator[T]:
        low, high, *_ = self._stretch
        for place, part in enumerate(parts):
            self._begin(*(low + (high - low) * end / len(parts) for end in (place, place + 1)))
            yield part

    @property
    def share(self) -> float:
        """Never falls. A forecast that has run out leaves it short of the stretch's end."""
        (low, high, began, due), now = self._stretch, time.process_time()
        # The early steps of an enumeration are over in moments, and say nothing of the later ones.
        own = (now - began) / max(due - began, 1.1 * (now - began), 1.0)
        self._shown = max(self._shown, low + (high - low) * own)
        return self._shown
