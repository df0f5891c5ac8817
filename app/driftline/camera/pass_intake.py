"""Takes what the teacher has found, in time or late, into a camera's tracks and usual motion."""

from dataclasses import dataclass

import numpy as np

from driftline.adaptation.amendments import are_removable
from driftline.adaptation.labels import Labels
from driftline.analytics.background import thumbnail
from driftline.analytics.scene import Scene
from driftline.analytics.tracking import Tracking
from driftline.analytics.unexplained import UnexplainedMotion
from driftline.camera.detect_step import DetectStep
from driftline.camera.inbox import TeacherLabels
from driftline.camera.student_rung import of_labels
from driftline.camera.teacher_rung import TeacherRung
from driftline.domain.arrays import Floats, Mask
from driftline.domain.detections import Detections


@dataclass(eq=False)
class PassIntake:
    """Part of a `DetectRunner`."""

    _untaught: frozenset[int]
    _scene: Scene
    _teacher: TeacherRung
    _tracking: Tracking
    _motion: UnexplainedMotion
    taught_index: int = -1
    """Of the last frame that the teacher has seen whole."""

    def take(
        self,
        step: DetectStep,
        taught: Labels,
        reported: Detections,
        following: Floats,
        assisting: frozenset[int],
    ) -> None:
        """`reported` are the student's boxes, and `following` those carried from earlier passes."""
        scene = self._scene
        labels = step.taught = self._teacher.allowed(taught, scene.picture, step.guidance.vetoes)
        moving = self._teacher.note_moving(labels, scene.picture, scene.background.pixels)
        known = np.concatenate([labels.found.boxes[moving], following])
        if not step.frame.damaged:
            self._motion.clear(scene.small, scene.background.thumbnail, known, labels.region)
        if step.guidance.is_direct:
            is_checked = np.isin(labels.found.labels, list(step.guidance.removes & step.trusted))
            wanted = labels.reported & ~(is_checked & are_removable(labels, moving))
            # All are held, or the student's bicycle would stand for its rider too.
            reported = of_labels(reported, self._untaught)
        else:
            assisted = assisting.intersection(reported.labels.tolist())
            wanted = self._worth_holding(labels, step.trusted)
            wanted &= labels.sure | ~np.isin(labels.found.labels, list(assisted))
        is_new = self._tracking.take_pass(
            scene, reported, labels.found, wanted, labels.sure, labels.kinds, labels.region
        )
        is_fruitful = bool((is_new & moving).any()) and not self._teacher.demand.is_busy
        self._teacher.demand.note_pass(step.frame.time_s, is_fruitful=is_fruitful)
        self.taught_index = step.frame.index

    def take_late(self, message: TeacherLabels) -> None:
        earlier = message.detected
        labels = self._teacher.allowed(message.labels, earlier.picture, None)
        moving = self._teacher.note_moving(labels, earlier.picture, earlier.background)
        smalls = thumbnail(earlier.picture), thumbnail(earlier.background)
        self._motion.clear(*smalls, labels.found.boxes[moving], labels.region)
        new = labels[self._worth_holding(labels, earlier.trusted)]
        self._tracking.take_late(
            earlier.picture,
            earlier.frame.time_s,
            earlier.found[: earlier.own_count if earlier.is_behind else None],
            labels.found,
            new.found,
            new.kinds,
            labels.region,
            may_move=message.follow,
            replaces=message.follow and earlier.is_behind,
        )
        if labels.region is None:
            self.taught_index = max(self.taught_index, earlier.frame.index)

    def _worth_holding(self, labels: Labels, trusted: frozenset[int]) -> Mask:
        """On a busy camera a trusted student is the better judge, unless the teacher is sure."""
        is_students = np.isin(labels.found.labels, list(trusted)) & self._teacher.demand.is_busy
        return np.where(is_students, labels.sure, labels.reported)
