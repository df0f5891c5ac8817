"""Where a student may amend the answers of a general detector that sees every frame.

Each labelled frame scores three ways of serving it before anything is trained on it: the detector
alone, with the student's boxes added, and with the detector's doubtful ones removed as well.
"""

from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from driftline.adaptation.agreement import Tally, counted, tally_boxes
from driftline.adaptation.labels import Labels
from driftline.adaptation.trust import NEEDED_OBJECTS
from driftline.domain.arrays import Mask
from driftline.domain.boxes import SAME_OBJECT_IOU, iou, match
from driftline.domain.detections import NO_TRACK, Detections, are_among

_FADE = 0.95
"""For each labelled frame that shows the class."""
_LEAST_SIGHTINGS = 8.0
_WORTHWHILE = 0.03
"""The agreement that a change in the way of serving must gain, so that noise does not flip it."""
_REMEMBERED_TRACKS = 500
_UNTRACKED_S = 3.0
"""What the detector misses altogether has no track. After this long it counts as another object."""


class Amending(IntEnum):
    NOTHING = 0
    ADDS = 1
    ADDS_AND_REMOVES = 2


@dataclass(slots=True)
class AmendmentRecord:
    objects: int = 0
    """Different ones that the student has found."""
    right: list[float] = field(default_factory=lambda: [0.0] * len(Amending))
    wrong: list[float] = field(default_factory=lambda: [0.0] * len(Amending))
    """As in a `Tally`, for each way of serving."""
    amending: int = Amending.NOTHING

    def tally(self, way: int) -> Tally:
        return Tally(self.right[way], self.wrong[way])

    def add(self, tallies: Sequence[Tally]) -> None:
        self.right = [x * _FADE + t.right for x, t in zip(self.right, tallies, strict=True)]
        self.wrong = [x * _FADE + t.wrong for x, t in zip(self.wrong, tallies, strict=True)]
        values = [self.tally(way).value for way in Amending]
        if values[self.amending] < values[Amending.NOTHING]:
            self.amending = Amending.NOTHING
        best = Amending(int(np.argmax(values)))
        has_evidence = self.objects >= NEEDED_OBJECTS and self.tally(best).count >= _LEAST_SIGHTINGS
        if has_evidence and values[best] >= values[self.amending] + _WORTHWHILE:
            self.amending = best


class Amendments:
    """One camera's, in one condition. Labels index the detect stage's objects."""

    def __init__(self, names: Sequence[str], stored: Mapping[str, Any] | None = None) -> None:
        self.records = [AmendmentRecord(**(stored or {}).get(name, {})) for name in names]
        self._names = names
        self._found: deque[Hashable] = deque(maxlen=_REMEMBERED_TRACKS)

    def labels(self, at_least: Amending) -> frozenset[int]:
        return frozenset(n for n, each in enumerate(self.records) if each.amending >= at_least)

    def to_json(self) -> dict[str, Any]:
        return dict(zip(self._names, map(asdict, self.records), strict=True))

    def observe(
        self, general: Labels, moving: Mask, own: Detections, labels: Labels, time_s: float
    ) -> None:
        """Score a frame by the teacher's `labels`. `moving` is for the general detector's boxes."""
        own = own[~are_contradicted(own, general)]
        lacked = general.reported & ~are_among(general.found, own)
        ways = (
            general.found[general.reported],
            own + general.found[lacked],
            own + general.found[lacked & ~are_removable(general, moving)],
        )
        for label, record in enumerate(self.records):
            theirs = labels[labels.found.labels == label]
            tallies = [tally_boxes(found[found.labels == label], theirs) for found in ways]
            if any(tally.count for tally in tallies):
                due = theirs.found[counted(theirs)]
                _, rows = match(own.boxes[own.labels == label], due.boxes)
                record.objects += self._count_new(due.tracks[rows].tolist(), label, time_s)
                record.add(tallies)

    def _count_new(self, tracks: Sequence[int], label: int, time_s: float) -> int:
        untracked = [(label, time_s // _UNTRACKED_S, n) for n in range(tracks.count(NO_TRACK))]
        new = {*tracks, *untracked} - {NO_TRACK, *self._found}
        self._found.extend(new)
        return len(new)


def are_contradicted(own: Detections, general: Labels) -> Mask:
    """Where the detector has named an object, a student's other name for it does not count."""
    named = general.found[general.reported]
    is_same = iou(own.boxes, named.boxes) >= SAME_OBJECT_IOU
    is_alike = own.labels[:, None] == named.labels
    is_other = (is_same & ~is_alike).any(axis=1)
    is_other |= (iou(own.boxes, general.empty) >= SAME_OBJECT_IOU).any(axis=1)
    return np.asarray(is_other & ~(is_same & is_alike).any(axis=1))


def are_removable(general: Labels, moving: Mask) -> Mask:
    """A student is blind to scenery, and to a kind of visitor that it has never been shown."""
    return np.asarray(moving & ~general.sure)
