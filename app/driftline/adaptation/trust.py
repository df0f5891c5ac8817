"""Which classes a student may serve alone. It earns each on moving objects, and can lose it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from driftline.adaptation.agreement import Tally, counted
from driftline.adaptation.labels import Labels
from driftline.domain.arrays import Mask
from driftline.domain.boxes import SAME_OBJECT_IOU, iou, match
from driftline.domain.detections import NO_TRACK, Detections

NEEDED_OBJECTS = 8
"""Different objects that it must have found. Fewer may all have worn the same coat."""
_USUAL_BAR = 0.75
_BAR_LIMITS = (0.35, 0.9)
"""To earn a class it must agree with the teacher's labels, by F1, as well as the passes that it
would replace. Where there are no passes to go by, the first is the bar."""
_MANY_OBJECTS = 48
"""The bar sinks to the usual one by then: on so busy a camera, passes never stop taking a core."""
_LEAST_RECALL = {False: 0.8, True: 0.65}
"""As a part of that bar, to earn a class and to keep it. Precision does not make up for misses."""
_LEAST_PRECISION = {False: 0.5, True: 0.25}
"""To earn a class and to keep it. A student soon finds real objects that the teacher misses."""
_ASSISTING_OBJECTS = 2
_ASSISTING_PRECISION = 1 / 3
"""Passes at less than the size that a camera needs are right about as often as this."""
_FADE = 0.92
"""For each labelled frame that shows the class. One visitor who is missed costs the trust."""
_INHERITED = 0.3  # The part of an unproven record that a new version starts from.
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
    followed: float = 0.0
    unfollowed: float = 0.0
    """What passes have got right and wrong, as in a `Tally`."""
    is_trusted: bool = False

    @property
    def bar(self) -> float:
        if (count := self.followed + self.unfollowed) < _LEAST_SIGHTINGS:
            return _USUAL_BAR
        least, most = _BAR_LIMITS
        most = float(np.interp(self.objects, (NEEDED_OBJECTS, _MANY_OBJECTS), (most, _USUAL_BAR)))
        return min(max(self.followed / count, least), most)

    @property
    def may_assist(self) -> bool:
        """Whether what it finds is worth reporting beside passes that are too small."""
        is_precise = self.found > _ASSISTING_PRECISION * (self.found + self.invented)
        return not self.is_trusted and self.objects >= _ASSISTING_OBJECTS and is_precise

    @property
    def agreement(self) -> float:
        return Tally(self.found, (self.missed + self.invented) / 2).value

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

    @property
    def assisting(self) -> frozenset[int]:
        return frozenset(n for n, record in enumerate(self.records) if record.may_assist)

    def to_json(self) -> dict[str, Any]:
        return dict(zip(self._names, map(asdict, self.records), strict=True))

    def observe(
        self,
        own: Detections,
        labels: Labels,
        visitors: Collection[int],
        followed: Detections | None = None,
    ) -> list[int]:
        """Score the student on a frame whose sure labels all moved. Returns the labels it lost.

        `visitors` are the tracks that have moved, and `followed` is what passes give the frame.
        """
        if len(self._hits) > _MOST_TRACKS:
            self._hits = Counter(dict(list(self._hits.items())[_MOST_TRACKS // 2 :]))
        own = own[labels.covers(own.boxes)]
        unknown = self._are_unknown(own, labels)
        lost = []
        for label, record in enumerate(self.records):
            due = labels.found[counted(labels) & (labels.found.labels == label)]
            _, rows = match(own.boxes[own.labels == label], due.boxes)
            tracks = due.tracks[rows].tolist()
            telling = [t for t in tracks if t == NO_TRACK or self._hits[t] < _MOST_HITS]
            missed = len(due) - len(tracks)
            invented = int(np.count_nonzero(unknown & (own.labels == label)))
            known = [track for track in telling if track in visitors]
            record.objects += sum(not self._hits[track] for track in known)
            self._hits.update(known)
            if len(due) and followed is not None and not record.is_trusted:
                theirs = followed[labels.covers(followed.boxes) & (followed.labels == label)]
                kept = len(match(theirs.boxes, due.boxes)[0])
                wrong = len(due) - kept + int(self._are_unknown(theirs, labels).sum())
                record.followed = record.followed * _FADE + kept
                record.unfollowed = record.unfollowed * _FADE + wrong / 2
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

    def note_new_student(self) -> None:
        """The misses of its forerunners should not long hold back one that has beaten them."""
        for record in self.records:
            if not record.is_trusted and record.found + record.missed > _LEAST_SIGHTINGS:
                record.found *= _INHERITED
                record.missed *= _INHERITED
                record.invented *= _INHERITED

    def _are_unknown(self, found: Detections, labels: Labels) -> Mask:
        """On a track that the teacher has borne out before, it is the teacher that has blinked."""
        is_apart = iou(found.boxes, labels.found.boxes).max(axis=1, initial=0) < SAME_OBJECT_IOU
        return np.asarray(is_apart & ~np.isin(found.tracks, list(self._hits.keys() - {NO_TRACK})))


def _deserves(record: ClassRecord) -> bool:
    finds_enough = (record.recall or 0.0) >= _LEAST_RECALL[record.is_trusted] * record.bar
    least = _LEAST_PRECISION[record.is_trusted]
    is_precise = record.found >= least * (record.found + record.invented)
    if record.is_trusted:
        return finds_enough and (is_precise or record.invented < _LEAST_SIGHTINGS)
    has_evidence = (
        record.objects >= NEEDED_OBJECTS and record.found + record.missed >= _LEAST_SIGHTINGS
    )
    return has_evidence and is_precise and finds_enough and record.agreement >= record.bar
