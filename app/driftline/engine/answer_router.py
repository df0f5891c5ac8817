"""Gives each camera its own answers, and those with which other cameras have taught its lessons."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import StorageError
from driftline.domain.lessons import Lesson, shared_part, with_classes
from driftline.domain.samples import Sample
from driftline.engine.running_camera import RunningCamera
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store


class AnswerRouter:
    def __init__(self, running: Mapping[str, RunningCamera], store: Store, disk: DiskQueue) -> None:
        self._running = running
        self._store = store
        self._disk = disk
        self._sharing = asyncio.Lock()

    async def read_all(self, camera: RunningCamera) -> list[Sample]:
        """All that a camera learns from as it starts, in the order in which they were given."""
        store = self._store
        answered = await self._disk(store.samples.answered, camera.spec.name)
        if not camera.spec.lessons:
            return answered
        sources = await self._disk(store.lessons.sources)
        others = {name for lesson in camera.spec.lessons for name in sources.get(lesson.name, ())}
        for other in sorted(others - {camera.spec.name}):
            parts = _shared_with(camera, await self._disk(store.samples.answered, other), sources)
            answered += [part for part in parts if part.answer]
        return sorted(answered, key=lambda sample: (sample.answered_at or 0, sample.id))

    async def deliver(self, samples: Sequence[Sample]) -> None:
        by_camera = defaultdict(list)
        for sample in samples:
            by_camera[sample.question.camera].append(sample)
        for name in by_camera.keys() & self._running.keys():
            self._running[name].learning.learn_from(by_camera[name])
        if not any(camera.spec.lessons for camera in self._running.values()):
            return
        async with self._sharing:  # Or an answer could overtake the one that it replaces.
            with suppress(StorageError):  # Each camera reads them all when it next starts.
                sources = await in_thread(self._store.lessons.sources)
                for camera in self._running.values():
                    if parts := _shared_with(camera, samples, sources):
                        camera.learning.learn_from(parts)


def _shared_with(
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
