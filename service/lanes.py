"""Where a call runs: on the event loop if it is small, since any hop costs more than a 2×2 test, or in the pool."""

import asyncio
import gc
import logging
import time
from collections.abc import Awaitable, Callable

from compute.budget import Budget, TrialOverError
from compute.jit import CACHE_FOLDER
from service.execution import Call, Reply, execute, warm_up
from service.pool import Pool
from service.settings import Settings

logger = logging.getLogger("urnstat")

_SMALL_BODY = 8 << 10
# Two milliseconds or so. Both are under any limit that the settings allow.
_TRIAL_STEPS, _TRIAL_MEMORY = 3_000_000, 16 << 20


def _trial_budget() -> Budget:
    return Budget(_TRIAL_STEPS, _TRIAL_MEMORY, trial=True)


class Lanes:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._pool = settings, Pool(settings)
        self.ready = asyncio.Event()

    async def start(self) -> None:
        began = time.monotonic()
        logger.info("Loading kernels from %s. The first start compiles them, which takes about a minute.", CACHE_FOLDER)
        # One child does any compiling, which leaves this process free to answer probes.
        await self._pool.add_child()
        others = (self._pool.add_child() for _ in range(self._settings.children - 1))
        await asyncio.gather(asyncio.to_thread(warm_up, self._settings, _trial_budget), *others)
        gc.freeze()
        self.ready.set()
        logger.info("Ready after %.1f s.", time.monotonic() - began)

    async def close(self) -> None:
        await self._pool.close()

    async def run(self, call: Call, departure: Callable[[], Awaitable[object]]) -> Reply | None:
        """The reply, or None if `departure` comes first, which stops the work."""
        if not self.ready.is_set():
            await self.ready.wait()
        if len(call.body) <= _SMALL_BODY:
            try:
                reply = execute(call, _trial_budget())
            except TrialOverError:
                pass
            else:
                # Other waiting calls are computed before any is sent, while the processor's caches hold this code.
                await asyncio.sleep(0)
                return reply
        work, gone = asyncio.create_task(self._pool.run(call)), asyncio.ensure_future(departure())
        try:
            await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
            return work.result() if work.done() else None
        finally:
            work.cancel()
            gone.cancel()
