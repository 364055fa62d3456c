"""Holds a process to its share of the memory. Only Linux gives the means."""

import contextlib
import resource
from pathlib import Path

_RESIDENT, _DATA = 1, 5


def _size(process: int | str, kind: int) -> int:
    try:
        return int(Path(f"/proc/{process}/statm").read_bytes().split()[kind]) * resource.getpagesize()
    except OSError:
        return 0


def resident_bytes(process: int) -> int:
    return _size(process, _RESIDENT)


def limit_allocation(size: int) -> None:
    """An allocation fails once this process has asked for so many more bytes, whether or not it has used them."""
    if held := _size("self", _DATA):
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (held + size, held + size))
