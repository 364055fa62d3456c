"""This process's cache of enumerations: least recently used, bounded in bytes, keyed on canonical margins.

Each process computes on one thread, so there is no lock.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from compute.budget import Budget

T = TypeVar("T")

# What an entry holds besides its arrays: the key, array headers and the cache's own table. Measured.
_ENTRY_BYTES = 900

# Each value with its size, the most recently used last.
_entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_bound, _stored = 16 << 20, 0


def resize(size: int) -> None:
    """Empties the cache and sets its bound, in bytes."""
    global _bound, _stored
    _entries.clear()
    _bound, _stored = size, 0


def fetch(key: Hashable, budget: Budget) -> Any:
    """The stored value or None. The caller charges for a hit what the miss cost, so that both end alike."""
    if not (entry := _entries.get(key)):
        budget.misses += 1
        return None
    _entries.move_to_end(key)
    budget.hits += 1
    return entry[0]


def store(key: Hashable, value: object, size: int) -> None:
    global _stored
    if (size := size + _ENTRY_BYTES) <= _bound:
        _stored += size - _entries.pop(key, (None, 0))[1]
        _entries[key] = value, size
        while _stored > _bound:
            _stored -= _entries.popitem(last=False)[1][1]


def remember(key: Hashable, size: int, work: Callable[[Budget], T], budget: Budget) -> T:
    """The work's result, for work whose course depends on what the budget has left. The result must not be changed.

    `size` is in bytes, besides the result's own `nbytes` if it has that.
    """
    key = (key, budget.left, budget.memory, budget.trial)
    if found := fetch(key, budget):
        budget.charge(found[1])
        return cast(T, found[0])
    with budget.part(budget.left) as part:
        result = work(part)
    store(key, (result, part.spent), size + getattr(result, "nbytes", 0))
    return result


def stored_bytes() -> int:
    return _stored
