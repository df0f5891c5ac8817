"""What a camera's student has earned in one condition, and the news of that."""

import logging
from collections.abc import Mapping
from typing import Any

from driftline.adaptation.amendments import Amending, Amendments
from driftline.adaptation.labels import Labels
from driftline.adaptation.trust import Trust
from driftline.analytics.templates import is_scenery
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.detections import Detections
from driftline.domain.history import MarkKind
from driftline.domain.pipeline import DetectStage
from driftline.domain.results import Standing
from driftline.learning.timeline import CameraTimeline

log = logging.getLogger(__name__)

_NEWS = {
    Amending.NOTHING: "The student no longer improves on the detector with {}, and stands aside.",
    Amending.ADDS: "The student now adds what the detector misses of {}.",
    Amending.ADDS_AND_REMOVES: (
        "The student now adds what the detector misses of {}, and removes what it invents."
    ),
}


class StudentRecord:
    """It earns trust where passes serve, and amendments where a detector sees every frame."""

    def __init__(
        self, stage: DetectStage, timeline: CameraTimeline, notes: Mapping[str, Any] | None = None
    ) -> None:
        notes = notes or {}
        self.trust = Trust(stage.labels, notes.get("trust"))
        self.amendments = Amendments(stage.labels, notes.get("amendments"))
        self.lost: set[int] = set()
        """The labels whose trust it has lost, and not yet won back."""
        self._stage = stage
        self._timeline = timeline

    @property
    def earned(self) -> object:
        """Changes whenever what it may serve does."""
        return self.trust.labels, [record.amending for record in self.amendments.records]

    def notes(self) -> dict[str, Any]:
        return {"trust": self.trust.to_json(), "amendments": self.amendments.to_json()}

    def observe(
        self, detected: DetectedFrame, own: Detections, labels: Labels, *, tells_of_loss: bool
    ) -> bool:
        """Score it on a labelled frame. Returns whether it has lost trust."""
        if detected.is_direct:
            self._review_amendments(detected, own, labels)
            return False
        before = self.trust.labels
        tracks = zip(detected.found.tracks.tolist(), detected.standings, strict=False)
        visitors = {track for track, standing in tracks if standing is not Standing.SCENERY}
        lost = self.trust.observe(own, labels, visitors, detected.by_passes)
        log.debug("%s at %.0f s: %s", self._stage.name, detected.frame.time_s, self.trust.records)
        self.lost.update(lost)
        for label in lost if tells_of_loss else ():
            text = "The student has lost trust with {}, by missing some. The teacher serves."
            self._mark(MarkKind.DRIFT, text, label)
        for label in self.trust.labels - before:
            self._mark(MarkKind.LIVE, "The student has earned trust with {}, and serves it.", label)
            self.lost.discard(label)
        return bool(lost)

    def _review_amendments(self, detected: DetectedFrame, own: Detections, labels: Labels) -> None:
        if (general := detected.taught) is None:
            return
        records = self.amendments.records
        before = [record.amending for record in records]
        moving = ~is_scenery(detected.picture, detected.background, general.found.boxes)
        self.amendments.observe(general, moving, own, labels, detected.frame.time_s)
        log.debug("%s at %.0f s: %s", self._stage.name, detected.frame.time_s, records)
        for label, record in enumerate(records):
            if record.amending != before[label]:
                self._mark(MarkKind.LIVE, _NEWS[Amending(record.amending)], label)

    def _mark(self, kind: MarkKind, text: str, label: int) -> None:
        self._timeline.mark(kind, text.format(self._stage.labels[label]), self._stage.name)
