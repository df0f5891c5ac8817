"""Samples and answers, as requests and replies have them."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field, NonNegativeInt
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.fields import Body, BoxIn, Text, filled
from driftline.api.vocabulary import Vocabulary
from driftline.config.camera_pipeline import camera_pipeline
from driftline.config.pipelines import load_pipeline
from driftline.domain.boxes import Box
from driftline.domain.pipeline import Pipeline
from driftline.domain.samples import Answer, MarkedBox, Question, Reason, Sample, SampleKind
from driftline.domain.status import CameraStatus

MOST_AT_ONCE = 500
"""Samples in one request or reply."""

SampleId: TypeAlias = Annotated[int, Field(ge=1, le=2**53)]
Subject: TypeAlias = Literal["frame", "object", "class", "region"]


class Drawable(BaseModel):
    label: str
    kind: str | None


class SampleOut(BaseModel):
    """`label` is null until it is answered: with one of `classes`, or a crop's `not an object`."""

    id: int
    camera: str
    stage: str
    classes: tuple[str, ...]
    label: str | None
    label_kind: str | None = Field(description="The `kind` that was given with `label`.")
    answered_at: float | None
    kind: SampleKind
    subject: Subject = Field(description="What is asked. Only an `object` takes a `kind`.")
    reason: Reason
    asked_at: float
    frame: int
    width: int
    height: int
    box: Box | None = Field(description="The crop, as the person left it.")
    asked_box: Box | None = Field(description="The crop, before any mending.")
    boxes: tuple[MarkedBox, ...]
    guess: str | None
    guess_score: float | None
    missed: tuple[MarkedBox, ...]
    wrong: tuple[int, ...]
    drawable: list[Drawable]
    extendable: bool


class MissedBox(Body):
    box: BoxIn
    label: Text
    kind: Text | None = None


class LabelIn(Body):
    label: Text
    kind: Text | None = None
    box: BoxIn | None = None
    missed: Annotated[tuple[MissedBox, ...], Field(max_length=500)] = ()
    wrong: Annotated[tuple[NonNegativeInt, ...], Field(max_length=500)] = ()
    answered_at: float | None = Field(
        None, description="The sample's, as you saw it. If it is given and has changed: 409."
    )

    def answer(self) -> Answer:
        missed = tuple(MarkedBox(drawn.box, drawn.label, drawn.kind) for drawn in self.missed)
        return Answer(self.label, missed, tuple(sorted(set(self.wrong))), self.box, self.kind)


class SeenSample(Body):
    id: SampleId
    answered_at: float | None = Field(description="As you saw it. If it has changed: 409.")


class SeenSamples(Body):
    samples: Annotated[list[SeenSample], Field(max_length=MOST_AT_ONCE)]

    def seen(self) -> dict[int, float | None]:
        return {sample.id: sample.answered_at for sample in self.samples}


class LabelsIn(SeenSamples):
    label: Text | None = Field(description="Null takes their answers back.")
    kind: Text | None = None


class LabelPage(BaseModel):
    total: int
    samples: list[SampleOut]


async def shown(context: Context, samples: Sequence[Sample]) -> list[SampleOut]:
    names = {sample.question.camera for sample in samples}
    cameras = [camera for camera in context.site.cameras() if camera.spec.name in names]
    vocabularies = await run_in_threadpool(_vocabularies, cameras)
    removed = Vocabulary(Pipeline("", None, ()), {})
    return [_shown(each, vocabularies.get(each.question.camera, removed)) for each in samples]


def _vocabularies(cameras: Sequence[CameraStatus]) -> dict[str, Vocabulary]:
    """A pipeline's file is read once, however many cameras use it."""
    written = {name: load_pipeline(name) for name in {each.spec.pipeline for each in cameras}}
    return {
        camera.spec.name: Vocabulary(
            camera_pipeline(camera.spec, written[camera.spec.pipeline]),
            {stage.name: stage.classes for stage in camera.stages},
        )
        for camera in cameras
    }


def _shown(sample: Sample, vocabulary: Vocabulary) -> SampleOut:
    question = sample.question
    answer = sample.answer
    return filled(
        SampleOut,
        sample,
        question,
        classes=vocabulary.answers(question),
        label=answer.label if answer else None,
        label_kind=answer.kind if answer else None,
        subject=_subject(question, vocabulary),
        asked_box=question.box,
        missed=answer.missed if answer else (),
        wrong=answer.wrong if answer else (),
        drawable=[Drawable(label=label, kind=kind) for label, kind in vocabulary.drawable()],
        extendable=vocabulary.classifier(question.stage) is not None,
    )


def _subject(question: Question, vocabulary: Vocabulary) -> Subject:
    if question.kind is SampleKind.FRAME:
        return "frame"
    if stage := vocabulary.classifier(question.stage):
        return "class" if vocabulary.objects_of(stage) else "region"
    return "object"
