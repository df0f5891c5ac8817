"""When the soak's streams fail, and how."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from driftline.benchmarks.rtsp_rig import RtspRig

_LENGTH_S = (10.0, 25.0)
_CALM_S = (15.0, 30.0)
"""Longer than a reader's longest back-off, so that each failure meets a working stream."""


class Disruption(StrEnum):
    CUT = "cut"
    """One stream ends."""
    STALL = "stall"
    """One stream's connection stays open and silent."""
    RESTART = "restart"
    """The RTSP server is killed, with all its streams."""


@dataclass(frozen=True, slots=True)
class Disturbance:
    kind: Disruption
    cameras: tuple[str, ...]
    start_s: float
    end_s: float

    def begin(self, rig: RtspRig) -> None:
        if self.kind is Disruption.RESTART:
            rig.stop()
        elif self.kind is Disruption.STALL:
            rig.stall(self.cameras[0])
        else:
            rig.cut(self.cameras[0])

    def end(self, rig: RtspRig, clips: Mapping[str, Path]) -> None:
        if self.kind is Disruption.RESTART:
            rig.start()
        elif self.kind is Disruption.STALL:
            rig.cut(self.cameras[0])
        for camera in self.cameras:
            rig.publish(camera, clips[camera])


def disturbances(cameras: Sequence[str], seconds: float, seed: int) -> Iterator[Disturbance]:
    """One at a time, each kind once in every three, and with time to recover from the last."""
    rng = random.Random(seed)
    end_s = 0.0
    while True:
        for kind in rng.sample(list(Disruption), len(Disruption)):
            start_s = end_s + rng.uniform(*_CALM_S)
            end_s = start_s + rng.uniform(*_LENGTH_S)
            if end_s + _CALM_S[0] > seconds:
                return
            hit = cameras if kind is Disruption.RESTART else [rng.choice(cameras)]
            yield Disturbance(kind, tuple(hit), start_s, end_s)
