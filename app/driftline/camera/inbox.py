"""The one way in which anything outside changes how a camera's frames are served."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from driftline.adaptation.heads import Heads
from driftline.adaptation.labels import Labels
from driftline.analytics.corrected_objects import CorrectedObject
from driftline.camera.stage_results import DetectedFrame
from driftline.inference.student_compiler import Student


@dataclass(frozen=True, slots=True)
class InstallStudent:
    stage: str
    student: Student
    version: str


@dataclass(frozen=True, slots=True)
class InstallHeads:
    stage: str
    heads: Heads
    version: str
    is_corrected: bool = False
    """They have learned from people."""


@dataclass(frozen=True, slots=True)
class TeacherLabels:
    """Report what the teacher found in an earlier frame. `follow` does so even as it moves."""

    stage: str
    detected: DetectedFrame
    labels: Labels
    follow: bool


@dataclass(frozen=True, slots=True)
class Corrections:
    """All of people's answers that may still hold for an object in view, oldest first."""

    stage: str
    objects: tuple[CorrectedObject, ...]


Install: TypeAlias = InstallStudent | InstallHeads
Message: TypeAlias = Install | TeacherLabels | Corrections


class Inbox:
    """For the event loop. A stage's worker empties that stage's queue before its next frame."""

    def __init__(self, installed: Iterable[Install] = ()) -> None:
        self.installed = {each.stage: each for each in installed}
        """Each stage's newest model."""
        self._corrections: dict[str, Corrections] = {}
        self._queues: dict[str, deque[Message]] = defaultdict(deque)

    @property
    def is_empty(self) -> bool:
        return not any(self._queues.values())

    def post(self, message: Message) -> None:
        if isinstance(message, Install):
            self.installed[message.stage] = message
        elif isinstance(message, Corrections):
            self._corrections[message.stage] = message
        self._queues[message.stage].append(message)

    def open(self, stage: str) -> deque[Message]:
        """A queue that begins with the stage's model. Whoever had the last one gets no more."""
        lasting = self.installed.get(stage), self._corrections.get(stage)
        self._queues[stage] = deque(message for message in lasting if message)
        return self._queues[stage]
