"""One camera's events: its scene on the real clock, its health, and the frames worth keeping."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from driftline.analytics.scene import News, Scene
from driftline.analytics.vitals import CLEAR, OFFLINE, ONLINE, Vitals
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.events import Event, EventKind, Revision, new_id
from driftline.domain.frames import Frame
from driftline.domain.results import FoundObject, FrameResult
from driftline.media.credentials import mask_secrets
from driftline.runtime.events.writer import EventWriter

_HOLD_S = 3.0
"""An approaching object looks better in every frame, so its best is stored only this often."""


@dataclass(slots=True)
class _Held:
    revision: Revision
    frame: Frame | None
    due_s: float


class CameraWatch:
    """Lasts for one start of the camera, since the next has a new clock and new track ids."""

    def __init__(self, spec: CameraSpec, memory: Mapping[str, Any], writer: EventWriter) -> None:
        self.memory = memory
        """As it was last handed to the writer."""
        self._name, self._layout, self._writer = spec.name, spec.layout, writer
        regions = {region.name for region in spec.regions}
        states = {name: s for name, s in memory.get("regions", {}).items() if name in regions}
        self._remembered = {"parked": memory.get("parked", []), "regions": states}
        self._scene: Scene | None = None
        self._vitals = Vitals(memory.get("vitals", {}))
        self._origin_s = 0.0
        self._frame: Frame | None = None
        self._held: dict[str, _Held] = {}
        self._changed = False

    def observe(self, frame: Frame, result: FrameResult) -> None:
        if frame.due:
            self._frame = frame
        # A frame that shows nothing says nothing of what has left.
        if result.latency_ms is None or frame.fault:
            return
        at = _time_of(frame)
        if self._scene is None:
            self._origin_s = at - frame.time_s
            self._scene = Scene(self._name, self._layout, self._remembered, at)
        if news := self._scene.see(result, self._origin_s + frame.time_s, at):
            self._take(news, frame)

    def teach(self, frame: Frame, objects: Sequence[FoundObject], *, alone: bool) -> None:
        if self._scene and objects:
            size, then_s = (frame.picture.width, frame.picture.height), frame.time_s
            at = _time_of(frame)
            news = self._scene.teach(objects, size, self._origin_s + then_s, at, alone=alone)
            self._take(news, frame)

    def note(self, kind: EventKind, label: str, text: str, *, pictured: bool = True) -> None:
        """Raise an event about the camera itself."""
        at = time.time()
        event = Event(new_id(at), self._name, kind, at, text, label)
        self._writer.add(self._name, self._frame if pictured else None, [event])

    def check(self, state: CameraState, error: str | None) -> None:
        fault = self._frame.fault if self._frame else None
        for label in self._vitals.changes(state, fault, time.monotonic()):
            self.note(EventKind.HEALTH, label, _health(label, error), pictured=label != OFFLINE)
            self._changed = True

    def flush(self, until_s: float) -> None:
        """Hand over the memory, and the revisions that are due by then on the monotonic clock."""
        by_frame: dict[Frame | None, list[Revision]] = defaultdict(list)
        for track in [track for track, held in self._held.items() if held.due_s <= until_s]:
            held = self._held.pop(track)
            by_frame[held.frame].append(held.revision)
        for frame, revisions in by_frame.items():
            self._writer.add(self._name, frame, revisions=revisions)
        if self._changed:
            self._remember()

    def _take(self, news: News, frame: Frame) -> None:
        self._changed = True
        for revision in news.revisions:
            first = _Held(Revision(revision.track, {}), None, time.monotonic() + _HOLD_S)
            held = self._held.setdefault(revision.track, first)
            if revision.box and not frame.damaged:
                held.revision, held.frame = revision, frame
            else:
                held.revision = replace(held.revision, attributes=revision.attributes)
        if news.events:
            self._writer.add(self._name, frame, news.events)
            self._remember()

    def _remember(self) -> None:
        self._changed = False
        seen = self._scene.memory() if self._scene else self._remembered
        memory = {**seen, "vitals": self._vitals.to_json()}
        if memory != self.memory:
            self.memory = memory
            self._writer.remember(self._name, memory)


def _time_of(frame: Frame) -> float:
    return time.time() - (time.monotonic_ns() - frame.arrived_ns) / 1e9


def _health(label: str, error: str | None) -> str:
    if label == OFFLINE:
        return f"The camera is offline. {mask_secrets(error or '')}".strip()
    if label == ONLINE:
        return "The camera is back online."
    return "The picture is back." if label == CLEAR else f"The picture is {label}."
