"""How well one quiet camera's visitors were seen and reported."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftline.benchmarks.truth import FPS
from driftline.domain.arrays import Floats
from driftline.domain.boxes import Box, iou
from driftline.domain.results import FrameResult, Status
from driftline.media.sample.quiet.scene import QuietScene

_NEAR_IOU = 0.2
"""A box that overlaps a person this much has seen them, however loosely."""
_SLACK_S = 1.0
"""An event may be dated this long before its visitor was wholly in view, or after they last were,
since they are partly in view for up to that long."""


@dataclass(frozen=True, slots=True)
class Alert:
    """A confirmed `object` event. Its times are in the camera's seconds."""

    label: str | None
    time_s: float
    known_s: float
    """When the store first showed it as confirmed."""
    box: Box | None
    """In parts of the picture's width and height. It may be from any frame of the track."""


@dataclass(frozen=True, slots=True)
class CameraScore:
    visitors: int
    delays_s: list[float]
    """For each visitor who was reported: from coming wholly into view until the first alert."""
    false_alerts: int
    doubled_alerts: int
    blind_s: float
    """The longest that someone was wholly in view, with no on-time box near them."""


@dataclass(frozen=True, slots=True, eq=False)
class _Passage:
    """The frames in which one visitor is wholly in view, and their box in each."""

    frames: list[int]
    boxes: Floats

    def explains(self, alert: Alert, size: tuple[int, int]) -> bool:
        is_then = (
            self.frames[0] / FPS - _SLACK_S <= alert.time_s <= self.frames[-1] / FPS + _SLACK_S
        )
        is_there = alert.box is None or _is_near(np.tile(size, 2) * [alert.box], self.boxes)
        return alert.label == "person" and is_then and is_there


def score_camera(
    scene: QuietScene, span_s: float, results: Sequence[FrameResult], alerts: Sequence[Alert]
) -> CameraScore:
    """For a scene that has one visitor at a time, drawn at `FPS`."""
    passages = _passages(scene, span_s)
    delays_s = []
    doubled = 0
    unexplained = list(alerts)
    for passage in passages:
        if own := [alert for alert in unexplained if passage.explains(alert, scene.size)]:
            delays_s.append(min(alert.known_s for alert in own) - passage.frames[0] / FPS)
            doubled += len(own) - 1
            unexplained = [alert for alert in unexplained if alert not in own]
    found = {
        result.frame: np.array([each.box for each in result.objects if each.label == "person"])
        for result in results
        if result.status is Status.ON_TIME
    }
    blind_s = max((_longest_unseen(passage, found) / FPS for passage in passages), default=0.0)
    return CameraScore(len(passages), delays_s, len(unexplained), doubled, blind_s)


def _passages(scene: QuietScene, span_s: float) -> list[_Passage]:
    by_track: dict[int, dict[int, Floats]] = {}
    for frame in range(round(span_s * FPS)):
        truth = scene.truth(frame / FPS)
        for row, name in enumerate(truth.classes):
            if name == "person" and truth.visible[row] == 1:
                by_track.setdefault(int(truth.tracks[row]), {})[frame] = truth.boxes[row]
    return [_Passage(list(boxes), np.array(list(boxes.values()))) for boxes in by_track.values()]


def _longest_unseen(passage: _Passage, found: dict[int, Floats]) -> int:
    longest = 0
    unseen = 0
    for frame, box in zip(passage.frames, passage.boxes, strict=True):
        unseen = 0 if frame in found and _is_near(found[frame], box) else unseen + 1
        longest = max(longest, unseen)
    return longest


def _is_near(some: Floats, others: Floats) -> bool:
    return bool((iou(some.reshape(-1, 4), others.reshape(-1, 4)) >= _NEAR_IOU).any())
