"""A child of the pool: answers calls from its standard input until that closes.

None in place of a call stops the last.
"""

import contextlib
import gc
import os
import pickle
import queue
import struct
import sys
import threading
from typing import Any

from compute.budget import Brake, Budget, InterruptionError
from service.execution import Call, Reply, execute, full_budget, warm_up
from service.files.formats import import_readers
from service.settings import Settings

HEADER = struct.Struct("<QQ")


def frame(message: Call | Reply | None) -> tuple[bytes, bytes]:
    """A header with the message's other fields, and then its body, which may be too large to copy."""
    fields, body = pickle.dumps(message and message._replace(body=b"")), message.body if message else b""
    return HEADER.pack(len(fields), len(body)) + fields, body


def unframe(fields: bytes, body: bytes) -> Any:
    message = pickle.loads(fields)
    return message and message._replace(body=body)


def _listen(calls: queue.SimpleQueue[tuple[Call, Budget]], settings: Settings) -> None:
    """Runs beside the work, which it can stop, since kernels release the GIL."""
    brake = Brake()
    try:
        while header := sys.stdin.buffer.read(HEADER.size):
            if call := unframe(*map(sys.stdin.buffer.read, HEADER.unpack(header))):
                budget = full_budget(settings)
                brake = budget.brake
                calls.put((call, budget))
                del call
            else:
                brake.pull()
    finally:
        os._exit(0)


def main() -> None:
    # Whatever a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if hasattr(os, "nice"):
        os.nice(10)
    settings = Settings()
    calls: queue.SimpleQueue[tuple[Call, Budget]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, settings), daemon=True).start()
    warm_up(settings)
    import_readers()
    # The collector would scan a large request again and again as it is built, so it runs between requests.
    gc.disable()
    gc.freeze()
    reply = None
    with contextlib.suppress(BrokenPipeError):
        while True:
            replies.writelines(frame(reply))
            replies.flush()
            reply = None
            gc.collect()
            with contextlib.suppress(InterruptionError):
                reply = execute(*calls.get())
    os._exit(0)


if __name__ == "__main__":
    main()
