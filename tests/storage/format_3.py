"""A data folder in format 3. It uses none of Driftline's code, and never changes.

The rows are in `format_3.sql`: the site of format 2, as the next release upgraded and added to it.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.storage import format_2


def build(folder):
    """Returns the blobs that it wrote, by key."""
    blobs = format_2.build(folder)
    (folder / "driftline.db").unlink()
    with closing(sqlite3.connect(folder / "driftline.db")) as database:
        database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        database.execute("PRAGMA journal_mode = WAL")
        rows = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
        database.executescript(f"BEGIN; {rows} COMMIT;")
    return blobs
