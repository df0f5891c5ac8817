"""Looks for motion that a camera's models have not explained, and says what the teacher is owed."""

import numpy as np

from driftline.adaptation.foreground_demand import ForegroundDemand
from driftline.analytics.scene import Scene
from driftline.analytics.tracking import Tracked
from driftline.analytics.unexplained import Motion, UnexplainedMotion
from driftline.camera.detect_step import DetectStep
from driftline.domain.arrays import Floats
from driftline.domain.boxes import Box, areas, as_box, no_boxes, overlaps
from driftline.domain.frames import NEW_VIEW_S
from driftline.domain.pipeline import DetectStage

_SMALL_SHARE = 0.01
"""Of the picture. Motion this small may be an object that only a crop will show the teacher."""


class MotionWatch:
    """Part of a `DetectRunner`."""

    def __init__(
        self, stage: DetectStage, scene: Scene, motion: UnexplainedMotion, demand: ForegroundDemand
    ) -> None:
        self._labels = frozenset(range(len(stage.objects)))
        self._scene = scene
        self._motion = motion
        self._demand = demand
        self._due_s = 0.0

    def find(self, step: DetectStep, explained: Floats) -> Motion:
        time_s = step.frame.time_s
        is_seldom = self._demand.is_busy and step.trusted == self._labels
        if step.frame.fault or (is_seldom and time_s < self._due_s):
            return Motion(no_boxes(), is_sought=False)
        self._due_s = time_s + NEW_VIEW_S
        scene = self._scene
        behind = scene.background.thumbnail
        return self._motion.find(scene.small, scene.earlier, behind, explained, time_s)

    def note_strangers(self, motion: Motion, tracked: Tracked, *, is_empty: bool) -> None:
        """`is_empty`: the teacher has looked at this frame, and left nobody to be confirmed."""
        patches = motion.patches
        if len(patches):
            movers = tracked.found.boxes[tracked.is_visitor & ~tracked.at_rest]
            patches = patches[~overlaps(patches, movers).any(axis=1)]
        self._demand.note_strange(float(areas(patches).max(initial=0)), is_empty=is_empty)

    def to_examine(self, step: DetectStep, motion: Motion, tracked: Tracked) -> Box | None:
        """What the teacher should see in the background, since a pass will not settle it."""
        patches = motion.patches
        if len(patches):
            visitors = tracked.found.boxes[tracked.is_visitor]
            patches = patches[~overlaps(patches, visitors).any(axis=1)]
        if step.taught is not None:
            width, height = self._scene.size
            patches = patches[areas(patches) <= _SMALL_SHARE * width * height]
        elif not (step.is_behind or self._demand.is_busy):
            patches = no_boxes()
        waiting = np.concatenate([patches, tracked.stopped])
        return as_box(waiting[0]) if len(waiting) else None
