"""The student's part in a camera's detect stage."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from driftline.analytics.scene import Scene
from driftline.camera.inbox import InstallStudent
from driftline.domain.detections import Detections
from driftline.inference.student_compiler import StudentCompiler
from driftline.inference.student_runner import Student, detect_together


class StudentRung:
    """Part of a `DetectRunner`. It runs the student once at most for each picture."""

    def __init__(self, compiler: StudentCompiler) -> None:
        self.model: Student | None = None
        self.name = ""
        self._compiler = compiler
        self.found: Detections | None = None

    @property
    def has_run(self) -> bool:
        return self.found is not None

    def install(self, message: InstallStudent) -> None:
        self.model = message.student
        self.name = f"student {message.version}"

    def advance(self) -> None:
        """The scene has a new picture."""
        self.found = None

    def detect(self, scene: Scene, labels: frozenset[int]) -> Detections:
        """Its boxes of these labels, the doubtful ones too."""
        if self.model is None or not labels:
            return Detections.empty()
        if self.found is None:
            if scene.size != self.model.size:
                self.model = self._compiler.compile(self.model.weights, scene.size)
            self.found = self.model.detect(scene.picture, scene.background.pixels)
        return of_labels(self.found, labels)


StudentTurn: TypeAlias = tuple[StudentRung, Scene] | None


def run_together(turns: Iterable[StudentTurn]) -> None:
    """One pass for several cameras' students, whose boxes each then has ready."""
    due = [(rung, scene, rung.model) for rung, scene in filter(None, turns) if rung.model]
    found = detect_together(
        [student for _, _, student in due],
        [scene.picture for _, scene, _ in due],
        [scene.background.pixels for _, scene, _ in due],
    )
    for (rung, _, _), own in zip(due, found, strict=True):
        rung.found = own


def of_labels(found: Detections, labels: frozenset[int]) -> Detections:
    wanted = [label in labels for label in found.labels.tolist()]
    return found if all(wanted) else found[np.array(wanted)]
