"""The bound on the bodies and answers that one worker holds."""

import asyncio

import pytest

from schemas.problems import ProblemError
from service.execution import Reply
from service.transfer import Hold

MIB = 1 << 20


def read(hold, *sizes, declared=0, then=None):
    messages = [{"type": "http.request", "body": bytes(size), "more_body": True} for size in sizes]
    messages.append(then or {"type": "http.request", "body": b""})

    async def receive():
        return await asyncio.Future() if messages[0] == "stall" else messages.pop(0)

    return asyncio.run(hold.read(declared, 4 * MIB, receive))


def test_large_bodies_wait_for_room_and_small_ones_never_do():
    hold = Hold(5 * MIB)
    held = read(hold, 2 * MIB, 2 * MIB)
    for sizes, declared in (((), 2 * MIB), ((MIB, MIB), 0)):
        with pytest.raises(ProblemError, match="busy"):
            read(hold, *sizes, declared=declared)
    read(hold, MIB)
    assert len(read(hold, 100, 100)) == 200
    hold.release(held)
    assert len(read(hold, 3 * MIB)) == 3 * MIB


def test_a_body_that_fails_gives_its_room_back(monkeypatch):
    monkeypatch.setattr("service.transfer._STALL_SECONDS", 0.01)
    hold = Hold(5 * MIB)
    assert read(hold, 3 * MIB, then={"type": "http.disconnect"}) is None
    with pytest.raises(ProblemError, match="timeout"):
        read(hold, 3 * MIB, then="stall")
    with pytest.raises(ProblemError, match="too-large"):
        read(hold, 3 * MIB, 3 * MIB)
    assert hold.has_room(5 * MIB)


@pytest.mark.parametrize(("size", "status"), [(3 * MIB + 1, 200), (6 * MIB, 503)])
def test_an_answer_is_sent_whole_if_there_is_room(size, status):
    hold, sent = Hold(5 * MIB), []

    async def send(message):
        sent.append(message)

    asyncio.run(hold.send(Reply(200, [], bytes(size)), send))
    assert sent[0]["status"] == status
    assert sum(len(message["body"]) for message in sent[1:]) == int(dict(sent[0]["headers"])[b"content-length"])
    assert hold.has_room(5 * MIB)
