"""Calls and log records over a pair of sockets."""

import asyncio
import json
import logging
import socket

import pytest

from driftline.cluster.local.channel import Caller, LogSender, answer_calls, pass_on_logs, streams
from driftline.outputs.logs import JsonFormatter


async def test_calls_overtake_each_other_and_all_end_with_the_engine():
    async def answer(request):
        if request == b"slow":
            await asyncio.Event().wait()
        return request.decode().upper().encode()

    ours, theirs = socket.socketpair()
    caller = Caller(*await streams(ours))
    tasks = [asyncio.create_task(x) for x in (caller.listen(), answer_calls(theirs, answer))]
    slow = asyncio.create_task(caller.call(b"slow"))
    assert await caller.call(b"a" * 3_000_000) == b"A" * 3_000_000
    with pytest.raises(RuntimeError, match="UnicodeDecodeError"):
        await caller.call(b"\xff")
    theirs.shutdown(socket.SHUT_RDWR)
    await asyncio.gather(*tasks)
    for call in (slow, caller.call(b"late")):
        with pytest.raises(ConnectionError):
            await call


def test_an_engines_log_keeps_its_fields_and_counts_what_a_full_socket_drops(caplog):
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    ours.setblocking(False)
    engine = logging.Logger("driftline.engine")
    engine.addHandler(LogSender(theirs))
    with ours, theirs:
        try:
            raise ValueError("rtsp://admin:hunter2@camera/live")
        except ValueError:
            engine.exception("%s is at 100%%", "gate", extra={"camera": "gate"})
        for _ in range(1000):
            engine.warning("long " * 2000)
        pass_on_logs(ours, "2")
        passed = len(caplog.records) - 1
        engine.warning("The last")
        pass_on_logs(ours, "2")
    first = json.loads(JsonFormatter(str).format(caplog.records[0]))
    assert (first["message"], first["camera"], first["engine"]) == ("gate is at 100%", "gate", "2")
    assert "ValueError" in first["exception"] and "hunter2" not in first["exception"]
    assert caplog.messages[-2:] == [
        f"{1000 - passed} lines of an engine's log were dropped.",
        "The last",
    ]
