"""What a backup holds, and the files that its rows name but it lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftline.storage.blob_rows import blob_columns, condition_pictures
from driftline.storage.event_tables import clips, events
from driftline.storage.tables import models, samples, versions

_USES = {
    events: "the snapshot of an event of camera {camera!r}",
    clips: "a clip of camera {camera!r}",
    samples: "a picture of sample {id} of camera {camera!r}",
    versions: "the weights of a model's version {number}, which is {state}",
}


@dataclass(slots=True)
class Contents:
    """Add every row before the first blob."""

    made_at: float
    rows: int = 0
    blobs: int = 0
    missing: dict[str, str] = field(default_factory=dict)
    """What each file was, by its key. An empty file is as good as missing."""

    def add_rows(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.rows += len(rows)
        for row in rows if table == models.name else ():
            pictures = condition_pictures(row["state"])
            self.missing |= dict.fromkeys(pictures, "the picture of a remembered condition")
        for home, use in _USES.items():
            for column in blob_columns(home) if home.name == table else ():
                named = (row for row in rows if row[column.name])
                self.missing |= {str(row[column.name]): use.format_map(row) for row in named}

    def add_blob(self, key: str, data: bytes) -> None:
        self.blobs += 1
        if data:
            self.missing.pop(key, None)
