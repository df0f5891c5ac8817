"""A list of cameras, as a spreadsheet saves it."""

from pathlib import Path
from typing import Any

from driftline.config.camera_entry import CameraEntry, distinct
from driftline.config.csv_file import CsvRow, parse_csv
from driftline.config.names import tidy
from driftline.config.text_file import MIB, decode_text, mistake, read_text

MAX_BYTES = MIB

_COLUMNS = {
    "name": ("name", "camera", "camera_name"),
    "source": ("source", "url", "rtsp_url", "stream_url", "stream", "address"),
    "username": ("username", "user", "user_name", "login"),
    "password": ("password", "pass"),
    "pipeline": ("pipeline",),
    "fps": ("fps",),
    "slo_ms": ("slo_ms", "slo_(ms)", "slo"),
    "paused": ("paused",),
    "clips": ("clips",),
    "clip_source": ("clip_source", "main_stream", "main_url"),
}
_READERS = {
    "pipeline": CsvRow.text,
    "fps": CsvRow.number,
    "slo_ms": CsvRow.number,
    "paused": CsvRow.yes,
    "clips": CsvRow.yes,
}


def read_cameras(path: Path, data: bytes | None = None) -> tuple[CameraEntry, ...]:
    """`data` is the content of an upload, which `path` then only names. Raises `ConfigError`."""
    text = read_text(path, MAX_BYTES) if data is None else decode_text(path, data, MAX_BYTES)
    rows = parse_csv(path, text, _COLUMNS, required=("name", "source"))
    if not rows:
        raise mistake(path, None, "it lists no cameras. Add a row with a name and a source.")
    return distinct(map(_entry, rows))


def _entry(row: CsvRow) -> CameraEntry:
    settings: dict[str, Any] = {
        column: read(row, column) for column, read in _READERS.items() if row.optional(column)
    }
    return CameraEntry(
        row.path,
        row.line,
        tidy(row.text("name")),
        row.text("source"),
        row.optional("username"),
        row.optional("password"),
        settings,
        clip_source=row.optional("clip_source"),
    )
