"""What each camera shows now and has counted today, for the brokers."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from driftline.analytics.places import in_zone
from driftline.domain.cameras import CameraState
from driftline.domain.events import EventFilter, EventKind
from driftline.domain.frames import Frame
from driftline.domain.pipeline import REGIONS, UNKNOWN
from driftline.domain.results import FrameResult, Standing, Status
from driftline.domain.status import CameraStatus
from driftline.outputs import topics
from driftline.outputs.topics import CameraReport, Quantity, Reading
from driftline.storage.store import Store

_RECEIVING = (CameraState.WARMING, CameraState.LIVE, CameraState.DEGRADED)
_HURT = (CameraState.OFFLINE, CameraState.DEGRADED)
_HELD_COUNTS = 3
"""A count is the highest of so many reports, so that one missed box does not empty a zone."""


@dataclass(frozen=True, slots=True)
class Recorded:
    """The part of a camera's report that comes from its stored events."""

    today: Counter[tuple[str, ...]] = field(default_factory=Counter)
    regions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def read_recorded(store: Store, cameras: Sequence[CameraStatus]) -> dict[str, Recorded]:
    """It blocks on the database. A day starts at the site's midnight."""
    now = store.site_settings.read().local(time.time())
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    found = {
        spec.name: Recorded(regions=store.events.region_states(spec.name) if spec.regions else {})
        for spec in (camera.spec for camera in cameras)
    }
    for total in store.events.counts.totals(EventFilter(since=midnight)):
        paths: set[tuple[str | None, ...]] = set()
        if total.kind is EventKind.OBJECT:
            paths = {("objects", total.label), ("objects", total.what)}
        elif total.kind is EventKind.ZONE:
            paths = {("zones", total.place)}
        elif total.kind is EventKind.LINE:
            paths = {("lines", total.place, total.direction)}
        for path in paths if total.camera in found else ():
            found[total.camera].today[tuple(level or "" for level in path)] += total.count
    return found


class Reporter:
    """For one camera."""

    def __init__(self) -> None:
        self._counts: deque[Counter[tuple[str, ...]]] = deque(maxlen=_HELD_COUNTS)

    def report(
        self,
        camera: CameraStatus,
        latest: tuple[Frame, FrameResult] | None,
        recorded: Recorded | None,
    ) -> CameraReport:
        is_blind = camera.state in _RECEIVING and latest is not None and bool(latest[0].fault)
        is_watching = camera.state in _RECEIVING and not is_blind
        if not is_watching:
            self._counts.clear()
        elif latest is not None and latest[1].status in (Status.ON_TIME, Status.LATE):
            self._counts.append(_present(camera, latest[1]) + _confirmed(camera, latest[1]))
        is_hurt = camera.state in _HURT or camera.error or is_blind
        values: dict[Reading, str | None] = {
            topics.STATE: camera.state.value,
            topics.PROBLEM: "ON" if is_hurt else "OFF",
            topics.SNAPSHOT: None,
            topics.EVENT: None,
        }
        counted: list[tuple[tuple[str, ...], str]]
        counted = [(("objects", name), _title(name)) for name in _labels(camera)]
        counted += [(("zones", zone.name), _title(zone.name)) for zone in camera.spec.layout.zones]
        for path, title in counted:
            present = Reading(Quantity.PRESENT, path, title)
            for reading in (present, topics.confirmed_part(present)):
                values[reading] = str(max((each[reading.path] for each in self._counts), default=0))
        for path, title in (*counted, *_crossings(camera)):
            today = Reading(Quantity.TODAY, ("today", *path), title)
            values[today] = None if recorded is None else str(recorded.today[path])
        values.update(_regions(camera, recorded))
        values[topics.AVAILABLE] = topics.ONLINE if is_watching else topics.OFFLINE
        return CameraReport(values, complete=bool(camera.stages))


def _labels(camera: CameraStatus) -> list[str]:
    """Its objects, and the classes that an event may name them by."""
    detectors = [stage.name for stage in camera.stages if stage.kind == "detect"]
    stages = (s for s in camera.stages if s.kind == "detect" or s.upstream in detectors)
    return list(dict.fromkeys(name for stage in stages for name in stage.classes))


def _present(camera: CameraStatus, result: FrameResult) -> Counter[tuple[str, ...]]:
    present: Counter[tuple[str, ...]] = Counter()
    for found in result.objects:
        if found.region is None:
            names = {found.label, *(each.label for each in found.attributes.values())}
            present.update(("objects", name) for name in names)
    for zone in camera.spec.layout.zones:
        present["zones", zone.name] = len(in_zone(zone, result))
    return present


def _confirmed(camera: CameraStatus, result: FrameResult) -> Counter[tuple[str, ...]]:
    objects = tuple(found for found in result.objects if found.standing is Standing.CONFIRMED)
    present = _present(camera, replace(result, objects=objects))
    return Counter({(topics.CONFIRMED, *path): count for path, count in present.items()})


def _crossings(camera: CameraStatus) -> Iterator[tuple[tuple[str, ...], str]]:
    for line in camera.spec.layout.lines:
        for direction in line.directions:
            yield ("lines", line.name, direction), f"{_title(line.name)} {direction}"


def _regions(camera: CameraStatus, recorded: Recorded | None) -> dict[Reading, str | None]:
    """Their settled states, which are the ones that events tell of."""
    values: dict[Reading, str | None] = {}
    lessons = {region.name: region.lesson for region in camera.spec.regions}
    stages = [stage for stage in camera.stages if stage.upstream == REGIONS]
    known = recorded.regions if recorded else {}
    for stage in stages:
        quantity = Quantity.BAY if set(stage.classes) == {"free", "occupied"} else Quantity.REGION
        is_taught = stage.name in lessons.values()
        names = [name for name, x in lessons.items() if x == (stage.name if is_taught else None)]
        suffix = f" {stage.name}" if len(stages) > 1 else ""
        states = {name: known.get(name, {}).get(stage.name, UNKNOWN) for name in names}
        for name, state in states.items():
            values[Reading(quantity, ("regions", name, stage.name), _title(name) + suffix)] = state
        counts = Counter(states.values())
        for name in stage.classes:
            title = f"{_title(name)} regions{suffix}"
            values[Reading(Quantity.REGIONS, ("totals", stage.name, name), title)] = str(
                counts[name]
            )
    return values if recorded else dict.fromkeys(values)


def _title(name: str) -> str:
    return name[:1].upper() + name[1:]
