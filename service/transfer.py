"""Bodies in and answers out, within a bound on the bytes that one worker holds."""

import asyncio
import contextlib
import io

from starlette.types import Message, Receive, Send

from schemas.problems import ProblemError
from service.execution import Reply, refusal

# A body this small is never turned away, and an answer is sent in pieces of this size.
_PIECE = 256 << 10
_STALL_SECONDS, _LINGER_SECONDS = 30, 2
_BUSY = "Too many large requests are under way. Try again shortly."


def _start(reply: Reply, *headers: tuple[bytes, bytes]) -> Message:
    length = (b"content-length", b"%d" % len(reply.body))
    return {"type": "http.response.start", "status": reply.status, "headers": [*reply.headers, length, *headers]}


async def refuse_unread(reply: Reply, receive: Receive, send: Send) -> None:
    """The body may be endless, so the connection closes. Many clients read nothing until they have sent it all."""
    await send(_start(reply, (b"connection", b"close")))
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})


class Hold:
    """The bytes that one worker holds."""

    def __init__(self, bound: int) -> None:
        self._bound, self._held = bound, 0

    def has_room(self, size: int) -> bool:
        return size <= _PIECE or self._held + size <= self._bound

    async def read(self, declared: int, limit: int, receive: Receive) -> bytes | None:
        """The body, which the caller must `release`, or None if the client has left."""
        self._check(declared, declared, limit)
        message = await receive()
        if not message.get("more_body") and len(first := message.get("body", b"")) <= _PIECE:
            self._held += len(first)
            return first if "body" in message else None
        body, whole = io.BytesIO(), None
        try:
            while message["type"] != "http.disconnect":
                self._held += body.write(message["body"])
                self._check(body.tell(), 0 if self._held <= self._bound else body.tell(), limit)
                if not message.get("more_body"):
                    return (whole := body.getvalue())
                async with asyncio.timeout(_STALL_SECONDS):
                    message = await receive()
            return None
        except TimeoutError:
            raise ProblemError("timeout", f"No more of the body came for {_STALL_SECONDS} s.") from None
        finally:
            if whole is None:
                self._held -= body.tell()

    def _check(self, size: int, unheld: int, limit: int) -> None:
        if size > limit:
            raise ProblemError("too-large", f"The body is over the limit of {limit >> 20} MiB.")
        if not self.has_room(unheld):
            raise ProblemError("busy", _BUSY)

    def release(self, body: bytes) -> None:
        self._held -= len(body)

    async def send(self, reply: Reply, send: Send) -> None:
        if not self.has_room(size := len(reply.body)):
            reply, size = refusal(ProblemError("busy", _BUSY)), 0
        await send(_start(reply))
        if size <= _PIECE:
            await send({"type": "http.response.body", "body": reply.body})
            return
        self._held += size
        try:
            with contextlib.suppress(TimeoutError):
                for start in range(0, size, _PIECE):
                    piece, more = reply.body[start : start + _PIECE], start + _PIECE < size
                    async with asyncio.timeout(_STALL_SECONDS):
                        await send({"type": "http.response.body", "body": piece, "more_body": more})
        finally:
            self._held -= size
