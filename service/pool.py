"""A bounded pool of warm child processes, behind a bounded queue."""

import asyncio
import contextlib
import logging
import sys
from asyncio.subprocess import PIPE, Process
from dataclasses import dataclass, field
from typing import Any

from schemas.problems import ProblemError
from service.child import HEADER, frame, unframe
from service.execution import Call, Reply, refusal
from service.settings import Settings

logger = logging.getLogger("urnstat")

_MAX_WAITING_BYTES = 256 << 20


async def _receive(child: Process) -> Any:
    assert child.stdout
    sizes = HEADER.unpack(await child.stdout.readexactly(HEADER.size))
    return unframe(*[await child.stdout.readexactly(size) for size in sizes])


def _send(child: Process, call: Call | None) -> None:
    assert child.stdin
    # A child that has died is noticed when its reply is read.
    with contextlib.suppress(OSError, RuntimeError):
        for part in frame(call):
            child.stdin.write(part)


def _kill(child: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        child.kill()


@dataclass
class _Shared:
    """One computation, and how many clients wait for it."""

    clients: int = 0
    child: Process | None = None
    task: asyncio.Task[Reply] = field(init=False)


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._capacity = settings.children + settings.queue_size
        # The child that worked last has the warmest cache.
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()
        self._keepers: list[asyncio.Task[None]] = []
        self._calls: dict[Call, _Shared] = {}
        self._tasks: set[asyncio.Task[Reply]] = set()

    async def add_child(self) -> None:
        """Returns when the child is warm. From then on it is replaced whenever it dies."""
        started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._keepers.append(asyncio.create_task(self._keep(started)))
        await started

    async def close(self) -> None:
        tasks = [*self._keepers, *self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def run(self, call: Call) -> Reply:
        """Equal calls that overlap in time are computed once. The work stops when the last of them is cancelled."""
        if call not in self._calls:
            held = sum(len(other.body) for other in self._calls)
            if len(self._calls) >= self._capacity or held > _MAX_WAITING_BYTES:
                return refusal(ProblemError("busy", "Too many large requests are waiting. Try again shortly."))
            self._calls[call] = shared = _Shared()
            shared.task = asyncio.create_task(self._dispatch(call, shared))
            self._tasks.add(shared.task)
            shared.task.add_done_callback(self._tasks.discard)
        shared = self._calls[call]
        shared.clients += 1
        try:
            return await asyncio.shield(shared.task)
        finally:
            shared.clients -= 1
            if not shared.clients:
                del self._calls[call]
                if shared.child:
                    # The task goes on, to read the child's reply and return the child to the pool.
                    _send(shared.child, None)
                else:
                    shared.task.cancel()

    async def _dispatch(self, call: Call, shared: _Shared) -> Reply:
        while (child := await self._idle.get()).returncode is not None:
            pass
        shared.child = child
        _send(child, call)
        try:
            reply: Reply = await _receive(child)
        except (asyncio.IncompleteReadError, OSError):
            _kill(child)
            return refusal(ProblemError("busy", "The process that held this request stopped. Try again shortly."))
        finally:
            shared.child = None
        self._idle.put_nowait(child)
        return reply

    async def _keep(self, started: asyncio.Future[None]) -> None:
        while True:
            # -P keeps a folder named `service` in the working directory from being imported. With a session of its
            # own, the child does not get the terminal's Ctrl-C, and can finish its request.
            child = await asyncio.create_subprocess_exec(
                sys.executable,
                "-P",
                "-m",
                "service.child",
                stdin=PIPE,
                stdout=PIPE,
                limit=1 << 24,
                start_new_session=True,
            )
            try:
                await _receive(child)
                self._idle.put_nowait(child)
                if not started.done():
                    started.set_result(None)
                logger.warning("A child process ended with status %s. Starting another.", await child.wait())
            except asyncio.IncompleteReadError:
                if not started.done():
                    started.set_exception(RuntimeError("A child process could not start."))
                    return
                logger.error("A child process could not start. Trying again.")
                await asyncio.sleep(1)
            finally:
                _kill(child)
                await child.wait()
