"""An uploaded ZIP file, read within limits and never unpacked onto the disk."""

import posixpath
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from driftline.config.names import quoted
from driftline.config.text_file import MIB
from driftline.domain.errors import ConfigError

MOST_FILES = 50_000
"""Room for a picture and a text file for each label that an import may hold."""
_INDEX_LIMIT_BYTES = 8 * MIB
"""The ZIP file's list of names, which takes ten times its size in memory."""
_FILE_LIMIT_BYTES = 64 * MIB
_TOTAL_LIMIT_BYTES = 1024 * MIB
_TOO_MUCH = f"The ZIP file holds over {MOST_FILES:,} files or 1 GiB. Import it in parts."
_DAMAGE = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error)
_UTF_8_FLAG = 0x800


class Archive:
    """Its `names` are in `plain_path`'s spelling, without folders and hidden files."""

    def __init__(self, file: IO[bytes]) -> None:
        limited = _LimitedReads(file, _INDEX_LIMIT_BYTES)
        try:
            self._zip = ZipFile(limited)
        except _DAMAGE:
            raise ConfigError("The upload is not a ZIP file. Zip the labels' folder.") from None
        limited.most_bytes = _TOTAL_LIMIT_BYTES
        files = [info for info in self._zip.infolist() if not info.filename.endswith(("/", "\\"))]
        if len(files) > MOST_FILES or sum(info.file_size for info in files) > _TOTAL_LIMIT_BYTES:
            raise ConfigError(_TOO_MUCH)
        # Other methods cannot be stopped at a size while they unpack.
        if any(info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for info in files):
            raise ConfigError("The ZIP file uses an unusual compression. Zip it with Deflate.")
        self._members = {_name(info): info for info in files}
        # macOS adds a hidden twin of every file.
        self.names = [name for name in self._members if not _is_hidden(name)]

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def checksum(self, name: str) -> int:
        """Its CRC-32."""
        return self._members[name].CRC

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if name not in self._members:
            raise ConfigError(f"The ZIP file must hold exactly one image named {shown(name)}.")
        try:
            with self._zip.open(self._members[name]) as member:
                yield member
        except _DAMAGE:
            raise ConfigError(f"{shown(name)} is damaged or encrypted. Zip it again.") from None

    def check_size(self, name: str, most_bytes: int = _FILE_LIMIT_BYTES) -> None:
        if self.size(name) > most_bytes:
            raise ConfigError(f"{shown(name)} is over {most_bytes // MIB} MiB. Make it smaller.")

    def read(self, name: str, most_bytes: int = _FILE_LIMIT_BYTES) -> bytes:
        with self.open(name) as member:
            self.check_size(name, most_bytes)
            # Without a length, a file that lies about its size is unpacked whole.
            return member.read(self.size(name) + 1)


def plain_path(path: str) -> str:
    """One spelling for a path, whichever system wrote it."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/")).lstrip("/")


def shown(path: str) -> str:
    """For a message. The end of a path says the most."""
    return quoted(path if len(path) <= 40 else f"...{path[-37:]}")


def _name(info: ZipInfo) -> str:
    name = info.filename
    if not name.isascii() and not info.flag_bits & _UTF_8_FLAG:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
            name = name.encode("cp437").decode()
    return plain_path(name)


def _is_hidden(name: str) -> bool:
    return posixpath.basename(name).startswith(".") or ".ipynb_checkpoints/" in name


class _LimitedReads:
    """`ZipFile` takes in the whole list of names with one read, before it can be asked its size."""

    def __init__(self, file: IO[bytes], most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.seek = file.seek
        self.tell = file.tell
        self.seekable = file.seekable
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > self.most_bytes:
            raise ConfigError(_TOO_MUCH)
        return self._file.read(size)
