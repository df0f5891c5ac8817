"""One camera's learning: from served frames and answers to the learners of its stages."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from driftline.adaptation.label_demand import LabelDemand, LearningState
from driftline.adaptation.labels import Labels
from driftline.adaptation.policies import PERIOD_S, LearningPolicy
from driftline.adaptation.spreading import on_tracks
from driftline.analytics.templates import to_grey
from driftline.camera.confirmer import as_late_answer
from driftline.camera.graph import FrameWork
from driftline.camera.guidance import Guidance
from driftline.camera.inbox import Inbox, TeacherLabels
from driftline.camera.stage_results import DetectedFrame
from driftline.concurrency.tasks import Tasks
from driftline.domain.boxes import SAME_OBJECT_IOU, iou
from driftline.domain.history import MarkKind
from driftline.domain.results import Standing
from driftline.domain.samples import Sample
from driftline.execution.loaded_detector import LoadedDetector
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.classifier import ClassifierLearner
from driftline.learning.conditions import ConditionSwitcher
from driftline.learning.detector import DetectorLearner
from driftline.learning.guidance import guidance_of
from driftline.learning.labelled_frame import LabelledFrame
from driftline.learning.learner import Learner
from driftline.learning.lockstep import LABEL_S
from driftline.learning.question_writer import QuestionWriter
from driftline.learning.slack import Slack
from driftline.learning.teacher.client import TeacherClient
from driftline.learning.teacher.on_gpu import GpuTeacher
from driftline.learning.teacher_requests import TeacherRequests
from driftline.learning.timeline import CameraTimeline


@dataclass(eq=False)
class CameraLearning:
    """A `FrameObserver`. `open` reads what the dashboard needs, even of a paused camera."""

    learners: Sequence[Learner[Any]]
    conditions: ConditionSwitcher
    teacher: TeacherClient | None
    policy: LearningPolicy
    timeline: CameraTimeline
    slack: Slack
    _realtime: bool
    _inbox: Inbox
    _demand: LabelDemand
    _questions: QuestionWriter
    _read_answers: Callable[[], Awaitable[Sequence[Sample]]]
    _pictures: AnswerPictures
    _take_damage: Callable[[], list[str]]
    """What has been found wrong with stored files, off the event loop."""
    _on_late_labels: Callable[[DetectedFrame, Labels, Sequence[Standing]], None]

    def __post_init__(self) -> None:
        self.detector = next((x for x in self.learners if isinstance(x, DetectorLearner)), None)
        self.classifiers = {x.name: x for x in self.learners if isinstance(x, ClassifierLearner)}
        self._requests = None
        if self.teacher and self.detector:
            self._requests = TeacherRequests(
                self.teacher,
                self.detector,
                self._demand,
                self._state,
                self._on_labels,
                self._realtime,
            )
        self._running = self._is_direct = False
        self._was_degraded = False
        self._has_settled = False
        self._following: asyncio.Task[None] | None = None
        self._elapsed_s = 0.0
        """Of the lockstep's time, since it last caught up."""
        self._answering = asyncio.Lock()
        self._tasks = Tasks()

    @property
    def has_student(self) -> bool:
        return self.detector is not None and self.detector.versions.current is not None

    @property
    def guidance(self) -> Guidance:
        detector = self.detector
        if detector is None:
            return Guidance()
        # Between its episodes, a baseline policy leaves everything to the student.
        may_ask = self.policy.adapts or not self.has_student or self._state().is_learning
        return guidance_of(
            detector,
            may_ask=may_ask,
            is_direct=self._is_direct,
            is_suspect=self._is_suspect,
            is_asking=self._questions.expects_answers,
        )

    @property
    def teacher_error(self) -> str | None:
        requests = self._requests
        return requests.error or requests.teacher.error if requests else None

    @property
    def _is_suspect(self) -> bool:
        """The light has changed, and no test has yet said whether the student still sees."""
        doubt = self.conditions.monitor.doubt
        return doubt is not None and doubt.is_of_lighting

    @property
    def is_attentive(self) -> bool:
        return self.conditions.monitor.is_attentive

    @property
    def is_degraded(self) -> bool:
        # A student that has never amended a served detector is no loss to it.
        detector = self.detector
        is_spare = self._is_direct and detector is not None and not detector.has_amended
        return any(x.is_degraded for x in self.learners if not (is_spare and x is detector))

    @property
    def spent_s(self) -> float:
        """Its CPU time, in this process and the teacher's."""
        return self.slack.account.cpu_s + (self._requests.spent_s if self._requests else 0.0)

    def serve_directly(self) -> None:
        """From now on the general detector sees every frame, and the student only amends it."""
        self._is_direct = True

    async def label_on_gpu(self, labeller: LoadedDetector) -> None:
        """In place of the teacher's process."""
        assert self.teacher and self._requests
        self._requests.teacher.unregister(self.timeline.camera)
        self._requests.teacher = GpuTeacher(labeller, self.slack)
        if self._running:
            self._requests.teacher.register(self.timeline.camera, self._requests)
        await self.teacher.rest()

    async def open(self, pipeline: str) -> None:
        await self.conditions.open(pipeline)
        for learner in self.learners:
            await learner.versions.open()

    async def start(self) -> None:
        async with self._answering:
            self._running = True
            self.slack.starting = True
            answered = await self._read_answers()
            for learner in self.learners:
                await learner.start(answered)
                await learner.enter()
            if self.detector:
                self.detector.spreader.start()
            self.slack.starting = False
        self.report_damage()
        if self._requests:
            self._requests.teacher.register(self.timeline.camera, self._requests)

    async def stop(self) -> None:
        running, self._running = self._running, False
        if self._requests:
            self._requests.teacher.unregister(self.timeline.camera)
        await self._tasks.cancel()
        await self._questions.close()
        for learner in self.learners if running else ():
            await learner.stop()
            await learner.versions.close()

    def observe(self, work: FrameWork) -> None:
        """A frame has been through the whole graph."""
        detected = work.detected
        if detected is None or not self._running:
            return
        time_s = detected.frame.time_s
        self._elapsed_s += time_s - self.timeline.time_s
        self.timeline.time_s = time_s
        if detected.departed and self.detector:
            self._on_late_labels(*as_late_answer(detected, detected.departed, self.detector.stage))
        if detected.frame.damaged:
            return
        if self.detector:
            self.detector.see(detected)
        self.conditions.begin_bank(detected)
        may_follow = self.policy.adapts and (self._following is None or self._following.done())
        if may_follow and self.conditions.monitor.see(detected.lighting, time_s, cut=detected.cut):
            self._following = self._start(self._follow(detected))
        self._has_settled |= not any(learner.is_learning for learner in self.learners)
        if self.policy.retrains(time_s) and self._has_settled:
            for learner in self.learners:
                learner.begin(None, 0.0, time_s - PERIOD_S)
            self._demand.hurry()
        for name, part in work.classified.items():
            if answers := self.classifiers[name].see(detected, part):
                self._start(self._learn_from(answers, [self.classifiers[name]]))
        # Storing a question costs as much as several frames, and does not wait for slack.
        if not (detected.still or self.slack.is_overloaded):
            self._questions.consider(work, detected)
        if detected.taught is not None and not self._is_direct:
            self._elapsed_s += LABEL_S
        if self._requests:
            self._requests.offer(detected)

    async def catch_up(self) -> None:
        """For runs without deadlines. One thing happens at a time, always in the same order."""
        lockstep = self.slack.lockstep
        elapsed_s, self._elapsed_s = self._elapsed_s, 0.0
        await lockstep.advance()
        await lockstep.advance(elapsed_s)
        while self._requests and await self._requests.take_own_turn():
            await lockstep.advance()

    def learn_from(self, samples: Sequence[Sample]) -> None:
        """The answers are on the disk already, so one that is missed here is read at a start."""
        self._questions.note_answer()
        self._pictures.note_answers(samples)
        if self._running:
            self._start(self._learn_from(samples, self.learners))

    def set_approve_first(self, approve_first: bool) -> None:
        for learner in self.learners:
            learner.versions.approve_first = approve_first

    async def pin(self, learner: Learner[Any], pinned: bool) -> None:
        """The scene may have changed while it was pinned, so unpinning takes that up afresh."""
        was_pinned = learner.versions.pinned
        await learner.versions.pin(pinned)
        if was_pinned and not pinned and self._running and not self.slack.starting:
            async with self.conditions.lock:
                await learner.enter()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._tasks.start(work)
        self.slack.lockstep.add(task)
        return task

    def _state(self) -> LearningState:
        return LearningState(
            self.policy.adapts,
            is_testing=self.conditions.monitor.doubt is not None,
            is_learning=any(learner.is_learning for learner in self.learners),
            is_blind=self.detector is not None and self.detector.progress.is_blind,
            impact=max(learner.progress.impact or 0.0 for learner in self.learners),
        )

    async def _learn_from(self, samples: Sequence[Sample], by: Sequence[Learner[Any]]) -> None:
        async with self._answering, self.conditions.lock:
            for learner in by:
                await learner.learn_from(samples)
        self.report_damage()
        if self.detector and self.detector.awaits_evidence:
            self._demand.hurry()

    async def _follow(self, detected: DetectedFrame) -> None:
        async with self.conditions.lock:
            await self.conditions.follow(detected)
        self._report()

    def _on_labels(
        self, detected: DetectedFrame, labels: Labels, standings: Sequence[Standing] | None
    ) -> None:
        assert self.detector is not None
        if not self._running:
            return
        if standings is not None:
            if vetoes := self.detector.answers.vetoes:
                allowed = vetoes.allow(labels.found.boxes, to_grey(detected.picture))
                labels = labels[allowed]
                standings = list(compress(standings, allowed))
            self._on_late_labels(detected, labels, standings)
            discovered = labels.region is not None and self._announce(detected, labels)
            is_alone = not detected.trusted or self.detector.progress.is_blind
            follow = discovered or (detected.is_behind and is_alone)
            self._inbox.post(TeacherLabels(self.detector.name, detected, labels, follow))
        self._demand.unread += 1
        self._start(self._take(LabelledFrame(detected, on_tracks(labels, detected.found))))

    def _announce(self, detected: DetectedFrame, labels: Labels) -> bool:
        """Whether the teacher found something in motion that had not been reported."""
        assert self.detector is not None
        found = labels.found[labels.sure]
        new = found[iou(found.boxes, detected.found.boxes).max(axis=1, initial=0) < SAME_OBJECT_IOU]
        if len(new):
            label = self.detector.stage.labels[new.labels[0]]
            late_s = self.timeline.time_s - detected.frame.time_s
            text = f"The teacher found a {label} that had been missed, {late_s:.1f} s late."
            self.timeline.mark(MarkKind.DISCOVERY, text, self.detector.name)
        return bool(len(new))

    async def _take(self, labelled: LabelledFrame) -> None:
        assert self._requests
        try:
            tallies = {learner.name: await learner.prepare(labelled) for learner in self.learners}
            async with self.conditions.lock:
                objects = bool(labelled.labels.reported.any())
                agreed = all(x.agrees(tallies[x.name], objects=objects) for x in self.learners)
                if labelled.labels.region is None or not agreed:
                    cost_s = self._requests.label_cost_s
                    self._demand.note_agreement(cost_s, agreed=agreed, objects=objects)
                await self.conditions.take(labelled, tallies, self.policy.adapts)
            self._report()
        finally:
            self._demand.unread -= 1
            self._requests.teacher.poke()

    def report_damage(self) -> None:
        for text in self._take_damage() + self._pictures.take_news():
            self.timeline.mark(MarkKind.DAMAGE, text)

    def _report(self) -> None:
        self.report_damage()
        for learner in self.learners:
            if score := learner.progress.agreement:
                self.timeline.score(learner.name, score)
        was, self._was_degraded = self._was_degraded, self.is_degraded
        if was and not self.is_degraded:
            recent = ((learner.name, learner.progress.recent) for learner in self.learners)
            scores = ", ".join(f"{name} {tally.value:.2f}" for name, tally in recent if tally.count)
            text = f"No longer degraded. Agreement with the teacher: {scores or 'unknown'}."
            self.timeline.mark(MarkKind.RECOVERED, text)
