"""Tells systemd that the server is ready and still alive, by the sd_notify protocol."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_PINGS_IN_A_PERIOD = 4


async def report_to_systemd(is_healthy: Callable[[], bool]) -> NoReturn:
    """Run until cancelled. Outside systemd this only waits.

    The pings come from the event loop, so they stop if it hangs, and systemd then restarts it.
    """
    period_s = _watchdog_s()
    _notify("READY=1")
    try:
        while True:
            if period_s and is_healthy():
                _notify("WATCHDOG=1")
            await asyncio.sleep(period_s / _PINGS_IN_A_PERIOD if period_s else 3600)
    finally:
        _notify("STOPPING=1")


def _watchdog_s() -> float | None:
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    pid = str(os.getpid())
    is_ours = os.environ.get("WATCHDOG_PID", pid) == pid
    return int(microseconds) / 1e6 if is_ours and microseconds.isdecimal() else None


def _notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            # A leading @ stands for Linux's abstract namespace.
            channel.sendto(message.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
