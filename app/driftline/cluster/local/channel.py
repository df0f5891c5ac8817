"""Calls and log records between the head and one engine.

They cross pairs of sockets that have no address, so no other process can connect to them.
"""

import asyncio
import itertools
import logging
import pickle
import socket
import struct
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from driftline.concurrency.tasks import Tasks
from driftline.media.credentials import mask_secrets

log = logging.getLogger(__name__)

_HEADER = struct.Struct("!Q?Q")
"""The call's number, whether it failed, and the length of what follows."""
_BUFFER_BYTES = 1 << 20
"""Room for a picture, or for the log of a head that is held up for a while."""
_LONGEST_TEXT = 8000
"""In characters, so that a record with a traceback fits one datagram."""


class Caller:
    """The head's end. Any number of calls may be under way, and end in any order."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[tuple[bool, bytes]]] = {}

    async def call(self, request: bytes) -> bytes:
        """Raises `ConnectionError` once the other end has gone."""
        if self._writer.is_closing():
            raise ConnectionError
        number = next(self._numbers)
        reply: asyncio.Future[tuple[bool, bytes]] = asyncio.Future()
        self._waiting[number] = reply
        try:
            await _write(self._writer, number, request)
            has_failed, body = await reply
        finally:
            del self._waiting[number]
        if has_failed:
            raise (
                RuntimeError(f"An engine failed with {body.decode()}") if body else ConnectionError
            )
        return body

    async def listen(self) -> None:
        """Returns when the other end has gone."""
        try:
            async for number, has_failed, body in _messages(self._reader):
                if (reply := self._waiting.get(number)) and not reply.done():
                    reply.set_result((has_failed, body))
        finally:
            self._writer.transport.abort()
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_result((True, b""))


async def streams(end: socket.socket) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    return await asyncio.open_unix_connection(sock=end, limit=_BUFFER_BYTES)


async def answer_calls(end: socket.socket, answer: Callable[[bytes], Awaitable[bytes]]) -> None:
    """The engine's end. Returns when the head has gone."""
    reader, writer = await streams(end)
    tasks = Tasks()

    async def reply(number: int, request: bytes) -> None:
        try:
            body = await answer(request)
        except Exception as error:
            log.exception("A call to the engine failed")
            await _write(writer, number, type(error).__name__.encode(), has_failed=True)
        else:
            await _write(writer, number, body)

    async for number, _, request in _messages(reader):
        tasks.start(reply(number, request))


async def _write(
    writer: asyncio.StreamWriter, number: int, body: bytes, *, has_failed: bool = False
) -> None:
    with suppress(ConnectionError):  # Whoever reads learns of it too.
        writer.write(_HEADER.pack(number, has_failed, len(body)) + body)
        await writer.drain()


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[tuple[int, bool, bytes]]:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            number, has_failed, length = _HEADER.unpack(await reader.readexactly(_HEADER.size))
            yield number, has_failed, await reader.readexactly(length)


class LogSender(logging.Handler):
    """Sends each record at once, so that those before a crash are not lost. It never waits."""

    def __init__(self, end: socket.socket) -> None:
        super().__init__()
        self._end = end
        self._dropped = 0
        end.setblocking(False)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self._dropped:
                lost = "%d lines of an engine's log were dropped."
                self._send(
                    log.makeRecord(log.name, logging.WARNING, "", 0, lost, (self._dropped,), None)
                )
                self._dropped = 0
            self._send(record)
        except OSError:
            self._dropped += 1
        except Exception:
            self.handleError(record)

    def _send(self, record: logging.LogRecord) -> None:
        trace = record.exc_info and logging.Formatter().formatException(record.exc_info)
        fields = {
            name: value if isinstance(value, int | float | None) else str(value)
            for name, value in vars(record).items()
        }
        # An address that had been cut short could no longer be masked.
        fields["msg"] = mask_secrets(record.getMessage())[:_LONGEST_TEXT]
        fields["exc_text"] = mask_secrets(trace)[-_LONGEST_TEXT:] if trace else None
        self._end.send(pickle.dumps(fields | {"args": None, "exc_info": None}))


def pass_on_logs(end: socket.socket, engine: str) -> None:
    """Log the records that are waiting as the head's own. `end` must not block."""
    with suppress(OSError):
        while datagram := end.recv(16 * _LONGEST_TEXT):
            record = logging.makeLogRecord({**pickle.loads(datagram), "engine": engine})
            logging.getLogger(record.name).handle(record)
