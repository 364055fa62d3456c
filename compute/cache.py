"""This process's cache of enumerations: least recently used, bounded in bytes, keyed on canonical margins.

Each process computes on one thread, so there is no lock.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, cast

from cachetools import LRUCache

from compute.budget import Budget

T = TypeVar("T")

# What an entry holds besides its arrays: the key, array headers and the cache's own tables. Measured.
_ENTRY_BYTES = 900


class _Entry(NamedTuple):
    value: Any
    size: int


_entries: LRUCache[Hashable, _Entry]


def resize(size: int) -> None:
    """Empties the cache and sets its bound, in bytes."""
    global _entries
    _entries = LRUCache(size, getsizeof=lambda entry: entry.size)


def fetch(key: Hashable, budget: Budget) -> Any:
    """The stored value or None. The caller charges for a hit what the miss cost, so that both end alike."""
    try:
        value = _entries[key].value
    except KeyError:
        budget.misses += 1
        return None
    budget.hits += 1
    return value


def store(key: Hashable, value: object, size: int) -> None:
    if size + _ENTRY_BYTES <= _entries.maxsize:
        _entries[key] = _Entry(value, size + _ENTRY_BYTES)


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
    return int(_entries.currsize)


resize(16 << 20)
