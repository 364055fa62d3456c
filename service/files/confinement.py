"""Reads an upload in a forked process, with limits on its memory and time.

The readers of workbooks and transport files are native code, which no budget can stop. One stray cell far down a sheet
makes them ask for gigabytes. With the process go the file's rows too.
"""

import contextlib
import os
import pickle
import select
import signal
import warnings
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from compute.budget import Budget
from schemas.problems import ProblemError, from_validation
from service.logs import internal_error

# A last resort. The limits on bytes and rows are reached long before.
_SECONDS = 60
_TOO_MUCH = "The upload takes more memory to read than one request is allowed, or is damaged. CSV takes the least."


def confined(work: Callable[[], bytes], budget: Budget) -> bytes:
    reader, writer = os.pipe()
    # The process's other thread only waits for input, and holds no lock that the work needs.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process = os.fork()
    if not process:
        try:
            _limit(int(budget.memory))
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(_outcome(work), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with os.fdopen(reader, "rb") as pipe:
            while not select.select([pipe], [], [], 0.05)[0]:
                budget.charge(0)
            outcome: bytes | ProblemError = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        outcome = ProblemError("too-large", _TOO_MUCH)
    finally:
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
    if isinstance(outcome, ProblemError):
        raise outcome
    return outcome


def _limit(memory: int) -> None:
    import resource

    # A core dump would hold the file's data.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + memory, held + memory))


def _outcome(work: Callable[[], bytes]) -> bytes | ProblemError:
    # So could a native reader's last words.
    errors = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    try:
        return work()
    except ProblemError as error:
        return error
    except ValidationError as error:
        return from_validation(error)
    except MemoryError:
        return ProblemError("too-large", _TOO_MUCH)
    except Exception as error:
        os.dup2(errors, 2)
        return internal_error(error)
