"""An uploaded ZIP file, read within limits and never unpacked onto the disk."""

import lzma
import zlib
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from driftline.config.names import quoted
from driftline.domain.errors import ConfigError

MOST_FILES = 20_000
_FILE_LIMIT_BYTES = 64 << 20
_TOTAL_LIMIT_BYTES = 1 << 30
_DAMAGE = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zlib.error)


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._zip = ZipFile(file)
        except _DAMAGE:
            raise ConfigError("The upload is not a ZIP file. Zip the labels' folder.") from None
        files = [info for info in self._zip.infolist() if not info.filename.endswith("/")]
        if len(files) > MOST_FILES or sum(info.file_size for info in files) > _TOTAL_LIMIT_BYTES:
            raise ConfigError(
                f"The ZIP file holds over {MOST_FILES:,} files or 1 GiB. Import it in parts."
            )
        # Other methods cannot be stopped at a size while they unpack.
        if any(info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for info in files):
            raise ConfigError("The ZIP file uses an unusual compression. Zip it with Deflate.")
        # macOS adds a hidden twin of every file.
        self.names = [
            i.filename for i in files if not PurePosixPath(i.filename).name.startswith(".")
        ]

    def read(self, name: str) -> bytes:
        try:
            with self._zip.open(name) as member:
                data = member.read(_FILE_LIMIT_BYTES + 1)
        except _DAMAGE:
            raise ConfigError(f"{quoted(name)} is damaged or encrypted. Zip it again.") from None
        if len(data) > _FILE_LIMIT_BYTES:
            raise ConfigError(f"{quoted(name)} is over 64 MiB. Make it smaller.")
        return data
