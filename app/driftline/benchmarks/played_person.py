"""Plays a person at the labelling page, who answers its questions from a file."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from driftline.benchmarks.played_answers import Choice, actions_for, after, mistaken, with_drawn_box
from driftline.concurrency.tasks import in_thread
from driftline.config.labels import LabelRow
from driftline.domain.boxes import areas, as_box
from driftline.domain.errors import NotFoundError
from driftline.domain.frames import Frame
from driftline.domain.pipeline import REGIONS, Pipeline
from driftline.domain.results import FrameResult
from driftline.domain.samples import NOT_AN_OBJECT, Answer, MarkedBox, Question
from driftline.domain.site import Site
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store

if TYPE_CHECKING:
    from driftline.engine.job import Job


@dataclass(frozen=True, slots=True)
class Sitting:
    budget: int
    """In actions."""
    after_s: float
    mistakes: float = 0.0
    """The share of actions that are wrong."""


class PlayedPerson:
    """One action for each second of the camera's time. What the file does not know is skipped.

    Of the file they see only the boxes of the frames that they are shown.
    """

    def __init__(
        self, rows: Sequence[LabelRow], camera: str, pipeline: Pipeline, sitting: Sitting
    ) -> None:
        self.answers = 0
        """The actions so far."""
        self._camera = camera
        self._sitting = sitting
        self._objects = _objects_by_label(pipeline)
        self._region_stages = {x.name for x in pipeline.classifiers if x.upstream == REGIONS}
        self._last: Choice = pipeline.detect.labels[0] if pipeline.detect else "", None
        self._next_s = sitting.after_s
        self._rows: dict[int | str | None, list[LabelRow]] = defaultdict(list)
        for row in rows:
            self._rows[row.image if row.frame is None else row.frame].append(row)
        self._seen: dict[int, tuple[str | None, int]] = {}
        self._shown: list[MarkedBox] = []
        self._rng = np.random.default_rng(0)
        self._due = asyncio.Event()

    def watch(self, frame: Frame, result: FrameResult) -> None:
        if result.camera == self._camera and self.answers < self._sitting.budget:
            self._seen[frame.index] = frame.name, result.width
            if frame.time_s >= self._next_s:
                self._next_s = max(self._next_s + 1, frame.time_s)
                self._due.set()

    async def play(
        self, site: "Site | Job", store: Store, since: float, disk: DiskQueue | None = None
    ) -> None:
        """Questions from before `since` are about an earlier run's frames.

        Through its engine's `disk`, it sees all that has been asked, and nothing half stored.
        """
        actions = self._actions(site, store, since, disk or in_thread)
        while self.answers < self._sitting.budget:
            await self._due.wait()
            self._due.clear()
            if action := await anext(actions):
                with suppress(NotFoundError):  # It has just made way for a newer question.
                    await site.answer(*action)
                    self.answers += 1

    async def _actions(
        self, site: "Site | Job", store: Store, since: float, in_turn: Callable[..., Awaitable[Any]]
    ) -> AsyncIterator[tuple[int, Answer] | None]:
        """None where the queue has nothing for them."""
        while True:
            stages = next(each.stages for each in site.cameras() if each.spec.name == self._camera)
            classes = {stage.name: stage.classes for stage in stages if stage.kind == "classify"}
            for sample in await in_turn(store.samples.queue, self._camera, None, 500):
                if sample.question.asked_at < since:
                    continue
                if answers := self._decide(sample.question, classes):
                    before = None
                    for answer in answers:
                        before = self._as_done(answer, before, sample.question, classes)
                        yield sample.id, before
                    break
                await in_turn(store.samples.skip, sample.id)
            else:
                yield None

    def _as_done(
        self,
        answer: Answer,
        before: Answer | None,
        question: Question,
        classes: Mapping[str, Sequence[str]],
    ) -> Answer:
        answer = after(before, answer) if before else answer
        is_wrong = self._rng.random() < self._sitting.mistakes
        return mistaken(answer, before, question, classes, self._rng) if is_wrong else answer

    def _decide(self, question: Question, classes: Mapping[str, Sequence[str]]) -> list[Answer]:
        if question.frame not in self._seen:
            return []
        name, width = self._seen[question.frame]
        truth = []
        for row in self._rows.get(question.frame) or self._rows.get(name) or ():
            box = np.clip(np.array(row.box) * (question.width / width), 0, question.size * 2)
            label = self._objects.get(row.label, "")
            truth.append(MarkedBox(as_box(box), label, None if label == row.label else row.label))
        self._shown += truth
        if not truth:
            return []
        ((usual_kind, _),) = Counter(each.kind for each in self._shown).most_common(1)
        usual_area = float(np.median(areas(np.array([each.box for each in self._shown]))))
        actions = actions_for(
            question, truth, classes, usual_kind=usual_kind, least_area=usual_area
        )
        if question.stage in self._region_stages:
            return [each for each in actions if each.label != NOT_AN_OBJECT]
        if actions:
            self._note_choice(actions[-1])
            actions += with_drawn_box(
                actions[-1], question, truth, last=self._last, least_area=usual_area
            )
            self._note_choice(actions[-1])
        return actions

    def _note_choice(self, answer: Answer) -> None:
        said = answer.missed[0] if answer.missed else answer
        if label := self._objects.get(said.label):
            self._last = label, said.kind if label == said.label else said.label


def _objects_by_label(pipeline: Pipeline) -> dict[str, str]:
    """The object that each of a file's labels names, itself or by one of its classes."""
    labels = pipeline.detect.labels if pipeline.detect else ()
    by_class = {
        name: stage.select if stage.select in labels else labels[0]
        for stage in pipeline.classifiers
        if stage.upstream != REGIONS and (stage.select in labels or len(labels) == 1)
        for name in stage.classes
    }
    return by_class | {label: label for label in labels}
