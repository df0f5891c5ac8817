"""The student's part in a camera's detect stage."""

import numpy as np

from driftline.analytics.scene import Scene
from driftline.camera.inbox import InstallStudent
from driftline.domain.detections import Detections
from driftline.inference.student_compiler import Student, StudentCompiler


class StudentRung:
    """Part of a `DetectRunner`. It runs the student once at most for each picture."""

    def __init__(self, compiler: StudentCompiler) -> None:
        self.model: Student | None = None
        self.name = ""
        self._compiler = compiler
        self._found: Detections | None = None

    @property
    def has_run(self) -> bool:
        return self._found is not None

    def install(self, message: InstallStudent) -> None:
        self.model = message.student
        self.name = f"student {message.version}"

    def advance(self) -> None:
        """The scene has a new picture."""
        self._found = None

    def detect(self, scene: Scene, labels: frozenset[int]) -> Detections:
        """Its boxes of these labels, the doubtful ones too."""
        if self.model is None or not labels:
            return Detections.empty()
        if self._found is None:
            if scene.size != self.model.size:
                self.model = self._compiler.compile(self.model.weights, scene.size)
            self._found = self.model.detect(scene.picture, scene.background.pixels)
        return of_labels(self._found, labels)


def of_labels(found: Detections, labels: frozenset[int]) -> Detections:
    return found[np.array([label in labels for label in found.labels.tolist()], bool)]
