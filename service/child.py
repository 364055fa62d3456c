"""A child of the pool: answers calls from its standard input until that closes."""

import gc
import os
import pickle
import struct
import sys

from service.execution import execute, full_budget, warm_up
from service.settings import Settings

HEADER = struct.Struct("<Q")


def frame(message: object) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return HEADER.pack(len(payload)) + payload


def main() -> None:
    # Whatever a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if hasattr(os, "nice"):
        os.nice(10)
    settings = Settings()
    warm_up(settings)
    # The collector would scan a large request again and again as it is built, so it runs between requests.
    gc.disable()
    gc.freeze()
    reply = None
    try:
        while True:
            replies.write(frame(reply))
            replies.flush()
            reply = None
            gc.collect()
            if not (header := sys.stdin.buffer.read(HEADER.size)):
                return
            reply = execute(pickle.loads(sys.stdin.buffer.read(*HEADER.unpack(header))), full_budget(settings))
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    main()
