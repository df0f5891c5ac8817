"""A data folder in format 2. It uses none of Driftline's code, and never changes.

The rows are in `format_2.sql`: the site of format 1, as the next release upgraded and added to it.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.storage import format_1

SNAPSHOTS = {f"events/{n}{n}/{n}.jpg": f"frames/{n}.jpg" for n in "abc"}
"""Each is a copy of a picture of format 1."""


def build(folder):
    """Returns the blobs that it wrote, by key."""
    blobs = format_1.build(folder)
    (folder / "driftline.db").unlink()
    with closing(sqlite3.connect(folder / "driftline.db")) as database:
        database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        database.execute("PRAGMA journal_mode = WAL")
        rows = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
        database.executescript(f"BEGIN; {rows} COMMIT;")
    for key, original in SNAPSHOTS.items():
        blobs[key] = blobs[original]
        (folder / "blobs" / key).parent.mkdir(parents=True)
        (folder / "blobs" / key).write_bytes(blobs[key])
    return blobs
