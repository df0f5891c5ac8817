"""The backup file: a plain tar, which ends with a checksum of all that comes before.

driftline.json            the format of the database, and the ids that it has given out
tables/NAME/N.json.gz     a list of rows, parents' tables first
blobs/KEY
SHA256
"""

import hashlib
import io
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from sqlalchemy import JSON, Connection, MetaData, Table, event

from driftline.domain.errors import ConfigError

HEADER = "driftline.json"
MOST_MEMBER_BYTES = 1 << 28

_CHECKSUM = "SHA256"
_LEFT_OUT = ("alembic_version", "blobs", "nodes", "leases")
"""The blobs are stored apart, and the last two describe processes that will be gone."""


def tables_of(connection: Connection) -> list[Table]:
    """As they are in that database, whatever its format. Parents come before their children."""
    found = MetaData()
    event.listen(found, "column_reflect", _keep_nulls)
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name not in _LEFT_OUT]


def _keep_nulls(_inspector: object, _table: object, column: dict[str, Any]) -> None:
    if isinstance(column["type"], JSON):
        column["type"] = JSON(none_as_null=True)


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._digest = hashlib.sha256()
        self._now = int(time.time())

    def add(self, name: str, data: bytes) -> None:
        self._digest.update(_seal(name, data))
        # Not through `TarFile`, which keeps every member's header in memory.
        member = tarfile.TarInfo(name)
        member.size = len(data)
        member.mtime = self._now
        member.mode = 0o600
        self._file.writelines((member.tobuf(), data, bytes(-len(data) % tarfile.BLOCKSIZE)))

    def finish(self) -> None:
        self.add(_CHECKSUM, self._digest.hexdigest().encode())
        self._file.write(bytes(2 * tarfile.BLOCKSIZE))


def members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each name with its bytes, the header first. Raises at the end if the checksum is wrong.

    Nothing is extracted, so a name is only ever text for the caller to check.
    """
    digest = hashlib.sha256()
    count = 0
    try:
        if path.exists() and not path.is_file():
            raise ConfigError(f"{path} is not a file. Name one that `driftline backup` wrote.")
        with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                if count == 0 and member.name != HEADER:
                    break
                if member.type != tarfile.REGTYPE or member.issparse():
                    raise damaged(path, f"{member.name[:80]!r} is not a plain file")
                if not 0 <= member.size <= MOST_MEMBER_BYTES:
                    raise damaged(path, f"{member.name[:80]!r} is over 256 MiB")
                data = (tar.extractfile(member) or io.BytesIO()).read()
                if member.name == _CHECKSUM:
                    if data != digest.hexdigest().encode() or tar.next():
                        raise damaged(path, "its checksum is wrong")
                    return
                digest.update(_seal(member.name, data))
                count += 1
                yield member.name, data
    except (tarfile.TarError, ValueError, RecursionError):
        pass
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    if count:
        raise damaged(path, "it is cut short")
    raise ConfigError(
        f"{path} is not a Driftline backup. Name a file that `driftline backup` wrote, and "
        "decompress it first if you compressed it."
    )


def damaged(path: Path, cause: str) -> ConfigError:
    return ConfigError(f"The backup {path} is damaged: {cause}. Use another copy.")


def _seal(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest() + hashlib.sha256(data).digest()
