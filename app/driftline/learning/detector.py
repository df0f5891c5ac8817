"""Learns a camera's student detector."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftline.adaptation import gate
from driftline.adaptation.agreement import Tally, counted, tally_boxes
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.held_out import HeldOutFrames
from driftline.adaptation.labels import Labels
from driftline.adaptation.lighting import embed, novelty
from driftline.adaptation.overruling import excuse_other_fits
from driftline.adaptation.owed_training import OwedTraining
from driftline.adaptation.spreading import ConfirmedTracks
from driftline.adaptation.trust import Trust
from driftline.camera.inbox import InstallStudent
from driftline.camera.stage_results import DetectedFrame
from driftline.concurrency.tasks import in_thread
from driftline.domain.detections import Detections
from driftline.domain.errors import DamagedError, OutageError
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import Sample
from driftline.domain.versions import Version
from driftline.inference.student import Weights
from driftline.inference.student_compiler import (
    Student,
    StudentCompiler,
)
from driftline.inference.student_objects import load_student, save_student
from driftline.learning.answer_spreader import AnswerSpreader
from driftline.learning.frame_answers import FrameAnswers
from driftline.learning.labelled_frame import LabelledFrame, teachers_example
from driftline.learning.learner import Learner
from driftline.learning.lending import Lending, best_lender
from driftline.learning.student_answers import StudentAnswers
from driftline.learning.student_judge import StudentJudge
from driftline.learning.student_record import StudentRecord
from driftline.learning.student_rounds import Candidate, try_out
from driftline.learning.student_training import StudentTraining

log = logging.getLogger(__name__)

_FRESH_LEARNING = 2
_FRESH_STEADY = 12
"""New labelled frames that make a round due: in an episode of learning, and between episodes."""
_STEADY_SHARE = 0.006
"""The part of a core that refining a settled student may take."""
_BLIND_FOR_S = 10.0
"""About how long ago the scene changed, by the time that the labels show a student to be blind."""
_FAILED = 0.2
"""Agreement that no run of hard frames explains."""
_ASTRAY = -0.1
"""A candidate's gain in agreement below which training goes back to the serving student."""
_CORRECTED_WEIGHT = 1.0
"""Its claim on the slack while it learns corrections, since a person is waiting."""
_SAMPLED = 4
"""Frames on which a lender is tried, or int8 is calibrated. The busiest few tell enough."""


