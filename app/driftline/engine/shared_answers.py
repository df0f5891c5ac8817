"""Gives each camera the answers with which other cameras have taught its lessons."""

from collections.abc import Collection, Mapping, Sequence

from driftline.domain.lessons import Lesson, shared_part, with_classes
from driftline.domain.samples import Sample
from driftline.engine.running_camera import RunningCamera
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store


async def read_answers(camera: RunningCamera, store: Store, disk: DiskQueue) -> list[Sample]:
    """All that a camera learns from as it starts, in the order in which they were given."""
    answered = await disk(store.samples.answered, camera.spec.name)
    if not camera.spec.lessons:
        return answered
    sources = await disk(store.lessons.sources)
    others = {name for lesson in camera.spec.lessons for name in sources.get(lesson.name, ())}
    for other in sorted(others - {camera.spec.name}):
        parts = shared_with(camera, await disk(store.samples.answered, other), sources)
        answered += [part for part in parts if part.answer]
    return sorted(answered, key=lambda sample: (sample.answered_at or 0, sample.id))


def shared_with(
    camera: RunningCamera, samples: Sequence[Sample], sources: Mapping[str, Collection[str]]
) -> list[Sample]:
    """One that teaches it nothing comes without an answer, in case it did before it was changed."""
    classes = {name: learner.classes for name, learner in camera.learning.classifiers.items()}
    detect = camera.pipeline.detect
    by_source: dict[str, list[Lesson]] = {}
    for lesson in camera.spec.lessons:
        for source in set(sources.get(lesson.name, ())) - {camera.spec.name}:
            by_source.setdefault(source, []).append(with_classes(lesson, classes))
    return [
        shared_part(sample, lessons, detect.name if detect else None)
        for sample in samples
        if (lessons := by_source.get(sample.question.camera))
    ]
