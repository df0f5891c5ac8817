"""The labelling queue."""

from collections.abc import Iterable
from itertools import chain, zip_longest
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, NonNegativeInt
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context, Ctx
from driftline.api.fields import Body, BoxIn, CameraFilter, Text, filled
from driftline.api.vocabulary import Vocabulary
from driftline.domain.boxes import Box
from driftline.domain.errors import NotFoundError
from driftline.domain.pipeline import Pipeline
from driftline.domain.samples import Answer, MarkedBox, Reason, Sample, SampleKind
from driftline.media.pictures import decode_jpeg
from driftline.storage.reading import read_whole
from driftline.storage.samples import Samples

router = APIRouter(prefix="/api/samples", tags=["labelling"])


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
    kind: SampleKind
    reason: Reason
    asked_at: float
    frame: int
    width: int
    height: int
    box: Box | None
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
    missed: Annotated[tuple[MissedBox, ...], Field(max_length=500)] = ()
    wrong: Annotated[tuple[NonNegativeInt, ...], Field(max_length=500)] = ()


@router.get("")
async def queue(
    context: Ctx,
    camera: CameraFilter = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> list[SampleOut]:
    """Drifted samples first, with the random audit mixed in."""
    stages = set(context.stages(camera))
    waiting = await run_in_threadpool(_waiting, context.store.samples, camera, stages, limit)
    return await _shown(context, waiting)


@router.get("/{id}")
async def get_sample(id: int, context: Ctx) -> SampleOut:
    return (await _shown(context, [await run_in_threadpool(context.store.samples.get, id)]))[0]


@router.get("/{id}/image", response_class=Response)
def sample_image(id: int, context: Ctx) -> Response:
    """The whole frame. A crop is the sample's `box` of it."""
    sample = context.store.samples.get(id)
    try:
        jpeg = read_whole(context.store.blobs, sample.question.image_key, decode_jpeg)
    except NotFoundError:
        if sample.answer is None:  # Nobody can answer it, so it leaves the queue.
            context.store.samples.skip(id)
        raise
    return Response(jpeg, media_type="image/jpeg")


@router.put("/{id}/label")
async def label(id: int, body: LabelIn, context: Ctx) -> SampleOut:
    """Replies once the answer is on the disk."""
    question = (await run_in_threadpool(context.store.samples.get, id)).question
    missed = tuple(MarkedBox(drawn.box, drawn.label, drawn.kind) for drawn in body.missed)
    answer = Answer(body.label, missed, tuple(sorted(set(body.wrong))))
    vocabulary = await Vocabulary.of(context.camera(question.camera))
    vocabulary.check(question, answer)
    return _sample_out(await context.site.answer(id, answer), vocabulary)


@router.delete("/{id}/label")
async def take_back(id: int, context: Ctx) -> SampleOut:
    return (await _shown(context, [await context.site.answer(id, None)]))[0]


def _waiting(
    samples: Samples, camera: str | None, stages: set[tuple[str, str]], limit: int
) -> list[Sample]:
    found = samples.queue(camera, None, limit)
    if all((sample.question.camera, sample.question.stage) in stages for sample in found):
        return found
    # Samples outlive their camera or pipeline, and must not crowd out the ones that matter.
    queues = [samples.queue(name, stage, limit) for name, stage in sorted(stages)]
    return [sample for sample in chain(*zip_longest(*queues)) if sample][:limit]


async def _shown(context: Context, samples: Iterable[Sample]) -> list[SampleOut]:
    cameras = {status.spec.name: status for status in context.site.cameras()}
    pipelines: dict[str, Pipeline] = {}
    shown = []
    for sample in samples:
        vocabulary = Vocabulary(Pipeline("", None, ()), {})
        if camera := cameras.get(sample.question.camera):
            vocabulary = await Vocabulary.of(camera, pipelines.get(camera.spec.pipeline))
            pipelines[camera.spec.pipeline] = vocabulary.pipeline
        shown.append(_sample_out(sample, vocabulary))
    return shown


def _sample_out(sample: Sample, vocabulary: Vocabulary) -> SampleOut:
    question = sample.question
    answer = sample.answer
    return filled(
        SampleOut,
        sample,
        question,
        classes=vocabulary.answers(question),
        label=answer.label if answer else None,
        missed=answer.missed if answer else (),
        wrong=answer.wrong if answer else (),
        drawable=[Drawable(label=label, kind=kind) for label, kind in vocabulary.drawable()],
        extendable=vocabulary.classifier(question.stage) is not None,
    )
