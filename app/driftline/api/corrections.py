"""What a person may say is wrong with an event, and the label that the models get from it."""

from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.vocabulary import Vocabulary
from driftline.config.names import quoted, suggestion
from driftline.domain.arrays import Image
from driftline.domain.errors import ConfigError, ConflictError, NotFoundError
from driftline.domain.events import Correction, Event, EventKind
from driftline.domain.samples import (
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Question,
    Reason,
    Sample,
    SampleKind,
)
from driftline.domain.status import CameraStatus
from driftline.media.pictures import Size, decode_jpeg, encode_jpeg, resize, shrunk_size
from driftline.storage.blobs import new_key
from driftline.storage.reading import parsed
from driftline.storage.store import Store

_Asked = tuple[Correction, str]
"""A correction, and the stage whose question it answers."""


async def choices_for(context: Context, event: Event) -> dict[str, _Asked]:
    """By label, for an event as it was raised. There are none once its camera is gone."""
    if event.kind in (EventKind.HEALTH, EventKind.DRIFT):
        return {}
    try:
        vocabulary = await Vocabulary.of(context.camera(event.camera))
    except (NotFoundError, ConfigError):
        return {}
    detect = vocabulary.pipeline.detect
    is_region = event.kind is EventKind.REGION
    choices: dict[str, _Asked] = {}
    for stage in vocabulary.pipeline.classifiers:
        if stage.name in event.attributes or event.label in vocabulary.objects_of(stage):
            for name in vocabulary.classes.get(stage.name, ()):
                if name != event.attributes.get(stage.name):
                    choices.setdefault(name, (Correction(name, stage.name), stage.name))
    if detect and not is_region:
        classifier = next((stage for _, stage in choices.values()), detect.name)
        for label in detect.labels:
            if label != event.label:
                choices.setdefault(label, (Correction(label), detect.name))
        # The classifier learns to refuse such a crop, and the detector learns from any answer.
        choices[NOT_AN_OBJECT] = Correction(NOT_AN_OBJECT), classifier
    return choices


async def correct(context: Context, event_id: str, label: str) -> None:
    """An event whose snapshot is gone is corrected in the counts, and teaches nothing."""
    event = await run_in_threadpool(context.store.events.as_raised, event_id)
    if not (choices := await choices_for(context, event)):
        raise ConflictError(
            "This event cannot be corrected: no model of a present camera raised it. "
            "Choose an event of an object or a region."
        )
    if label not in choices:
        raise ConfigError(
            f"{quoted(label)} does not correct this event. {suggestion(label, choices)}"
        )
    correction, stage = choices[label]
    camera = context.camera(event.camera)
    sample = await run_in_threadpool(_label, context.store, camera, event_id, correction, stage)
    if sample:
        await context.site.learn_from([sample])
    await _replace(context, event_id, replace(correction, sample=sample.id if sample else None))


async def take_back(context: Context, event_id: str) -> None:
    await _replace(context, event_id, None)


async def _replace(context: Context, event_id: str, correction: Correction | None) -> None:
    old = await run_in_threadpool(context.store.events.correct, event_id, correction)
    if old and old.sample is not None:
        try:
            await context.site.answer(old.sample, None)
            await run_in_threadpool(context.store.samples.skip, old.sample)
        except NotFoundError:
            pass  # Its answer was taken back on the labelling page, and it has been dropped since.


def _as_analysed(jpeg: bytes, pixels: Image, camera: CameraStatus) -> tuple[bytes, Size]:
    """A snapshot has square pixels, and a model learns from the camera's own."""
    height, width = pixels.shape[:2]
    if camera.size is None or camera.size == camera.shown_size:
        return jpeg, (width, height)
    size = shrunk_size(*camera.size, max(width, height))
    return encode_jpeg(resize(pixels, size), 90), size


def _label(
    store: Store, camera: CameraStatus, event_id: str, correction: Correction, stage: str
) -> Sample | None:
    try:
        event, jpeg = store.events.with_snapshot(event_id)
        pixels = parsed(event.snapshot_key, jpeg, decode_jpeg)
    except NotFoundError:
        return None
    jpeg, (width, height) = _as_analysed(jpeg, pixels, camera)
    x1, y1, x2, y2 = event.box or (0, 0, 0, 0)
    box = x1 * width, y1 * height, x2 * width, y2 * height
    if min(box[2] - box[0], box[3] - box[1]) < 1:
        return None
    # Its own copy, since a person's label outlives the event.
    image_key = new_key("frames", ".jpg")
    store.blobs.put(image_key, jpeg)
    is_other_object = correction.stage is None and correction.label != NOT_AN_OBJECT
    question = Question(
        event.camera,
        stage,
        SampleKind.CROP,
        Reason.CORRECTED,
        event.at,
        0,
        image_key,
        width,
        height,
        box=box,
        boxes=(MarkedBox(box, correction.label),) if is_other_object else (),
        guess=event.attributes.get(stage, event.label),
    )
    return store.samples.add(question, Answer(correction.label))
