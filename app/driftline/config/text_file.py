"""Read a text file that a user wrote, and say where in it a mistake is."""

import json
from pathlib import Path

from driftline.domain.errors import ConfigError

MIB = 1 << 20


def mistake(path: Path, line: int | None, cause: str) -> ConfigError:
    return ConfigError(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise mistake(path, None, f"cannot read it: {error.strerror}. Check the path.") from None
    except ValueError:
        raise ConfigError(f"{str(path)!r} cannot be a file's name. Check the path.") from None
    return decode_text(path, data, max_bytes)


def decode_text(path: Path, data: bytes, max_bytes: int) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Lines end in `\\n`."""
    if len(data) > max_bytes:
        raise mistake(path, None, f"it is over the limit of {max_bytes // MIB} MiB. Shorten it.")
    advice = "this is not UTF-8 text. Save the file as plain text in UTF-8."
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise mistake(path, data.count(b"\n", 0, error.start) + 1, advice) from None
    if "\0" in text:
        raise mistake(path, text.count("\n", 0, text.index("\0")) + 1, advice)
    if not text.strip():
        raise mistake(path, None, "the file is empty. Check that it was saved.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
