"""Decides when a camera wants the teacher, and puts its questions."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from driftline.adaptation.labels import Labels, check_classes, read_proposals, within_crop
from driftline.adaptation.teacher_queue import Bid, LabelRate, LabelReason, MotionBudget
from driftline.camera.stage_results import DetectedFrame, detail
from driftline.concurrency.tasks import in_thread
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import Box, as_box
from driftline.domain.frames import Frame
from driftline.inference.student import input_size
from driftline.learning.conditions import ConditionSwitcher
from driftline.learning.labelled_frame import Desk
from driftline.learning.detector import DetectorLearner
from driftline.learning.learner import Learner
from driftline.learning.teacher.client import TeacherClient

_MOST_UNREAD = 3
_TEST_GAP_S = 0.35
_EPISODE_GAP_S = 2.0
"""While a stage is learning and there are objects in view, labels come at least this often."""
_MOTION_STALE_S = 10.0
_CROP_SIDE = 256
"""In the teacher's pixels: the least that is cut out around motion, for context."""


class TeacherRequests:
    """The camera as the teacher's pupil. `on_labels` gets each answer, in the student's pixels."""

    def __init__(
        self,
        desk: Desk,
        detector: DetectorLearner,
        learners: Sequence[Learner[Any]],
        conditions: ConditionSwitcher,
        on_labels: Callable[[DetectedFrame, Labels], None],
    ) -> None:
        self._detector = detector
        stage = detector.stage
        self.teacher: TeacherClient = desk.services.library.teacher(stage.model)
        self.unread = 0
        """Answers that the learners have yet to take in."""
        self._desk = desk
        self._stage = stage
        self._learners = learners
        self._conditions = conditions
        self._on_labels = on_labels
        self._rate = LabelRate()
        self._budget = MotionBudget()
        self._newest: DetectedFrame | None = None
        self._farthest: tuple[float, DetectedFrame] | None = None
        self._moving: DetectedFrame | None = None
        self._asked_s = float("-inf")
        self._changed = True
        self._saw_objects = True
        self._asking = False
        self._progress = asyncio.Event()

    def offer(self, detected: DetectedFrame) -> None:
        self._newest = detected
        self._changed |= not detected.still
        self._note_distance(detected)
        if detected.motion and (self._is_learning or detected.own is None):
            self._rate.hurry()
        if detected.motion and detected.own is not None and self._may_ask_about_motion:
            self._moving = detected
        if detected.taught is None:
            if self.bid():
                self.teacher.poke()
        elif self.bid():
            self._spend(detected)
            self._on_labels(detected, detected.taught)
        else:
            self._newest = None

    def bid(self) -> Bid | None:
        detected = self._newest
        if detected is None or self.unread >= _MOST_UNREAD:
            return None
        time_s = detected.frame.time_s
        waited_s = detected.frame.time_s - self._asked_s
        # With no clock to keep, the teacher is asked only as often as it could be in real time.
        paced = not self._desk.services.options.realtime and detected.taught is None
        if paced and waited_s < self.teacher.cost_s:
            return None
        if self._conditions.is_testing:
            return Bid(LabelReason.DRIFT_TEST) if waited_s >= _TEST_GAP_S else None
        if self._moving and time_s - self._moving.frame.time_s > _MOTION_STALE_S:
            self._moving = None
        if self._moving and self._budget.allows(time_s):
            return Bid(LabelReason.MOTION)
        if not self._changed:
            return None
        if detected.own is None and detected.taught is None:
            at_rest = detected.still and not detected.answered
            return Bid(LabelReason.WARMING) if at_rest or self._rate.is_due(time_s) else None
        if self._is_learning:
            if not self._rate.is_due(time_s) and not (
                self._saw_objects and waited_s >= _EPISODE_GAP_S
            ):
                return None
            impact = max(learner.progress.impact or 0.0 for learner in self._learners)
            return Bid(LabelReason.RECOVERY, impact) if impact else Bid(LabelReason.LEARNING)
        return (
            Bid(LabelReason.ROUTINE)
            if self._desk.policy.adapts and self._rate.is_due(time_s)
            else None
        )

    async def take_turn(self) -> None:
        bid = self.bid()
        detected = self._newest
        if bid is None or detected is None:
            return
        self._asking = True
        try:
            if bid.need is LabelReason.MOTION and self._moving:
                detected, self._moving = self._moving, None
                labels = await self._label_motion(detected)
            else:
                self._spend(detected)
                detected = self._farthest[1] if self._farthest else detected
                self._farthest = None
                labels = await self.label(detected.frame)
            self._on_labels(detected, labels)
        finally:
            self._asking = False
            self.note_progress()

    async def label(self, frame: Frame) -> Labels:
        """A whole frame, whatever the queue."""
        image = await in_thread(detail, frame, self._stage.model.size)
        width, height = input_size(frame.picture.width, frame.picture.height)
        labels, _ = await self._ask(image, None)
        return labels.placed((width / image.shape[1], height / image.shape[0]))

    def note_agreement(self, *, agreed: bool, objects: bool) -> None:
        self._saw_objects = objects
        self._rate.adjust(agreed, self.teacher.cost_s)

    def hurry(self) -> None:
        self._rate.hurry()
        self._changed = True

    def note_progress(self) -> None:
        self._progress.set()
        self.teacher.poke()

    async def caught_up(self) -> None:
        """Wait until the camera has every label that it wants. For runs without deadlines."""
        while self._asking or self.unread or self.bid():
            self._progress.clear()
            self.teacher.poke()
            # A bid can lapse with no turn taken, as when an episode ends.
            with suppress(TimeoutError):
                async with asyncio.timeout(0.2):  # Python 3.11's `wait_for` can lose a cancel.
                    await self._progress.wait()

    @property
    def _is_learning(self) -> bool:
        return any(learner.is_learning for learner in self._learners)

    @property
    def _may_ask_about_motion(self) -> bool:
        """A blind student explains no motion, and needs whole frames."""
        return (
            self._desk.policy.adapts or self._is_learning
        ) and not self._detector.progress.is_blind

    def _note_distance(self, detected: DetectedFrame) -> None:
        """A drift test takes, of the frames since its last, the one least like those trained on."""
        if not self._conditions.is_testing:
            self._farthest = None
        elif (distance := self._detector.distance(detected)) >= (self._farthest or (0.0,))[0]:
            self._farthest = distance, detected

    def _spend(self, detected: DetectedFrame) -> None:
        self._asked_s = detected.frame.time_s
        self._newest = None
        self._changed = False
        self._rate.take(detected.frame.time_s)

    async def _label_motion(self, detected: DetectedFrame) -> Labels:
        assert detected.motion is not None
        image = await in_thread(detail, detected.frame, self._stage.model.size)
        size = image.shape[1], image.shape[0]
        crop = _around(detected.scaled(np.array(detected.motion), size), size)
        x1, y1, x2, y2 = map(int, crop)
        labels, cost_s = await self._ask(image[y1:y2, x1:x2], max(x2 - x1, y2 - y1))
        self._budget.spend(cost_s)
        scale = detected.size[0] / size[0], detected.size[1] / size[1]
        return within_crop(labels, crop, size).placed(scale)

    async def _ask(self, image: Image, side: int | None) -> tuple[Labels, float]:
        reply = await self.teacher.ask(image, side)
        self._desk.teacher_s += reply.cost_s
        check_classes(self._stage, reply.proposals.classes)
        return read_proposals(reply.proposals, self._stage), reply.cost_s


def _around(motion: Floats, size: tuple[int, int]) -> Box:
    """A square in steps of 64 pixels, because the teacher prepares itself for each new shape."""
    wanted = max(2 * float((motion[2:] - motion[:2]).max()), _CROP_SIDE)
    sides = np.minimum(np.ceil(wanted / 64) * 64, size)
    corner = np.clip((motion[:2] + motion[2:] - sides) // 2, 0, size - sides)
    return as_box(np.hstack([corner, corner + sides]))
