"""One camera's learning: from served frames and answers to the learners of its stages."""

import asyncio
from collections.abc import Sequence
from typing import Any

from driftline.adaptation.agreement import Tally
from driftline.adaptation.labels import Labels
from driftline.adaptation.policies import PERIOD_S
from driftline.adaptation.spreading import on_tracks
from driftline.analytics.templates import to_grey
from driftline.camera.stage_results import DetectedFrame, FrameWork
from driftline.camera.graph import CameraGraph
from driftline.concurrency.tasks import Tasks
from driftline.domain.boxes import iou
from driftline.domain.history import MarkKind
from driftline.domain.samples import Sample
from driftline.execution.dispatcher import Steps
from driftline.learning.classifier import ClassifierLearner
from driftline.learning.conditions import ConditionSwitcher
from driftline.learning.labelled_frame import Desk, LabelledFrame
from driftline.learning.detector import DetectorLearner
from driftline.learning.learner import Learner
from driftline.learning.question_writer import QuestionWriter
from driftline.learning.teacher_requests import TeacherRequests


class CameraLearning:
    """`open` reads what the dashboard needs, even of a paused camera. `start` does the rest."""

    def __init__(self, desk: Desk, graph: CameraGraph) -> None:
        self.desk = desk
        self._graph = graph
        detect = desk.pipeline.detect
        self.detector = (
            DetectorLearner(desk, detect, graph.detect_runner)
            if detect and graph.detect_runner
            else None
        )
        self.classifiers = {
            name: ClassifierLearner(desk, stage) for name, stage in graph.classify_runners.items()
        }
        self.learners: list[Learner[Any]] = [*self.classifiers.values()]
        if self.detector:
            self.learners.insert(0, self.detector)
        self._questions = QuestionWriter(desk, self.classifiers)
        self.conditions = ConditionSwitcher(desk, self.learners, self._note_drift)
        self.requests = (
            TeacherRequests(desk, self.detector, self.learners, self.conditions, self._on_labels)
            if self.detector
            else None
        )
        self._running = False
        self._following: asyncio.Task[None] | None = None
        self._degraded = self._has_settled = False
        self._answering = asyncio.Lock()
        self._tasks = Tasks()

    @property
    def has_detector(self) -> bool:
        """Whether a detector that fits the deadline serves the camera."""
        detector = self.detector
        return detector is not None and (detector.direct or detector.versions.current is not None)

    async def serve_directly(self) -> None:
        """From now on the served results are the labels, so no teacher's process is needed."""
        assert self.detector and self.requests
        self.detector.direct = True
        self.requests.teacher.withdraw(self.desk.spec.name)
        await self.requests.teacher.rest()

    async def open(self) -> None:
        await self.conditions.open()
        for learner in self.learners:
            await learner.versions.open()

    async def start(self) -> None:
        services = self.desk.services
        name = self.desk.spec.name
        async with self._answering:
            self._running = self.desk.starting = True
            answered = await services.disk(services.store.samples.answered, name)
            for learner in self.learners:
                await learner.start(answered)
                await learner.enter()
            self.desk.starting = False
        self._report_damage()
        if self.requests and self.detector and not self.detector.direct:
            self.requests.teacher.register(name, self.requests)

    async def stop(self) -> None:
        running, self._running = self._running, False
        if self.requests:
            self.requests.teacher.withdraw(self.desk.spec.name)
        await self._tasks.cancel()
        await self._questions.close()
        for learner in self.learners if running else ():
            await learner.stop()
            await learner.versions.close()

    def observe(self, work: FrameWork) -> None:
        """A frame has been through the whole graph."""
        detected = work.detected
        desk = self.desk
        if detected is None or not self._running:
            return
        desk.time_s = detected.frame.time_s
        if detected.frame.damaged:
            return
        if self.detector:
            self.detector.note_size(detected.size)
        idle = self._following is None or self._following.done()
        if idle and self.conditions.needs_following(detected):
            self._following = self._tasks.start(self._follow(detected))
        self._has_settled |= not any(learner.is_learning for learner in self.learners)
        if desk.policy.retrains(desk.time_s) and self._has_settled:
            for learner in self.learners:
                learner.begin(None, 0.0, desk.time_s - PERIOD_S)
            if self.requests:
                self.requests.hurry()
        for name, part in work.classified.items():
            if answers := self.classifiers[name].see(detected, part):
                self._tasks.start(self._learn_from(answers, [self.classifiers[name]]))
        if not detected.still:
            self._questions.consider(work, detected)
        if self.requests and self.detector and (detected.taught or not self.detector.direct):
            self.requests.offer(detected)

    def learn_from(self, samples: Sequence[Sample]) -> None:
        """The answers are on the disk already, so one that is missed here is read at a start."""
        self._questions.note_answer()
        if self._running:
            self._tasks.start(self._learn_from(samples, self.learners))

    async def pin(self, learner: Learner[Any], pinned: bool) -> None:
        """The scene may have changed while it was pinned, so unpinning takes that up afresh."""
        was_pinned = learner.versions.pinned
        await learner.versions.pin(pinned)
        if was_pinned and not pinned and self._running and not self.desk.starting:
            async with self.conditions.lock:
                await learner.enter()

    async def caught_up(self) -> None:
        if self._following:
            await asyncio.wait([self._following])
        if self.requests:
            await self.requests.caught_up()

    async def _learn_from(self, samples: Sequence[Sample], by: Sequence[Learner[Any]]) -> None:
        async with self._answering:
            for learner in by:
                await learner.learn_from(samples)
        self._report_damage()
        if self.requests and self.detector and self.detector.awaits_evidence:
            self.requests.hurry()

    async def _follow(self, detected: DetectedFrame) -> None:
        async with self.conditions.lock:
            await self.conditions.follow(detected)
        self._report()

    def _on_labels(self, detected: DetectedFrame, labels: Labels) -> None:
        assert self.requests and self.detector and self._graph.detect_runner
        if not self._running:
            return
        if vetoes := self.detector.answers.vetoes:
            labels = labels[vetoes.allow(labels.found.boxes, to_grey(detected.picture))]
        if detected.taught is None:
            self.desk.services.events.taught(
                self.desk.spec.name, self.desk.pipeline, detected, labels
            )
            discovered = labels.region is not None and self._announce(detected, labels)
            is_blind = detected.own is None or self.detector.progress.is_blind
            self._graph.detect_runner.teach(detected, labels, follow=discovered or is_blind)
        self.requests.unread += 1
        self._tasks.start(self._take(LabelledFrame(detected, on_tracks(labels, detected.found))))

    def _announce(self, detected: DetectedFrame, labels: Labels) -> bool:
        """Whether the teacher found something in motion that had not been reported."""
        assert self.desk.pipeline.detect
        found = labels.found[labels.sure]
        new = found[iou(found.boxes, detected.found.boxes).max(axis=1, initial=0) < 0.3]
        if len(new):
            label = self.desk.pipeline.detect.labels[new.labels[0]]
            late_s = self.desk.time_s - detected.frame.time_s
            text = f"The teacher found a {label} that the student missed, {late_s:.1f} s late."
            self.desk.mark(MarkKind.DISCOVERY, text, self.desk.pipeline.detect.name)
        return bool(len(new))

    async def _take(self, labelled: LabelledFrame) -> None:
        assert self.requests
        try:
            tallies = await self.desk.in_slack(self._prepare(labelled))
            async with self.conditions.lock:
                objects = bool(labelled.labels.reported.any())
                agreed = all(x.agrees(tallies[x.name], objects=objects) for x in self.learners)
                if labelled.labels.region is None or not agreed:
                    self.requests.note_agreement(agreed=agreed, objects=objects)
                await self.conditions.take(labelled, tallies)
            self._report()
        finally:
            self.requests.unread -= 1
            self.requests.note_progress()

    def _prepare(self, labelled: LabelledFrame) -> Steps[dict[str, Tally]]:
        tallies = {}
        for learner in self.learners:
            tallies[learner.name] = yield from learner.prepare(labelled)
        return tallies

    def _note_drift(self) -> None:
        self._questions.note_drift()
        if self.requests:
            self.requests.hurry()

    def _report_damage(self) -> None:
        """Of what was found off the event loop."""
        desk = self.desk
        for text in desk.services.library.take_repairs(desk.pipeline) + desk.pictures.take_news():
            desk.mark(MarkKind.DAMAGE, text)

    def _report(self) -> None:
        self._report_damage()
        for learner in self.learners:
            if score := learner.progress.agreement:
                self.desk.services.recorder.score(self.desk.spec.name, learner.name, score)
        was, self._degraded = self._degraded, self.conditions.is_degraded
        if was and not self._degraded:
            scores = (
                f"{x.name} {x.progress.recent.value:.2f}"
                for x in self.learners
                if x.progress.recent.count
            )
            text = (
                f"No longer degraded. Agreement with the teacher: {', '.join(scores) or 'unknown'}."
            )
            self.desk.mark(MarkKind.RECOVERED, text)
