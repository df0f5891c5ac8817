"""Checks people's answers, stores them, and has the cameras learn from them."""

from collections.abc import Sequence
from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.vocabulary import Vocabulary
from driftline.domain.samples import NOT_AN_OBJECT, Answer, MarkedBox, Sample


async def checked(
    context: Context, answers: Sequence[tuple[Sample, Answer | None]]
) -> list[tuple[Sample, Answer | None]]:
    """Each as it is to be stored. Raises `ConfigError` if one does not fit its sample."""
    cameras = {sample.question.camera for sample, answer in answers if answer}
    vocabularies = {name: await Vocabulary.of(context.camera(name)) for name in cameras}
    for sample, answer in answers:
        if answer:
            vocabularies[sample.question.camera].check(sample.question, answer)
    return [(each, answer and _with_own_box_in_step(each, answer)) for each, answer in answers]


async def save(context: Context, answers: Sequence[tuple[Sample, Answer | None]]) -> list[Sample]:
    """All or none. Each sample's `answered_at` is the one that the person saw."""
    answers = await checked(context, answers)
    saved = await run_in_threadpool(context.store.samples.answer_all, answers)
    await context.site.learn_from(saved)
    return saved


def relabelled(sample: Sample, label: str | None, kind: str | None) -> Answer | None:
    """What was drawn or mended stays."""
    if label is None:
        return None
    return replace(sample.answer or Answer(label), label=label, kind=kind)


def _with_own_box_in_step(sample: Sample, answer: Answer) -> Answer:
    """An imported object is both the crop and a drawn box, and the two must not disagree."""
    old = sample.answer
    box = answer.box or sample.question.box
    if old is None or sample.box is None or box is None:
        return answer
    own = MarkedBox(sample.box, old.label, old.kind)
    if own not in old.missed or own not in answer.missed:
        return answer
    new = [] if answer.label == NOT_AN_OBJECT else [MarkedBox(box, answer.label, answer.kind)]
    return replace(answer, missed=(*new, *(drawn for drawn in answer.missed if drawn != own)))
