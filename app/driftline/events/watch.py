"""One camera's events: its event detector on the real clock, its health, and what it remembers."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from driftline.analytics.camera_health import CLEAR, OFFLINE, ONLINE, CameraHealth
from driftline.analytics.event_detector import EventDetector, FrameEvents
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.events import Event, EventKind, Revision, new_id
from driftline.domain.frames import Frame
from driftline.domain.results import FoundObject, FrameResult
from driftline.events.snapshot_chooser import SnapshotChooser
from driftline.events.writer import EventWriter, Snapshot
from driftline.media.credentials import mask_secrets

OnRaised: TypeAlias = Callable[[str, Sequence[Event], Sequence[Revision]], None]
"""It is given the camera's name first."""

_REMEMBER_EVERY_S = 5.0
"""Memory is saved with each event, and otherwise at most this often."""


class CameraWatch:
    """Lasts for as long as the camera's reader, whose clock it goes by."""

    def __init__(
        self,
        spec: CameraSpec,
        memory: Mapping[str, Any],
        writer: EventWriter,
        on_raised: OnRaised | None = None,
    ) -> None:
        self.memory = memory
        """As it was last handed to the writer."""
        self._name = spec.name
        self._layout = spec.layout
        self._writer = writer
        self._on_raised = on_raised
        states = _known_states(spec, memory.get("regions", {}))
        self._remembered: dict[str, Any] = {"parked": memory.get("parked", []), "regions": states}
        self._detector: EventDetector | None = None
        self._health = CameraHealth(memory.get("vitals", {}))
        self._origin_s = self._lead_s = 0.0
        """The epoch's time less the camera's, and the camera's less the monotonic clock's."""
        self._time_s = 0.0
        self._frame: Frame | None = None
        self._snapshots: SnapshotChooser | None = None
        self._remember_s: float | None = None

    def adjust(self, spec: CameraSpec) -> None:
        self._layout = spec.layout
        self._frame = None  # It may show what a new privacy mask hides.
        states = _known_states(spec, self._seen()["regions"])
        if self._detector:
            self._detector.redraw(spec.layout, states)
        else:
            self._remembered["regions"] = states
        self._remember_s = -math.inf

    def lose_tracks(self) -> None:
        if self._detector:
            self._detector.lose_tracks()

    def observe(self, frame: Frame, result: FrameResult) -> None:
        if frame.time_s < self._time_s:  # The reader was replaced after all, by a failed start.
            self.flush(math.inf)
            self._remembered = self._seen()
            self._detector = self._snapshots = None
        self._time_s = frame.time_s
        if frame.due:
            self._frame = frame
        # A frame that shows nothing says nothing of what has left.
        if result.latency_ms is None or frame.fault:
            return
        at = _time_of(frame)
        self._lead_s = frame.time_s - time.monotonic()
        if self._detector is None:
            self._origin_s = at - frame.time_s
            self._detector = EventDetector(self._name, self._layout, self._remembered, at)
            self._snapshots = SnapshotChooser(self._detector, self._writer)
        if raised := self._detector.see(result, self._origin_s + frame.time_s, at):
            self._take(raised, frame, is_latest=True)

    def teach(self, frame: Frame, objects: Sequence[FoundObject], *, alone: bool) -> None:
        if self._detector and objects:
            size = frame.picture.width, frame.picture.height
            then_s = self._origin_s + frame.time_s
            at = _time_of(frame)
            raised = self._detector.teach(objects, size, then_s, at, alone=alone)
            self._take(raised, frame, is_latest=False)

    def note(self, kind: EventKind, label: str, text: str, *, pictured: bool = True) -> None:
        """Raise an event about the camera itself."""
        at = time.time()
        frame = self._frame
        snapshot = Snapshot(frame) if pictured and frame else None
        time_s = frame.time_s if frame else None
        event = Event(new_id(at), self._name, kind, at, text, label, time_s=time_s)
        self._writer.add([event], (), snapshot)

    def check(self, state: CameraState, error: str | None) -> None:
        fault = self._frame.fault if self._frame else None
        for label in self._health.changes(state, fault, time.monotonic()):
            self.note(EventKind.HEALTH, label, health_text(label, error), pictured=label != OFFLINE)
            self._remember_s = -math.inf
            self._remember(time.monotonic())

    def flush(self, now_s: float) -> None:
        """Hand over what is due by that time on the monotonic clock."""
        if self._detector and self._snapshots:
            camera_s = now_s + self._lead_s
            if revisions := self._detector.settle_classes(self._origin_s + camera_s):
                self._snapshots.revise(revisions)
                self._remember_s = -math.inf
            self._snapshots.flush(camera_s)
        self._remember(now_s)

    def _take(self, raised: FrameEvents, frame: Frame, *, is_latest: bool) -> None:
        assert self._snapshots is not None
        now_s = time.monotonic()
        self._snapshots.add(raised, frame, now_s + self._lead_s, is_latest=is_latest)
        due_s = -math.inf if raised.events else now_s + _REMEMBER_EVERY_S
        self._remember_s = due_s if self._remember_s is None else min(self._remember_s, due_s)
        self._remember(now_s)
        if self._on_raised:  # Last, so that a fault there costs no event.
            self._on_raised(self._name, raised.events, raised.revisions)

    def _remember(self, now_s: float) -> None:
        # A memory that got ahead of its events could, after a crash, silence what was never told.
        is_ahead = self._snapshots is not None and self._snapshots.is_waiting
        if self._remember_s is None or now_s < self._remember_s or is_ahead:
            return
        self._remember_s = None
        memory = {**self._seen(), "vitals": self._health.to_json()}
        if memory != self.memory:
            self.memory = memory
            self._writer.remember(self._name, memory)

    def _seen(self) -> dict[str, Any]:
        return self._detector.memory() if self._detector else self._remembered


def _known_states(
    spec: CameraSpec, states: Mapping[str, Mapping[str, str]]
) -> dict[str, dict[str, str]]:
    """A state that has been renamed or removed since is no change to tell of."""
    regions = {region.name for region in spec.regions}
    taught = {x.lesson for x in spec.regions}
    classes = {x.name: x.classes for x in spec.lessons if x.name in taught}
    return {
        name: {stage: s for stage, s in settled.items() if s in classes.get(stage, (s,))}
        for name, settled in states.items()
        if name in regions
    }


def _time_of(frame: Frame) -> float:
    return time.time() - (time.monotonic_ns() - frame.arrived_ns) / 1e9


def health_text(label: str, error: str | None) -> str:
    if label == OFFLINE:
        return f"The camera is offline. {mask_secrets(error or '')}".strip()
    if label == ONLINE:
        return "The camera is back online."
    return "The picture is back." if label == CLEAR else f"The picture is {label}."
