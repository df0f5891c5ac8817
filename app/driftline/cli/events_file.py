"""Writes the events of one run, as they stand when it ends."""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from driftline.cli.results_file import save
from driftline.domain.events import Event, EventFilter
from driftline.outputs.delivery import event_json
from driftline.storage.events import Events

_SKEW_S = 86400
"""A node's clock may be this far behind this one's."""


class EventsFile:
    """They are read from the store, which has every node's events and every revision of them.

    Clocks differ and jump, so it tells this run's from earlier ones by their ids.
    """

    def __init__(self, path: Path, store: Events, cameras: Sequence[str]) -> None:
        self._path = path
        self._store = store
        self._recent = EventFilter(tuple(cameras), since=time.time() - _SKEW_S)
        self._earlier = {event.id for event in self._stored()}
        self._has_begun = False

    def begin(self) -> None:
        """Empty the file. One that cannot be written is found now, and not after the run."""
        save(self._path, lambda path: path.write_bytes(b""))
        self._has_begun = True

    def close(self) -> None:
        """Call once the cameras have stopped, and their events are stored."""
        if not self._has_begun:
            return
        own = [event for event in self._stored() if event.id not in self._earlier]
        own.sort(key=lambda event: (event.time_s or 0.0, event.at))
        text = "".join(json.dumps(_line(event)) + "\n" for event in own)
        save(self._path, lambda path: path.write_text(text, encoding="utf-8"))

    def _stored(self) -> Iterator[Event]:
        for page in self._store.pages(self._recent):
            yield from page


def _line(event: Event) -> dict[str, Any]:
    line = event_json(event)
    del line["snapshot_path"]  # No server is running to answer it.
    line["time"] = None if event.time_s is None else round(event.time_s, 3)
    return line
