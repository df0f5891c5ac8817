"""Finds the filters that can never match, by what a site's cameras can report."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from driftline.config.names import quoted, suggestion
from driftline.domain.cameras import CameraSpec
from driftline.domain.delivery_rules import CAMERA_LABELS, Rules
from driftline.domain.events import EventKind
from driftline.domain.layout import Line, Zone

_KIND_NEEDS = {
    EventKind.OBJECT: "a camera that detects objects",
    EventKind.ZONE: "a zone",
    EventKind.DWELL: "a zone with a time for staying",
    EventKind.LINE: "a line",
    EventKind.REGION: "a region",
}


@dataclass(frozen=True, slots=True)
class CameraTerms:
    spec: CameraSpec
    labels: Collection[str] | None
    """The objects, classes and states of all its stages. None while its pipeline is unknown."""
    detects: bool = True

    def places(self, kind: EventKind) -> list[str | None]:
        """Where it can raise that kind. None stands for an event that has no place."""
        layout = self.spec.layout
        if kind in CAMERA_LABELS:
            return [None]
        if kind is EventKind.REGION:
            return [region.name for region in self.spec.regions]
        if not self.detects:
            return []
        if kind is EventKind.OBJECT:
            return [None]
        if kind is EventKind.LINE:
            return [line.name for line in layout.lines]
        return [zone.name for zone in layout.zones if kind is EventKind.ZONE or zone.dwell_s]


def destination_faults(rules: Rules, cameras: Sequence[CameraTerms]) -> list[tuple[str, str]]:
    """The key at fault, and a message, for each name that matches nothing.

    If all are known and still no event can pass, there is one for that.
    """
    faults = [
        ("cameras", f"There is no camera named {cause}")
        for cause in _unknown(rules.cameras, [camera.spec.name for camera in cameras])
    ]
    own = [camera for camera in cameras if rules.covers(camera.spec.name)]
    if not own:
        return faults
    places = [place for c in own for kind in EventKind for place in c.places(kind) if place]
    faults += [
        ("places", f"None of its cameras has a zone, line or region named {cause}")
        for cause in _unknown(rules.places, places)
    ]
    if all(camera.labels is not None for camera in own):
        labels = [label for camera in own for label in camera.labels or ()]
        states = [label for each in CAMERA_LABELS.values() for label in each]
        faults += [
            ("labels", f"None of its cameras reports {cause}")
            for cause in _unknown(rules.labels, labels, unlisted=states)
        ]
    # A phone that is told only of its cameras' health was surely meant to be told more.
    kinds = [k for k in rules.sent_kinds if rules.kinds or rules.labels_for(k) == rules.labels]
    kinds = [k for k in kinds if rules.kinds or rules.places_for(k) == rules.places]
    if not faults and not any(_can_raise(c, kind, rules) for c in own for kind in kinds):
        faults.append(("kinds", _nothing_passes(rules)))
    elif not faults and (idle := _idle_filter(rules, own)):
        faults.append((idle, f"None of its kinds of event has these {idle}. Add a kind that does."))
    return faults


def layout_faults(camera: CameraTerms) -> list[str]:
    """For each label of a zone or line that the camera never reports."""
    if camera.labels is None:
        return []
    shapes: list[Zone | Line] = [*camera.spec.layout.zones, *camera.spec.layout.lines]
    return [
        f"{quoted(shape.name)} counts what this camera never reports: {cause}"
        for shape in shapes
        for cause in _unknown(shape.labels, camera.labels)
    ]


def _unknown(
    named: Iterable[str], known: Collection[str], unlisted: Collection[str] = ()
) -> Iterator[str]:
    folded = {name.casefold() for name in (*known, *unlisted)}
    for name in named:
        if name.casefold() not in folded:
            yield f"{quoted(name)}. {suggestion(name, sorted(set(known))) if known else ''}".strip()


def _can_raise(camera: CameraTerms, kind: EventKind, rules: Rules) -> bool:
    labels = CAMERA_LABELS.get(kind, camera.labels)
    places = camera.places(kind)
    return (
        bool(places)
        and _meets(rules.places_for(kind), places)
        and (labels is None or _meets(rules.labels_for(kind), labels))
    )


def _idle_filter(rules: Rules, cameras: Sequence[CameraTerms]) -> str | None:
    """One that no event it is sent could match, such as a zone beside `kinds: [object]`."""
    sent = [kind for kind in rules.sent_kinds if any(_can_raise(c, kind, rules) for c in cameras)]
    if rules.places and not any(rules.places_for(kind) for kind in sent):
        return "places"
    if rules.labels and not any(rules.labels_for(kind) for kind in sent):
        return "labels"
    return None


def _meets(wanted: Collection[str], offered: Iterable[str | None]) -> bool:
    folded = {name.casefold() for name in wanted}
    return not wanted or any(name and name.casefold() in folded for name in offered)


def _nothing_passes(rules: Rules) -> str:
    needs = [_KIND_NEEDS[kind] for kind in rules.sent_kinds if kind in _KIND_NEEDS]
    if rules.kinds and needs and not rules.labels and not rules.places:
        return f"No event can pass: its kinds need {' or '.join(needs)}, and it has none."
    return "No event can pass: none of its cameras has these kinds, objects and places together."
