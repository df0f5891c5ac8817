"""What a person may say about one camera's pictures."""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool

from driftline.config.camera_pipeline import camera_pipeline
from driftline.config.names import quoted, suggestion
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError
from driftline.domain.pipeline import ClassifyStage, Pipeline
from driftline.domain.samples import CHECKED, NOT_AN_OBJECT, Answer, Question, SampleKind
from driftline.domain.status import CameraStatus


@dataclass(frozen=True, slots=True)
class Vocabulary:
    pipeline: Pipeline
    classes: Mapping[str, tuple[str, ...]]
    """By stage, with those that people added."""

    @classmethod
    async def of(cls, camera: CameraStatus) -> "Vocabulary":
        pipeline = await run_in_threadpool(camera_pipeline, camera.spec)
        return cls(pipeline, {stage.name: stage.classes for stage in camera.stages})

    def classifier(self, name: str | None) -> ClassifyStage | None:
        return next((stage for stage in self.pipeline.classifiers if stage.name == name), None)

    def objects_of(self, stage: ClassifyStage) -> tuple[str, ...]:
        """The detected objects that can reach this stage."""
        if upstream := self.classifier(stage.upstream):
            return self.objects_of(upstream)
        labels = self.pipeline.detect.labels if self.pipeline.detect else ()
        reads_regions = stage.upstream not in self.classes
        return () if reads_regions else tuple(x for x in labels if stage.select in (None, x))

    def drawable(self) -> list[tuple[str, str | None]]:
        """What a drawn box may be: an object, alone or with one of its classes."""
        labels = self.pipeline.detect.labels if self.pipeline.detect else ()
        with_class = (
            (label, kind)
            for stage in self.pipeline.classifiers
            for label in self.objects_of(stage)
            for kind in self.classes.get(stage.name, ())
        )
        return [*((label, None) for label in labels), *with_class]

    def answers(self, question: Question) -> tuple[str, ...]:
        if question.kind is SampleKind.FRAME:
            return (CHECKED,)
        detect = self.pipeline.detect
        if detect and question.stage == detect.name:
            return detect.labels
        return self.classes.get(question.stage, ())

    def check(self, question: Question, answer: Answer) -> None:
        allowed = self.answers(question)
        if question.kind is SampleKind.CROP:
            allowed += (NOT_AN_OBJECT,)
        if answer.label not in allowed:
            raise ConfigError(
                f"{quoted(answer.label)} does not answer this sample. "
                f"{suggestion(answer.label, allowed)}"
            )
        if any(index >= len(question.boxes) for index in answer.wrong):
            raise ConfigError(f"This sample has {len(question.boxes)} boxes, counted from 0.")
        if answer.box is not None:
            if question.kind is not SampleKind.CROP:
                raise ConfigError(
                    "A whole frame has no `box` of its own. To mend one of its boxes, list that "
                    "in `wrong` and the right one in `missed`."
                )
            _check_box(answer.box, question)
        if answer.kind is not None:
            detect = self.pipeline.detect
            if question.kind is not SampleKind.CROP or not detect or question.stage != detect.name:
                raise ConfigError(
                    "Only a crop of the detect stage takes a `kind`. Give the class as `label`."
                )
            self._check_drawable(answer.label, answer.kind)
        for marked in answer.missed:
            _check_box(marked.box, question)
            self._check_drawable(marked.label, marked.kind)

    def _check_drawable(self, label: str, kind: str | None) -> None:
        if (label, kind) not in self.drawable():
            raise ConfigError(
                f"This camera does not look for {quoted(kind or label)}. "
                "Use one of the sample's `drawable` pairs."
            )


def _check_box(box: Box, question: Question) -> None:
    x1, y1, x2, y2 = box
    if not (min(x1, y1) >= 0 and x2 <= question.width and y2 <= question.height):
        raise ConfigError(f"Keep boxes inside the {question.width}×{question.height} frame.")
    if not (x1 < x2 and y1 < y2):
        raise ConfigError("A box is x1, y1, x2, y2, from its top left to its bottom right corner.")
