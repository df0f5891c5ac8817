"""Asks the teacher for a camera's labels, when its `LabelDemand` wants them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.label_demand import LabelDemand, LearningState, OfferedFrame
from driftline.adaptation.labels import Labels, check_classes, read_proposals, within_crop
from driftline.adaptation.teacher_queue import Bid, LabelReason
from driftline.camera.stage_results import DetectedFrame, detail
from driftline.concurrency.tasks import in_thread, log_failure
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import Box, as_box
from driftline.domain.frames import Frame
from driftline.inference.student import input_size
from driftline.learning.detector import DetectorLearner
from driftline.learning.lockstep import LABEL_S
from driftline.learning.teacher.client import RETRY_S, TeacherClient

_CROP_SIDE = 256
"""In the teacher's pixels: the least that is cut out around motion, for context."""


@dataclass(eq=False)
class TeacherRequests:
    """A `Bidder`."""

    _teacher: TeacherClient
    _detector: DetectorLearner
    _demand: LabelDemand
    _state: Callable[[], LearningState]
    _on_labels: Callable[[DetectedFrame, Labels], None]
    """Gets what the teacher found, in the student's pixels."""
    _realtime: bool
    """Otherwise the camera takes its own turns, between two frames."""

    def __post_init__(self) -> None:
        self.spent_s = 0.0
        """The teacher's CPU time on this camera."""
        self._retry_s = 0.0
        self._newest: DetectedFrame | None = None
        self._moving: DetectedFrame | None = None
        self._farthest: tuple[float, DetectedFrame] | None = None

    @property
    def label_cost_s(self) -> float:
        return self._teacher.cost_s if self._realtime else LABEL_S

    def offer(self, detected: DetectedFrame) -> None:
        state = self._state()
        frame = OfferedFrame(
            detected.frame.time_s,
            detected.still,
            detected.is_known,
            has_student=detected.own is not None,
            is_labelled=detected.taught is not None,
            has_motion=detected.motion is not None,
        )
        if self._demand.offer(frame, state):
            self._moving = detected
        self._newest = detected if detected.taught is None else None
        # A drift test takes, of the frames since its last, the one least like those trained on.
        if not state.is_testing:
            self._farthest = None
        elif (distance := self._detector.distance(detected)) >= (self._farthest or (0.0,))[0]:
            self._farthest = distance, detected
        if detected.taught is None:
            if self.bid():
                self._teacher.poke()
        elif self._demand.bid(state):
            self._demand.ask(LabelReason.ROUTINE)
            self._on_labels(detected, detected.taught)

    def bid(self) -> Bid | None:
        return self._wanted() if self._realtime else None

    async def take_own_turn(self) -> bool:
        """Returns whether it wanted one. A teacher that fails costs only that label."""
        if not (self._newest and self._newest.frame.time_s >= self._retry_s and self._wanted()):
            return False
        time_s = self._newest.frame.time_s
        try:
            await self.take_turn()
        except Exception as error:
            log_failure(error)
            self._retry_s = time_s + RETRY_S
        return True

    def _wanted(self) -> Bid | None:
        # With no clock to keep, the teacher is asked only as often as it could be in real time.
        least_gap_s = 0.0 if self._realtime else LABEL_S
        return self._demand.bid(self._state(), least_gap_s) if self._newest else None

    async def take_turn(self) -> None:
        detected = self._newest
        if detected is None or (bid := self._wanted()) is None:
            return
        self._demand.ask(bid.reason)
        if bid.reason is LabelReason.MOTION and self._moving:
            detected, self._moving = self._moving, None
            labels = await self._label_motion(detected)
        else:
            detected = self._farthest[1] if self._farthest else detected
            self._farthest = None
            labels = await self.label(detected.frame)
        self._on_labels(detected, labels)

    async def label(self, frame: Frame) -> Labels:
        """A whole frame, whatever the queue."""
        image = await in_thread(detail, frame, self._detector.stage.model.size)
        width, height = input_size(frame.picture.width, frame.picture.height)
        labels, _ = await self._ask(image, None)
        return labels.placed((width / image.shape[1], height / image.shape[0]))

    async def _label_motion(self, detected: DetectedFrame) -> Labels:
        assert detected.motion is not None
        image = await in_thread(detail, detected.frame, self._detector.stage.model.size)
        size = image.shape[1], image.shape[0]
        crop = _around(detected.scaled(np.array(detected.motion), size), size)
        x1, y1, x2, y2 = map(int, crop)
        labels, cost_s = await self._ask(image[y1:y2, x1:x2], max(x2 - x1, y2 - y1))
        share = (x2 - x1) * (y2 - y1) / (size[0] * size[1])
        self._demand.motion_budget.spend(cost_s if self._realtime else LABEL_S * share)
        scale = detected.size[0] / size[0], detected.size[1] / size[1]
        return within_crop(labels, crop, size).placed(scale)

    async def _ask(self, image: Image, side: int | None) -> tuple[Labels, float]:
        reply = await self._teacher.ask(image, side)
        self.spent_s += reply.cost_s
        check_classes(self._detector.stage, reply.proposals.classes)
        return read_proposals(reply.proposals, self._detector.stage), reply.cost_s


def _around(motion: Floats, size: tuple[int, int]) -> Box:
    """A square in steps of 64 pixels, because the teacher prepares itself for each new shape."""
    wanted = max(2 * float((motion[2:] - motion[:2]).max()), _CROP_SIDE)
    sides = np.minimum(np.ceil(wanted / 64) * 64, size)
    corner = np.clip((motion[:2] + motion[2:] - sides) // 2, 0, size - sides)
    return as_box(np.hstack([corner, corner + sides]))
