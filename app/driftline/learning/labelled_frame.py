"""What the parts of one camera's learning share."""

from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.crop_pool import CropExample
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import Labels
from driftline.adaptation.policies import LearningPolicy
from driftline.camera.stage_results import DetectedFrame
from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec
from driftline.domain.history import MarkKind
from driftline.domain.pipeline import Pipeline
from driftline.engine.services import Services
from driftline.execution.dispatcher import Steps
from driftline.learning.answer_pictures import AnswerPictures

T = TypeVar("T")

PROMPTLY = 4.0
"""The claim on the slack of short work that a label or a verdict is waiting for."""


@dataclass(slots=True, eq=False)
class Desk:
    services: Services
    spec: CameraSpec
    pipeline: Pipeline
    policy: LearningPolicy
    bank: ConditionBank = field(default_factory=ConditionBank)
    account: CpuAccount = field(default_factory=CpuAccount)
    """This camera's learning in the engine's process."""
    teacher_s: float = 0.0
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    time_s: float = 0.0
    """The camera's clock at its newest analysed frame."""
    starting: bool = False
    """A camera's start must not wait for slack, since a full machine may have none."""
    pictures: AnswerPictures = field(init=False)

    def __post_init__(self) -> None:
        self.pictures = AnswerPictures(self.services.store.blobs)

    @property
    def learning_s(self) -> float:
        return self.account.cpu_s + self.teacher_s

    def mark(self, kind: MarkKind, text: str, stage: str | None = None) -> None:
        self.services.recorder.mark(self.spec.name, kind, self.time_s, text, stage)

    async def in_slack(
        self, steps: Steps[T], weight: float = PROMPTLY, *, at_once: bool = False
    ) -> T:
        """`at_once` is for work that a partition is standing aside for."""
        if self.starting or at_once:
            return await in_thread(self.account.charge, partial(_all_at_once, steps))
        return await self.services.dispatcher.in_slack(steps, weight, self.account)


def _all_at_once(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


@dataclass(slots=True, eq=False)
class LabelledFrame:
    """One frame that the teacher has labelled, in the form that each stage learns from."""

    detected: DetectedFrame
    labels: Labels
    """In the student's pixels, each with the track that it was served on."""
    frame: FrameExample | None = None
    crops: dict[str, list[CropExample]] = field(default_factory=dict)
    """By stage."""
    spread: dict[str, list[CropExample]] = field(default_factory=dict)
    """Crops of tracks that have ended since the last lesson, with the teacher's class for each."""

    @property
    def time_s(self) -> float:
        return self.detected.frame.time_s
