"""One camera's clock, and what its learning puts on the dashboard's charts."""

from dataclasses import dataclass

from driftline.domain.history import MarkKind
from driftline.domain.scores import Score
from driftline.storage.recorder import Recorder


@dataclass(slots=True, eq=False)
class CameraTimeline:
    camera: str
    recorder: Recorder
    time_s: float = 0.0
    """Of its newest analysed frame."""

    def mark(self, kind: MarkKind, text: str, stage: str | None = None) -> None:
        self.recorder.mark(self.camera, kind, self.time_s, text, stage)

    def score(self, stage: str, score: Score) -> None:
        self.recorder.score(self.camera, stage, score)
