"""A store whose every call runs in the process that opened the data folder.

An engine that uses one has no connection to the database and no transaction of its own. So it
holds no lock that others could wait for, at whatever moment it freezes or is killed.
"""

import io
import pickle
import queue
import traceback
from collections.abc import Callable, Iterator, KeysView, Sequence, ValuesView
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from types import MappingProxyType
from typing import Any, Concatenate, ParamSpec, TypeVar

from driftline.domain.errors import OutageError, UserError
from driftline.storage.health import Health
from driftline.storage.store import Store

P = ParamSpec("P")
T = TypeVar("T")


class RemoteStore(Store):
    """It has the parts of a `Store` but for `database`. Each line carries one call at a time."""

    def __init__(
        self, data_dir: Path, database_url: str | None, lines: Sequence[Connection]
    ) -> None:
        self.data_dir = data_dir
        self.cache_dir = data_dir / "cache"
        self.database_url = database_url
        self.health = Health()
        self._told_drops = 0
        self._free: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        for line in lines:
            self._free.put(line)

    def __getattr__(self, part: str) -> Any:
        if part == "database" or part.startswith("_"):
            raise AttributeError(f"An engine's store has no {part}. Use `run`.")
        return _Part(self, part)

    def run(
        self, function: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        request = _packed((function, args, kwargs))
        line = self._free.get()
        try:
            line.send_bytes(request)
            result, error, self.health.outage = pickle.loads(line.recv_bytes())
        except (EOFError, OSError):
            raise OutageError("The server has ended.") from None
        finally:
            self._free.put(line)
        if error:
            raise error
        value: T = result
        return value

    def share_health(self, engine: str) -> None:
        """Call it every second or so, so that the site's health counts this engine's queue."""
        dropped = self.health.dropped_writes
        self.run(_note_queue, engine, self.health.waiting_writes, dropped - self._told_drops)
        self._told_drops = dropped

    def close(self) -> None:
        """The lines close with the process."""


def serve_store(store: Store, line: Connection) -> None:
    """The other end of one line. Blocks until that closes, and finishes the call in hand."""
    with line, suppress(EOFError, OSError):
        while True:
            line.send_bytes(_reply(store, line.recv_bytes()))


def _reply(store: Store, request: bytes) -> bytes:
    try:
        function, args, kwargs = pickle.loads(request)
        return _packed((function(store, *args, **kwargs), None, store.health.outage))
    except UserError as error:
        return _packed((None, error, store.health.outage))
    except Exception:
        return _packed((None, RuntimeError(traceback.format_exc()), store.health.outage))


class _Part:
    def __init__(self, store: RemoteStore, name: str) -> None:
        self._store = store
        self._name = name

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._store.run, _call_part, self._name, method)


def _call_part(store: Store, part: str, method: str, /, *args: object, **kwargs: object) -> object:
    return getattr(getattr(store, part), method)(*args, **kwargs)


def _note_queue(store: Store, engine: str, waiting: int, dropped: int) -> None:
    store.health.note_queue(engine, waiting, dropped)


class _Pickler(pickle.Pickler):
    """The store's methods take views and iterators too. They cross as what they hold."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, memoryview):
            return bytes, (value.tobytes(),)
        if isinstance(value, MappingProxyType):
            return dict, (dict(value),)
        if isinstance(value, Iterator | KeysView | ValuesView):
            return list, (list(value),)
        return NotImplemented


def _packed(message: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
    return buffer.getvalue()
