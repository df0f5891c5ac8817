"""Runs a command's work until it ends or is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any


def run_until_stopped(work: Coroutine[Any, Any, None]) -> int | None:
    """Ctrl-C and SIGTERM cancel the work, which then saves what it has. Returns the signal."""
    received: list[int] = []

    async def supervise() -> None:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(work)

        def stop(number: int) -> None:
            # `make` and a terminal may each pass on one Ctrl-C, which must not cut saving short.
            if not received:
                received.append(number)
                task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop, number)
        try:
            await task
        except asyncio.CancelledError:
            if not received:
                raise

    asyncio.run(supervise())
    return received[0] if received else None
