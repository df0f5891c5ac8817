"""A list of cameras, as a spreadsheet saves it."""

from pathlib import Path
from typing import Any

from driftline.config.camera_entry import CameraEntry, CameraFile, distinct
from driftline.config.csv_file import CsvRow, parse_csv
from driftline.config.names import quoted, tidy
from driftline.config.text_file import mistake

_COLUMNS = {
    "name": ("name", "camera", "camera_name"),
    "source": ("source", "url", "rtsp_url", "stream_url", "stream", "address"),
    "username": ("username", "user", "user_name", "login"),
    "password": ("password", "pass", "pwd", "passwd"),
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


def read_csv_cameras(path: Path, text: str) -> CameraFile:
    """Raises `ConfigError`."""
    rows = parse_csv(path, text, _COLUMNS, required=("name", "source"))
    if not rows:
        raise mistake(path, None, "it lists no cameras. Add a row with a name and a source.")
    entries = distinct(map(_entry, rows))
    if not (ignored := dict.fromkeys(heading for row in rows for heading in row.ignored)):
        return CameraFile(path, entries)
    note = (
        f"These columns are ignored: {', '.join(map(quoted, ignored))}. "
        f"To use one, give it one of the headings {', '.join(_COLUMNS)}."
    )
    return CameraFile(path, entries, (note,))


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
