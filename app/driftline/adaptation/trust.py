"""Which classes a student may serve alone. It earns each on moving objects, and can lose it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftline.adaptation.labels import Labels
from driftline.domain.boxes import SAME_OBJECT_IOU, iou, match
from driftline.domain.detections import NO_TRACK, Detections

NEEDED_OBJECTS = 8
"""Different objects that it must have found. Fewer may all have worn the same coat."""
_EARNS = 0.8
_KEEPS = 0.55
"""The shares of the teacher's sure objects that it must find, to gain a class and to keep it."""
_LEAST_PRECISION = 0.5
"""Low, because a student soon finds real objects that the teacher misses."""
_FADE = 0.92
"""For each labelled frame that shows the class. One visitor who is missed costs the trust."""
_LEAST_SIGHTINGS = 8.0
_MOST_HITS = 10
"""Of one track. A loiterer who is found again and again must not hide those who are missed."""
_MOST_TRACKS = 500


@dataclass(slots=True)
class ClassRecord:
    objects: int = 0
    found: float = 0.0
    missed: float = 0.0
    invented: float = 0.0
    is_trusted: bool = False

    @property
    def recall(self) -> float | None:
        return self.found / (self.found + self.missed) if self.found + self.missed else None


class Trust:
    """One camera's, in one condition. Labels index the detect stage's objects."""

    def __init__(self, names: Sequence[str], stored: Mapping[str, Any] | None = None) -> None:
        self.records = [ClassRecord(**(stored or {}).get(name, {})) for name in names]
        self._names = names
        self._hits: Counter[int] = Counter()

    @property
    def labels(self) -> frozenset[int]:
        return frozenset(n for n, record in enumerate(self.records) if record.is_trusted)

    def to_json(self) -> dict[str, Any]:
        return {
            name: {slot: getattr(record, slot) for slot in record.__slots__}
            for name, record in zip(self._names, self.records, strict=True)
        }

    def observe(self, own: Detections, labels: Labels, confirmed: Collection[int]) -> list[int]:
        """Score the student on a frame whose sure labels all moved. Returns the labels it lost.

        Only the `confirmed` tracks count as objects, so that a deer earns nothing.
        """
        own = own[labels.covers(own.boxes)]
        unknown = iou(own.boxes, labels.found.boxes).max(axis=1, initial=0) < SAME_OBJECT_IOU
        if len(self._hits) > _MOST_TRACKS:
            self._hits = Counter(dict(list(self._hits.items())[_MOST_TRACKS // 2 :]))
        lost = []
        for label, record in enumerate(self.records):
            due = labels.found[labels.sure & (labels.found.labels == label)]
            _, rows = match(own.boxes[own.labels == label], due.boxes)
            tracks = due.tracks[rows].tolist()
            telling = [t for t in tracks if t == NO_TRACK or self._hits[t] < _MOST_HITS]
            missed = len(due) - len(tracks)
            invented = int(np.count_nonzero(unknown & (own.labels == label)))
            counted = [track for track in telling if track in confirmed]
            record.objects += sum(not self._hits[track] for track in counted)
            self._hits.update(counted)
            if len(due):
                record.found = record.found * _FADE + len(tracks if missed else telling)
                record.missed = record.missed * _FADE + missed
                record.invented *= _FADE
            record.invented += invented
            was_trusted = record.is_trusted
            record.is_trusted = _deserves(record)
            if was_trusted and not record.is_trusted:
                record.objects = NEEDED_OBJECTS // 2
                lost.append(label)
        return lost

    def withdraw(self) -> None:
        """The scene has changed, and its record says nothing any more."""
        self.records = [ClassRecord() for _ in self.records]
        self._hits.clear()


def _deserves(record: ClassRecord) -> bool:
    recall = record.recall or 0.0
    if record.is_trusted:
        return recall >= _KEEPS
    is_precise = record.found >= _LEAST_PRECISION * (record.found + record.invented)
    has_evidence = record.objects >= NEEDED_OBJECTS and record.found >= _LEAST_SIGHTINGS
    return has_evidence and is_precise and recall >= _EARNS
