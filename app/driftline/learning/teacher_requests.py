"""Asks the teacher for a camera's labels, when its `LabelDemand` wants them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.label_demand import LabelDemand, LearningState, OfferedFrame
from driftline.adaptation.labels import Labels, check_classes, merge_tiles
from driftline.adaptation.teacher_queue import Bid, LabelReason
from driftline.analytics.templates import is_scenery
from driftline.camera.cutouts import Cutout, full_search
from driftline.camera.stage_results import DetectedFrame
from driftline.concurrency.tasks import in_thread, log_failure
from driftline.domain.boxes import SAME_OBJECT_IOU, iou
from driftline.domain.detections import Proposals
from driftline.domain.errors import ModelError
from driftline.domain.results import Standing
from driftline.domain.second_look import Verdict
from driftline.learning.detector import DetectorLearner
from driftline.learning.lockstep import LABEL_S
from driftline.learning.teacher.client import RETRY_S, Teacher

_MOST_CLOSE_UPS = 2
"""For one late answer. More would make the next one later still."""


@dataclass(eq=False)
class TeacherRequests:
    """A `Bidder`."""

    teacher: Teacher
    _detector: DetectorLearner
    _demand: LabelDemand
    _state: Callable[[], LearningState]
    _on_labels: Callable[[DetectedFrame, Labels, Sequence[Standing] | None], None]
    """Gets what the teacher found, in the student's pixels. A late answer comes with standings."""
    _realtime: bool
    """Otherwise the camera takes its own turns, between two frames."""

    def __post_init__(self) -> None:
        self.spent_s = 0.0
        """The teacher's CPU time on this camera."""
        self.error: str | None = None
        """Why this teacher can be of no use to the camera, which then asks it no more."""
        self._stage = self._detector.stage.as_labelled
        self._is_named = self._detector.stage.model.teacher is not None
        self._enlarged_s = 0.0
        """The cost of the last label, if that took more than the teacher's own size."""
        self._all_labels = frozenset(range(len(self._stage.objects)))
        self._retry_s = 0.0
        self._newest: DetectedFrame | None = None
        self._moving: DetectedFrame | None = None
        self._farthest: tuple[float, DetectedFrame] | None = None

    @property
    def label_cost_s(self) -> float:
        return max(self.teacher.cost_s, self._enlarged_s) if self._realtime else LABEL_S

    def offer(self, detected: DetectedFrame) -> None:
        state = self._state()
        time_s = detected.frame.time_s
        framing = detected.framing
        is_whole = framing is not None and len(framing.tiles()) == 1
        frame = OfferedFrame(
            time_s,
            detected.still,
            detected.is_known,
            is_watched=detected.has_student or not detected.is_behind,
            has_motion=detected.motion is not None,
            has_more=not (framing and is_whole and framing.side >= self._stage.model.size),
        )
        if self._demand.offer(frame, state):
            self._moving = detected
        self._newest = detected
        # Where the teacher knows better, a pass would teach the student the detector's mistakes.
        is_label = not (detected.is_reduced or detected.is_direct or self._is_named)
        taught = detected.taught if is_label else None
        if taught is not None and self._demand.takes_pass(time_s, state):
            self._farthest = None
            self._on_labels(detected, taught, None)
            return
        # A drift test takes, of the frames since its last, the one least like those trained on.
        if not state.is_testing:
            self._farthest = None
        elif (distance := self._detector.distance(detected)) >= (self._farthest or (0.0,))[0]:
            self._farthest = distance, detected
        if self.bid():
            self.teacher.poke()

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
        return (
            self._demand.bid(self._state(), least_gap_s)
            if self._newest and not self.error
            else None
        )

    async def take_turn(self) -> None:
        detected = self._newest
        if detected is None or (bid := self._wanted()) is None:
            return
        self._demand.ask(bid.reason)
        if is_motion := bid.reason is LabelReason.MOTION and self._moving is not None:
            assert self._moving is not None
            detected, self._moving = self._moving, None
            labels = await self._label_motion(detected)
        else:
            detected = self._farthest[1] if self._farthest else detected
            self._farthest = None
            labels = await self._label(detected)
        is_checked = detected.is_behind or (is_motion and detected.trusted != self._all_labels)
        self._on_labels(detected, labels, await self._standings(detected, labels, is_checked))

    async def _label(self, detected: DetectedFrame) -> Labels:
        framing = detected.framing
        assert framing is not None
        if is_enlarged := detected.is_direct and not self._is_named:
            framing = framing.enlarged(
                self._stage.model.size, (await self.teacher.ready()).takes_any_size
            )
        before_s = self.spent_s
        cutouts = await in_thread(full_search, detected.frame, framing, self._stage.model)
        tiles = [each.labels(await self._ask(each), self._stage) for each in cutouts]
        self._enlarged_s = (self.spent_s - before_s) * is_enlarged
        return merge_tiles(tiles)

    async def _label_motion(self, detected: DetectedFrame) -> Labels:
        assert detected.motion is not None
        cutout = await in_thread(Cutout.around, detected.frame, detected.motion, self._stage.model)
        before_s = self.spent_s
        labels = cutout.labels(await self._ask(cutout), self._stage)
        stated_s = LABEL_S * (cutout.side / self._stage.model.size) ** 2
        self._demand.motion_budget.spend(self.spent_s - before_s if self._realtime else stated_s)
        return labels

    async def _standings(
        self, detected: DetectedFrame, labels: Labels, is_checked: bool
    ) -> list[Standing]:
        """With `is_checked`, a few that no track has confirmed get a close-up."""
        found = labels.found
        scenery = is_scenery(detected.picture, detected.background, found.boxes)
        scenery &= detected.frame.name is None
        standings = [Standing.SCENERY if x else Standing.UNCONFIRMED for x in scenery.tolist()]
        known = detected.found.boxes[: len(detected.standings)]
        known = known[np.array([x is Standing.CONFIRMED for x in detected.standings], bool)]
        is_new = iou(found.boxes, known).max(axis=1, initial=0) < SAME_OBJECT_IOU
        rows = np.flatnonzero(labels.reported & ~scenery & is_new & is_checked)
        for row in rows[:_MOST_CLOSE_UPS].tolist():
            box = found.boxes[row]
            cutout = await in_thread(Cutout.close_up, detected.frame, box, self._stage.model)
            look = cutout.second_look(await self._ask(cutout), self._stage, box, found.labels[row])
            if look.verdict is Verdict.AGREES:
                standings[row] = Standing.CONFIRMED
        return standings

    async def _ask(self, cutout: Cutout) -> Proposals:
        is_usual = cutout.is_whole and self._stage.model.size >= cutout.side == max(
            cutout.image.shape[:2]
        )
        reply = await self.teacher.ask(cutout.image, None if is_usual else cutout.side)
        self.spent_s += reply.cost_s
        try:
            check_classes(self._stage, reply.proposals.classes)
        except ModelError as error:
            self.error = str(error)
            raise
        return reply.proposals
