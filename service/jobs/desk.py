"""The store, as an event loop uses it."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from redis import RedisError

from schemas.problems import ProblemError
from service.jobs.storage import FAILURES
from service.jobs.store import Store
from service.logs import logger
from service.settings import Settings

Arguments = ParamSpec("Arguments")
T = TypeVar("T")
_THREADS, _MAX_WAITING = 4, 200


class Desk:
    def __init__(self, settings: Settings) -> None:
        self.store, self._threads = Store(settings), ThreadPoolExecutor(_THREADS)
        self._waiting, self._failing = 0, False
        # Set when this process queues a job, so that its own consumers need not wait for their next look.
        self.submitted = asyncio.Event()

    async def run(self, method: Callable[Arguments, T], *arguments: Arguments.args, **named: Arguments.kwargs) -> T:
        """Calls a method of the store in a thread. If the store cannot be used, the problem is `busy`."""
        if self._waiting >= _MAX_WAITING:
            raise ProblemError("busy", "The store of jobs is slow to answer. Try again shortly.")
        self._waiting += 1
        try:
            work = functools.partial(method, *arguments, **named)
            result = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except FAILURES as error:
            if not self._failing:
                # A Redis error may quote the command, and so a job's input.
                cause = f"{type(error).__name__}{'' if isinstance(error, RedisError) else f': {error}'}"
                logger.error("Jobs are unavailable, as their store cannot be used (%s).", cause)
            self._failing = True
            raise ProblemError("busy", "The store of jobs cannot be used now. Direct requests still work.") from None
        finally:
            self._waiting -= 1
        if self._failing:
            logger.info("Jobs are available again.")
        self._failing = False
        return result
