"""Packs the frames through which a person's answer may later be followed."""

import math
import time

from driftline.adaptation.examples import FrameExample, Moment, pack
from driftline.adaptation.labels import Labels
from driftline.adaptation.lighting import embed
from driftline.analytics.scene import Scene
from driftline.domain.detections import Detections
from driftline.domain.frames import REPEAT_S, Frame
from driftline.domain.pipeline import DetectStage

_BACKGROUND_S = 0.75  # It changes slowly, so a few frames share one.


class FrameKeeper:
    """Part of a `DetectRunner`."""

    def __init__(self, stage: DetectStage) -> None:
        self._stage = stage
        self._kept_s = self._background_s = -math.inf
        self._background = b""

    def keep(self, frame: Frame, scene: Scene, served: Detections) -> FrameExample | None:
        """None if it is too like the last, or has nothing to do with its neighbours."""
        if frame.time_s - self._kept_s < REPEAT_S or frame.damaged or not scene.is_fixed:
            return None
        self._kept_s = frame.time_s
        if frame.time_s - self._background_s >= _BACKGROUND_S:
            self._background_s = frame.time_s
            self._background = pack(scene.background.pixels)
        return FrameExample(
            pack(scene.picture),
            self._background,
            scene.size,
            Labels.doubtful(served, self._stage),
            embed(scene.small),
            frame.time_s,
            has_teacher=False,
            moment=Moment(time.time(), frame.index, frame.time_s),
        )

    def note_cut(self) -> None:
        self._background_s = -math.inf
