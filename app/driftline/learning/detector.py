"""Learns a camera's student detector."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from driftline.adaptation import gate
from driftline.adaptation.agreement import Tally, counted, tally_boxes
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.held_out import HeldOutFrames
from driftline.adaptation.labels import kind_names
from driftline.adaptation.lighting import embed, novelty
from driftline.adaptation.spreading import ConfirmedTracks
from driftline.camera.detect_stage import DetectRunner
from driftline.camera.stage_results import DetectedFrame
from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import DamagedError, OutageError
from driftline.domain.history import MarkKind
from driftline.domain.pipeline import DetectStage
from driftline.domain.samples import Sample
from driftline.domain.versions import Version
from driftline.execution.dispatcher import Steps
from driftline.execution.model_store import Lender
from driftline.inference.student import Weights
from driftline.inference.student_compiler import Student, load_weights, save_weights
from driftline.learning.labelled_frame import Desk, LabelledFrame
from driftline.learning.frame_answers import FrameAnswers
from driftline.learning.learner import HELD_OUT_GAP_S, Learner
from driftline.learning.lending import best_lender
from driftline.learning.replay_store import ReplayStore
from driftline.learning.student_rounds import Candidate, try_out, weigh
from driftline.learning.student_training import StudentTraining

log = logging.getLogger(__name__)

_FRESH_LEARNING = 2
_FRESH_STEADY = 12
_STEADY_SHARE = 0.006
"""The part of a core that refining a settled student may take."""
_BLIND_FOR_S = 10.0
_ASTRAY = -0.1
_SAMPLED = 4


class DetectorLearner(Learner[Student]):
    def __init__(self, desk: Desk, stage: DetectStage, detect_runner: DetectRunner) -> None:
        self._shape = stage.labels, kind_names(stage)
        super().__init__(desk, stage.name, self._shape, load_weights)
        self.answers = FrameAnswers(stage, desk)
        self.direct = False
        """The general detector serves this camera itself, so there is no student to train."""
        self.warmth = 0.0
        """From 0 to 1: how near the first student is to serving."""
        self.stage = stage
        self._detect_runner = detect_runner
        self._confirmed = ConfirmedTracks()
        self._held_out = HeldOutFrames()
        self._candidate: Candidate | None = None
        self._borrowed: Weights | None = None
        self._corrections = self._served_corrections = 0
        self._training = self._new_training(0)

    @property
    def is_taught(self) -> bool:
        return not self.direct

    @property
    def awaits_evidence(self) -> bool:
        """Whether people have corrected it since its last version."""
        return self._corrections > self._served_corrections

    def distance(self, detected: DetectedFrame) -> float:
        """The frame's cosine distance from the nearest that is trained on."""
        known = np.array([example.embedding for example in self._training.replay.examples])
        return float(novelty(embed(detected.picture)[None], known)[0])

    def note_size(self, size: tuple[int, int]) -> None:
        """Kept, so that a restart can have the student ready before the first frame."""
        if self.versions.state.get("size") != list(size):
            self.versions.state["size"] = list(size)
            self.versions.save()

    async def start(self, answered: Sequence[Sample]) -> None:
        await self.versions.start()
        await self.desk.in_slack(self.answers.read(answered))

    async def stop(self) -> None:
        await super().stop()
        self.desk.services.library.students.pop(self.desk.spec.name, None)
        self._training.store.close()

    def prepare(self, labelled: LabelledFrame) -> Steps[Tally]:
        detected = labelled.detected
        if not self.direct:
            labels = self._confirmed.spread(labelled.labels, detected.own or detected.found[:0])
            self._confirmed.keep(detected.live_tracks)
            labelled.frame = FrameExample.of(detected.picture, detected.background, labels)
            labelled.frame.time_s = labelled.time_s
            labelled.frame.as_taught = labelled.labels
        yield
        return Tally() if detected.own is None else tally_boxes(detected.own, labelled.labels)

    def take(self, labelled: LabelledFrame) -> None:
        if example := labelled.frame:
            self._training.store.add(example)
            own = labelled.detected.own
            objects = int(counted(labelled.labels).sum())
            self._held_out.add(
                example, max(objects, tally_boxes(own, labelled.labels).count if own else 0)
            )
            if self.versions.serving is None:
                objects = sum(each.object_count for each in self._training.replay.examples)
                self.warmth = max(self.warmth, 0.4 * min(objects / (2 * gate.FIRST_EVIDENCE), 1))
            self.wake()

    def begin(self, impact: float | None, lost_from: float, since_s: float) -> None:
        self.outdate(since_s)
        if impact is not None:
            self._training.restart(forget=True)
        super().begin(impact, lost_from, since_s)

    def outdate(self, before_s: float) -> None:
        self._training.replay.outdated_before_s = before_s

    def save(self) -> None:
        if self.condition:
            self.versions.notes(self.condition)["experience"] = self._training.experience
        super().save()

    async def try_remembered(self, condition: int, frames: Sequence[LabelledFrame]) -> Tally | None:
        """How another condition's student does on these frames. None if it has none."""
        try:
            if (version := await self.versions.remembered(condition)) is None:
                return None
            weights = load_weights(await self.versions.weights(version))
        except (OutageError, DamagedError):
            return None
        examples = [labelled.frame for labelled in frames if labelled.frame]
        return (await self.desk.in_slack(try_out(weights, examples)))[0]

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        self._corrections += await self.desk.in_slack(self.answers.read(samples))
        self._take_answers({sample.id for sample in samples})
        self.wake()

    def _take_answers(self, new: Collection[int]) -> None:
        store = self._training.store
        kept = self.answers.examples(self.condition, held_out=False)
        theirs = [example for example in store.replay.examples if example.sample is not None]
        store.replay.remove([example for example in theirs if example not in kept])
        for example in kept:
            if example not in theirs:
                store.keep(example, fresh=example.sample in new)

    async def export_onnx(self, version: Version) -> bytes:
        weights = load_weights(await self.versions.weights(version))
        return await in_thread(self.desk.services.library.compiler.to_onnx, weights, self._size)

    async def _resume(self) -> None:
        self._training.store.close()
        self._training = self._new_training(
            self.versions.notes(self.condition).get("experience", 0)
        )
        await self._training.store.open()
        self._take_answers(())
        self._held_out = HeldOutFrames()
        self._candidate = None
        self._lend()

    async def _learn(self) -> None:
        if self.versions.serving is None:
            await self._borrow()
        async with asyncio.TaskGroup() as group:
            for job in range(self._training.jobs):
                group.create_task(self._keep_training(job))
            group.create_task(self._keep_judging())

    def _lend(self) -> None:
        desk = self.desk
        condition = self.desk.bank.conditions.get(self.desk.bank.active)
        if self._serving and condition:
            lender = Lender(self._shape, condition.lightings, self._serving)
            desk.services.library.students[desk.spec.name] = lender

    async def _borrow(self) -> None:
        """Another camera's student is a first candidate, and where training starts from."""
        training = self._training
        students = self.desk.services.library.students
        await self._until(lambda: self.versions.serving is not None or self._round_is_due(0))
        lenders = [(x.lightings, x.weights) for x in students.values() if x.shape == self._shape]
        if not lenders or self.versions.serving:
            return
        async with training.store.using(_busiest(training.replay.examples)) as frames:
            weights = await self.desk.in_slack(best_lender(lenders, frames)) if frames else None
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
            if lost and not was_lost and not self.desk.policy.adapts:
                training.restart(forget=True)
                self.outdate(self.desk.time_s - _BLIND_FOR_S)
            with self._in_training():
                made = await training.round(
                    job, self._serving or self._borrowed, self.weight, self._corrections
                )
            self._candidate = made or self._candidate
            self.wake()

    def _round_is_due(self, job: int) -> bool:
        replay = self._training.replay
        if self.direct or not any(example.object_count for example in replay.examples):
            return False
        if self.is_learning and replay.fresh_count >= _FRESH_LEARNING:
            return replay.has_fresh_objects or replay.fresh_count >= _FRESH_STEADY
        training = self._training
        has_rested = self.desk.time_s - training.ended_s >= training.round_cost_s / _STEADY_SHARE
        due = replay.has_fresh_from_people or (replay.fresh_count >= _FRESH_STEADY and has_rested)
        return job == 0 and due and self.desk.policy.adapts

    async def _keep_judging(self) -> None:
        """The candidate in hand waits for its evidence. The newest after it is next."""
        while True:
            await self._until(lambda: self._candidate is not None)
            candidate, self._candidate = self._candidate, None
            assert candidate is not None
            if self.versions.serving is None:
                compiler = self.desk.services.library.compiler
                await in_thread(compiler.warm_up, len(self.stage.labels), self._size)
            await self._until(partial(self._can_judge, candidate))
            await self._judge(candidate)

    def _later(self, candidate: Candidate) -> list[FrameExample] | None:
        needed: float = gate.ENOUGH
        if self.versions.serving is None:
            needed = gate.FIRST_EVIDENCE
        elif candidate.corrections > self._served_corrections:
            needed = 0.5  # A person is waiting to see it.
        return self._held_out.after(candidate.trained_until_s + HELD_OUT_GAP_S, needed)

    def _can_judge(self, candidate: Candidate) -> bool:
        return self._later(candidate) is not None

    async def _judge(self, candidate: Candidate) -> None:
        serving = self._serving
        trusted = self.answers.examples(self.condition, held_out=True)
        async with self._training.store.using(self._later(candidate) or []) as frames:
            evidence = await self.desk.in_slack(weigh(serving, candidate, frames, trusted))
        later = evidence.later
        if serving is None:
            verdict = gate.judge_first(later.candidate, candidate.steps)
            nearness = min(later.candidate.value / gate.FIRST_AGREEMENT, 1)
            self.warmth = max(self.warmth, 0.4 + 0.55 * nearness * bool(later.count))
        else:
            verdict = gate.judge(
                evidence, knows_more=candidate.corrections > self._served_corrections
            )
        log.debug(
            "%s at %.0f s, %d steps: %s", self.name, self.desk.time_s, candidate.steps, evidence
        )
        if verdict.promote:
            data = save_weights(await self._calibrated(candidate))
            await self.versions.promote(data, verdict, candidate.people_labels, self.condition)
            self._served_corrections = candidate.corrections
        self.verdicts += 1
        if serving is not None:
            self.progress.finish_round(
                later.gain * verdict.promote, waiting=self.versions.is_waiting
            )
            if later.gain < _ASTRAY and not self.is_learning:
                self._training.restart()
        elif verdict.promote:
            self.desk.mark(MarkKind.LIVE, "Its own detector serves from now on.", self.name)
        self.save()

    async def _calibrated(self, candidate: Candidate) -> Weights:
        """On the busiest of the frames that judged it, and a few of any age."""
        store = self._training.store
        desk = self.desk
        older = store.replay.examples[:: max(len(store.replay.examples) // _SAMPLED, 1)]
        chosen = [*_busiest(self._later(candidate) or []), *older[: _SAMPLED + 1]]
        async with store.using(chosen) as usable:
            frames = [example.pixels() for example in usable]
        calibrate = partial(desk.services.library.compiler.calibrate, candidate.weights, frames)
        return await in_thread(desk.account.charge, calibrate)

    @property
    def _serving(self) -> Weights | None:
        return self.versions.current.weights if self.versions.current else None

    @property
    def _size(self) -> tuple[int, int]:
        width, height = self.versions.state["size"]
        return width, height

    def _new_training(self, experience: int) -> StudentTraining:
        # A second job pays only where the teacher and the frames leave two cores free.
        jobs = 2 if len(self.desk.services.dispatcher.partitions) >= 4 else 1
        store = ReplayStore(self.desk, self.versions.id, self.condition)
        return StudentTraining(self.desk, len(self.stage.labels), store, experience, jobs)

    def _load(self, data: bytes) -> Student:
        return self.desk.services.library.compiler.compile(load_weights(data), self._size)

    def _install(self, model: Student, version: Version) -> None:
        self._detect_runner.install(model, f"student v{version.number}")
        self._lend()


def _busiest(examples: Sequence[FrameExample]) -> list[FrameExample]:
    return sorted(examples, key=lambda example: -example.object_count)[:_SAMPLED]
