"""Regions of memory that clients on this machine have registered, to spare tensors the socket."""

import os
import re
import stat
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from driftline.api.v2.messages import Parameters, text, whole_number
from driftline.config.names import quoted
from driftline.domain.errors import NotFoundError
from driftline.domain.serving import RequestError

_FOLDER = Path("/dev/shm")
_KEY = re.compile(r"/?([^/\0\ud800-\udfff]{1,255})")
_MOST_REGIONS = 256


class MemoryRegion(Protocol):
    """It lasts for as long as a request holds it, even if it is unregistered meanwhile."""

    size: int
    status: dict[str, Any]

    def read(self, offset: int, size: int) -> bytes: ...

    def write(self, offset: int, data: bytes) -> None: ...


class SystemRegion:
    """Read and written as a file: were it mapped, a client that shrank it would kill the server."""

    def __init__(self, key: str, offset: int, size: int) -> None:
        self.size = size
        self._offset = offset
        self._key = key
        self.status: dict[str, Any] = {"key": key, "offset": offset, "byte_size": size}
        if not (found := _KEY.fullmatch(key)):
            raise RequestError(f"{quoted(key)} is no shared-memory key. Use one such as /input.")
        try:
            self._file = os.open(_FOLDER / found[1], os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            raise RequestError(
                f"Unable to open the shared memory {quoted(key)}: {error.strerror}. "
                "Create it first, on the server's machine."
            ) from None
        weakref.finalize(self, os.close, self._file)
        self._check(size)

    def read(self, offset: int, size: int) -> bytes:
        self._check(offset + size)
        return os.pread(self._file, size, self._offset + offset)

    def write(self, offset: int, data: bytes) -> None:
        self._check(offset + len(data))
        try:
            written = os.pwrite(self._file, data, self._offset + offset)
        except OSError:
            written = 0
        if written != len(data):
            raise RequestError(f"Cannot write to {quoted(self._key)}. Make room in {_FOLDER}.")

    def _check(self, end: int) -> None:
        facts = os.fstat(self._file)
        if not stat.S_ISREG(facts.st_mode) or self._offset + end > facts.st_size:
            raise RequestError(
                f"The shared memory {quoted(self._key)} has {facts.st_size} bytes, and this range "
                f"ends at {self._offset + end}. Correct its offset and byte_size."
            )


class Span(NamedTuple):
    """The part of a region that holds one tensor."""

    region: MemoryRegion
    offset: int
    size: int

    def read(self) -> bytes:
        return self.region.read(self.offset, self.size)

    def write(self, name: str, data: bytes) -> None:
        if len(data) > self.size:
            raise RequestError(
                f"The output {name!r} takes {len(data)} bytes, but its shared memory has "
                f"{self.size}. Raise shared_memory_byte_size."
            )
        self.region.write(self.offset, data)


class SharedMemory:
    """`kind` is `system` or `cuda`. The two share their regions' names."""

    def __init__(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self._regions: dict[str, tuple[str, MemoryRegion]] = {}

    def check_enabled(self) -> None:
        if not self.enabled:
            raise RequestError("Shared memory is off. Start the server with --shared-memory.")

    def register(self, kind: str, name: str, open_region: Callable[[], MemoryRegion]) -> None:
        self.check_enabled()
        if not name or name in self._regions:
            raise RequestError(
                f"The shared memory region {quoted(name)} is already registered, or has no name. "
                "Unregister it, or choose another name."
            )
        if len(self._regions) >= _MOST_REGIONS:
            raise RequestError(f"There are {_MOST_REGIONS} regions already. Unregister some.")
        region = open_region()
        if not region.size:
            raise RequestError("A shared memory region cannot be empty. Set its byte_size.")
        self._regions[name] = kind, region

    def unregister(self, kind: str, name: str = "") -> None:
        """Without a name, all of that kind."""
        for each in self._named(kind, name):
            del self._regions[each]

    def status(self, kind: str, name: str = "") -> list[dict[str, Any]]:
        names = self._named(kind, name)
        if name and not names:
            raise NotFoundError(f"Unable to find the {kind} shared memory region {quoted(name)}.")
        return [{"name": each, **self._regions[each][1].status} for each in names]

    def span(self, parameters: Parameters) -> Span | None:
        """Where a tensor with these parameters lies. None if it is not in shared memory."""
        if "shared_memory_region" not in parameters:
            return None
        self.check_enabled()
        name = text(parameters, "shared_memory_region")
        if name not in self._regions:
            raise RequestError(
                f"Unable to find the shared memory region {quoted(name)}. Register it first."
            )
        region = self._regions[name][1]
        offset = whole_number(parameters, "shared_memory_offset")
        size = whole_number(parameters, "shared_memory_byte_size")
        if offset + size > region.size:
            raise RequestError(
                f"The shared memory region {quoted(name)} has {region.size} bytes, and this range "
                f"ends at {offset + size}. Correct the tensor's offset and byte size."
            )
        return Span(region, offset, size)

    def _named(self, kind: str, name: str) -> list[str]:
        return [n for n, (k, _) in self._regions.items() if k == kind and name in ("", n)]