@dataclass(eq=False)
class DetectorLearner(Learner[Student]):
    stage: DetectStage
    answers: FrameAnswers
    spreader: AnswerSpreader
    _compiler: StudentCompiler
    _lending: Lending
    _make_training: Callable[[int, int], StudentTraining]
    """Given a condition, and the steps that have been trained in it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.record = StudentRecord(self.stage, self._timeline)
        self._has_alarmed = False
        self.warmth = 0.0
        """From 0 to 1: how near the first student is to serving."""
        self._confirmed = ConfirmedTracks()
        self._judge = StudentJudge(self.stage, self.answers, self._slack)
        self._candidate: Candidate | None = None
        self._borrowed: Weights | None = None
        self._owed = OwedTraining()
        self._taught = StudentAnswers(self.stage, self.answers, self.spreader, self._owed)
        self._training = self._make_training(0, 0)
        self._trained_s = 0.0

    @property
    def trust(self) -> Trust:
        return self.record.trust

    @property
    def is_taught(self) -> bool:
        return self.stage.has_teacher

    @property
    def has_amended(self) -> bool:
        return bool(self.versions.state.get("has_amended"))

    @property
    def is_degraded(self) -> bool:
        return super().is_degraded or (bool(self.record.lost) and self.is_learning)

    @property
    def weight(self) -> float:
        return max(super().weight, _CORRECTED_WEIGHT * bool(self._owed.steps))

    @property
    def has_failed(self) -> bool:
        if self._has_alarmed or self.versions.pinned or not self.versions.state.get("was_trusted"):
            return False
        recent = self.progress.recent
        return not self.trust.labels and recent.count >= gate.ENOUGH and recent.value < _FAILED

    @property
    def awaits_evidence(self) -> bool:
        """Whether people have corrected it since its last version."""
        return self._owed.progress > self._judge.served_corrections

    def distance(self, detected: DetectedFrame) -> float:
        """The frame's cosine distance from the nearest that is trained on."""
        known = np.array([example.embedding for example in self._training.replay.examples])
        return float(novelty(embed(detected.picture)[None], known)[0])

    def see(self, detected: DetectedFrame) -> None:
        # Kept, so that a restart can have the student ready before the first frame.
        if self.versions.state.get("size") != list(detected.size):
            self.versions.state["size"] = list(detected.size)
            self.versions.save()
            self.wake()
        if detected.kept:
            self.spreader.see(detected.kept, detected.rulings, self._training.store)

    async def start(self, answered: Sequence[Sample]) -> None:
        await self.versions.start(self)
        await self.answers.read(answered)

    async def stop(self) -> None:
        await super().stop()
        self._lending.withdraw()
        self._training.store.close()

    async def prepare(self, labelled: LabelledFrame) -> Tally:
        detected = labelled.detected
        served = detected.found[detected.found.labels >= 0]
        spread = self._confirmed.spread(labelled.labels, served)
        self._confirmed.keep(detected.live_tracks)
        making = teachers_example(detected, spread, labelled.labels, self.stage)
        example = labelled.frame = await self._slack.run(making)
        if (own := self._own(detected)) is None:
            return Tally()
        taught = example.as_taught or example.labels
        if (serving := self.versions.serving) and serving.people_labels:
            taught = example.as_taught = excuse_other_fits(taught, own, self.answers.corrected)
        return tally_boxes(own, taught)

    def take(self, labelled: LabelledFrame) -> None:
        if example := labelled.frame:
            self.spreader.adopt(example, labelled.detected.rulings, self._training.store)
            self._training.store.add(example)
            own = self._own(labelled.detected)
            taught = example.as_taught or example.labels
            objects = int(counted(taught).sum())
            evidence = max(objects, tally_boxes(own, taught).count if own else 0)
            self._judge.held_out.add(example, evidence)
            if self.versions.serving is None:
                objects = sum(each.object_count for each in self._training.replay.examples)
                self.warmth = max(self.warmth, 0.4 * min(objects / (2 * gate.FIRST_EVIDENCE), 1))
            if own is not None:
                self._review(labelled.detected, own, taught)
            self.wake()

    def _own(self, detected: DetectedFrame) -> Detections | None:
        """What the student is held to the teacher's labels for."""
        own = detected.own
        return None if own is None else own[~np.isin(own.labels, list(self.stage.untaught))]

    def _review(self, detected: DetectedFrame, own: Detections, labels: Labels) -> None:
        if detected.is_direct and not self._policy.amends:
            return
        record = self.record
        earned, trusted = record.earned, record.trust.labels
        adapts = self._policy.adapts
        has_lost = record.observe(detected, own, labels, tells_of_loss=adapts)
        if has_lost and adapts and not self.is_learning:
            self.begin(None, 0.0, self._timeline.time_s - _BLIND_FOR_S)
        if record.trust.labels - trusted:
            self.versions.state["was_trusted"] = True
            self._has_alarmed = False
        if record.earned != earned:
            self.versions.state["has_amended"] = self.has_amended or detected.is_direct
            self.save()

    def begin(self, impact: float | None, lost_from: float, since_s: float) -> None:
        self.outdate(since_s)
        if impact is not None:
            self._training.restart(forget=True)
            self.record = StudentRecord(self.stage, self._timeline)
            self._has_alarmed = True
        super().begin(impact, lost_from, since_s)

    def outdate(self, before_s: float) -> None:
        self._training.replay.outdated_before_s = before_s

    def save(self) -> None:
        if self.condition:
            notes = self.versions.notes(self.condition)
            notes.update(self.record.notes(), experience=self._training.experience)
            notes.update(owed_steps=self._owed.steps)
        super().save()

    async def try_remembered(self, condition: int, frames: Sequence[LabelledFrame]) -> Tally | None:
        """How another condition's student does on these frames. None if it has none."""
        try:
            if (version := await self.versions.remembered(condition)) is None:
                return None
            weights = load_student(await self.versions.weights(version), self.stage)
        except (OutageError, DamagedError):
            return None
        examples = [labelled.frame for labelled in frames if labelled.frame]
        return (await self._slack.run(try_out(weights, examples, self.stage), on_device=True))[0]

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        await self.answers.read(samples)
        await self._take_answers([sample.id for sample in samples])
        self.save()
        self.wake()

    async def _take_answers(self, new: Sequence[int]) -> None:
        notes = self.versions.notes(self.condition)
        await self._taught.take(new, self._training.store, self.condition, notes)

    async def export_onnx(self, version: Version) -> bytes:
        weights = load_student(await self.versions.weights(version), self.stage)
        return await in_thread(self._compiler.to_onnx, weights, self._size, self.stage.labels)

    async def _resume(self) -> None:
        self._training.store.close()
        notes = self.versions.notes(self.condition)
        self.record = StudentRecord(self.stage, self._timeline, notes)
        self._has_alarmed = False
        self._training = self._make_training(self.condition, notes.get("experience", 0))
        await self._training.store.open()
        self.spreader.forget_frames()
        self._owed.steps = notes.get("owed_steps", 0)
        await self._take_answers(())
        self._judge.held_out = HeldOutFrames()
        self._candidate = None
        self._lend()

    async def _learn(self) -> None:
        if self.versions.serving is None:
            await self._borrow()
        async with asyncio.TaskGroup() as group:
            for job in range(self._training.jobs):
                self._slack.lockstep.add(group.create_task(self._keep_training(job)))
            await self._keep_judging()

    def _lend(self) -> None:
        if self._serving and (condition := self._bank.conditions.get(self._bank.active)):
            self._lending.offer(condition.lightings)

    async def _borrow(self) -> None:
        """Another camera's student is a first candidate, and where training starts from."""
        await self._until(lambda: self.versions.serving is not None or self._round_is_due(0))
        if self.versions.serving:
            return
        async with self._training.store.using(_busiest(self._training.replay.examples)) as frames:
            students = await self._lending.nearest(frames[0]) if frames else []
            trial = best_lender(students, frames, self.stage)
            weights = await self._slack.run(trial, on_device=True) if students else None
        if weights:
            self._borrowed = weights
            chosen_s = max(frame.time_s for frame in frames)
            self._candidate = Candidate(weights, chosen_s, frozenset(), 0, 0, 0)

    async def _keep_training(self, job: int) -> None:
        training = self._training
        lost = True
        while True:
            await self._until(partial(self._round_is_due, job))
            was_lost, lost = lost, self.progress.is_blind
            # A policy with no drift test has only this to tell it that the scene is new.
            if lost and not was_lost and not self._policy.adapts:
                training.restart(forget=True)
                self.outdate(self._timeline.time_s - _BLIND_FOR_S)
            with self._in_training():
                steps = training.experience
                parent = self._serving or self._borrowed
                made = await training.round(job, parent, self.weight, self._owed.progress)
                self._owed.pay(max(training.experience - steps, 1))
            self._candidate = made or self._candidate
            self._trained_s = self._timeline.time_s
            self.wake()

    def _round_is_due(self, job: int) -> bool:
        replay = self._training.replay
        if not any(example.object_count for example in replay.examples):
            return False
        if self._owed.steps and (self._policy.adapts or self.versions.serving is None):
            return "size" in self.versions.state
        if self.is_learning and replay.fresh_count >= _FRESH_LEARNING:
            return replay.has_fresh_objects or replay.fresh_count >= _FRESH_STEADY
        rested_s = self._timeline.time_s - self._trained_s
        has_rested = rested_s >= self._training.round_cost_s / _STEADY_SHARE
        due = replay.fresh_count >= _FRESH_STEADY and has_rested
        return job == 0 and due and self._policy.adapts

    async def _keep_judging(self) -> None:
        """The candidate in hand waits for its evidence. The newest after it is next."""
        while True:
            await self._until(lambda: self._candidate is not None)
            candidate, self._candidate = self._candidate, None
            assert candidate is not None
            if self.versions.serving is None and not self._slack.is_on_gpu:
                await in_thread(self._compiler.warm_up, len(self.stage.labels), self._size)
            await self._until(partial(self._has_waited, candidate))
            if self._later(candidate) is not None:
                await self._decide(candidate)

    def _later(self, candidate: Candidate) -> list[FrameExample] | None:
        return self._judge.later(candidate, is_first=self.versions.serving is None)

    def _has_waited(self, candidate: Candidate) -> bool:
        """One that has learned newer answers must not wait behind it for the teacher."""
        newer = self._candidate
        is_outdated = newer is not None and newer.corrections > candidate.corrections
        return is_outdated or self._later(candidate) is not None

    async def _decide(self, candidate: Candidate) -> None:
        serving = self._serving
        store = self._training.store
        verdict, evidence = await self._judge.judge(candidate, serving, store, self.condition)
        later = evidence.later
        if serving is None:
            nearness = min(later.candidate.value / gate.FIRST_AGREEMENT, 1)
            self.warmth = max(self.warmth, 0.4 + 0.55 * nearness * bool(later.count))
        time_s = self._timeline.time_s
        log.debug("%s at %.0f s, %d steps: %s", self.name, time_s, candidate.steps, evidence)
        if verdict.promote:
            data = save_student(await self._calibrated(candidate), self.stage)
            await self.versions.promote(data, verdict, candidate.people_labels, self.condition)
            self._judge.served_corrections = candidate.corrections
        if serving is not None:
            self.progress.finish_round(
                later.gain * verdict.promote, waiting=self.versions.is_waiting
            )
            if later.gain < _ASTRAY and not (self.is_learning or self._owed.steps):
                self._training.restart()
        self.save()

    async def _calibrated(self, candidate: Candidate) -> Weights:
        """On the busiest of the frames that judged it, and a few of any age."""
        if self._slack.is_on_gpu:
            return self._compiler.calibrate(candidate.weights, ())
        store = self._training.store
        older = store.replay.examples[:: max(len(store.replay.examples) // _SAMPLED, 1)]
        chosen = [*_busiest(self._later(candidate) or []), *older[: _SAMPLED + 1]]
        async with store.using(chosen) as usable:
            frames = [example.pixels() for example in usable]
        calibrate = partial(self._compiler.calibrate, candidate.weights, frames)
        return await self._slack.in_thread(calibrate)

    @property
    def _serving(self) -> Weights | None:
        return self.versions.current.weights if self.versions.current else None

    @property
    def _size(self) -> tuple[int, int]:
        width, height = self.versions.state["size"]
        return width, height

    async def load(self, data: bytes) -> Student:
        compile = partial(self._compiler.compile, size=self._size, for_gpu=self._slack.is_on_gpu)
        return await self._slack.in_thread(lambda: compile(load_student(data, self.stage)))

    def install(self, model: Student, version: Version) -> None:
        self._inbox.post(InstallStudent(self.name, model, f"v{version.number}"))
        self.trust.note_new_student()
        self._lend()


def _busiest(examples: Sequence[FrameExample]) -> list[FrameExample]:
    return sorted(examples, key=lambda example: -example.object_count)[:_SAMPLED]
