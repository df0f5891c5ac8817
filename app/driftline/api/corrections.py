"""What a person may say is wrong with an event, and the label that the models get from it."""

from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.frozen_pictures import event_picture
from driftline.api.vocabulary import Vocabulary
from driftline.config.names import quoted, suggestion
from driftline.domain.errors import ConfigError, ConflictError, NotFoundError
from driftline.domain.events import Correction, Event, EventKind
from driftline.domain.pipeline import ClassifyStage
from driftline.domain.samples import (
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Reason,
    Sample,
)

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
        if stage.name in event.attributes or _reaches(event, stage, vocabulary):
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


def _reaches(event: Event, stage: ClassifyStage, vocabulary: Vocabulary) -> bool:
    """A stage on trucks has nothing to say of a car."""
    given = event.attributes.get(stage.upstream, stage.select)
    return event.label in vocabulary.objects_of(stage) and stage.select in (None, given)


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
    sample = await _label(context, event, correction, stage)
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


async def _label(
    context: Context, event: Event, correction: Correction, stage: str
) -> Sample | None:
    camera = context.camera(event.camera)
    try:
        picture, box = await event_picture(context.site, context.store, camera, event.id)
    except NotFoundError:
        return None
    if box is None:
        return None
    is_other_object = correction.stage is None and correction.label != NOT_AN_OBJECT
    question = picture.question(stage, box, Reason.CORRECTED, camera.spec)
    question = replace(
        question,
        boxes=(MarkedBox(box, correction.label),) if is_other_object else (),
        guess=event.attributes.get(stage, event.label),
    )
    await run_in_threadpool(picture.put, context.store.blobs)
    return await run_in_threadpool(context.store.samples.add, question, Answer(correction.label))
