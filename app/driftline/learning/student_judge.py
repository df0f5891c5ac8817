"""Gathers the evidence on a camera's candidate students, and has the gate decide."""

from dataclasses import dataclass
from typing import TypeVar

from driftline.adaptation import gate
from driftline.adaptation.examples import FrameExample
from driftline.adaptation.held_out import HeldOutFrames
from driftline.domain.pipeline import DetectStage
from driftline.execution.dispatcher import Steps
from driftline.inference.student import Weights
from driftline.learning.frame_answers import FrameAnswers
from driftline.learning.learner import HELD_OUT_GAP_S
from driftline.learning.replay_store import ReplayStore
from driftline.learning.slack import Slack
from driftline.learning.student_rounds import Candidate, try_out, weigh

T = TypeVar("T")

_LATEST_ANSWERS = 8
"""A first student that only people have taught must at least find what they showed it."""
_LATEST_TAUGHT = 16
"""The teacher's frames that stand in for later ones, where a candidate does not wait for any."""


@dataclass(eq=False)
class StudentJudge:
    _stage: DetectStage
    _answers: FrameAnswers
    _slack: Slack

    def __post_init__(self) -> None:
        self.held_out = HeldOutFrames()
        self.served_corrections = 0
        """The `corrections` of the candidate that now serves."""
        self._lost = 0.0
        self._lost_on: object = None
        """The held-out boxes that versions have given up since these corrections last changed."""

    def later(self, candidate: Candidate, *, is_first: bool) -> list[FrameExample] | None:
        """The teacher's frames to judge it on. None until they are enough."""
        needed: float = gate.ENOUGH
        if self._is_peoples(candidate):
            needed = 0  # The teacher cannot tell whether it has learned their objects.
        elif is_first:
            needed = gate.FIRST_EVIDENCE
        elif self._knows_more(candidate):
            needed = 0.5  # A person is waiting to see it.
        return self.held_out.after(candidate.trained_until_s + HELD_OUT_GAP_S, needed)

    async def judge(
        self, candidate: Candidate, serving: Weights | None, store: ReplayStore, condition: int
    ) -> tuple[gate.Verdict, gate.Evidence]:
        stage = self._stage
        trusted = self._answers.examples(condition, held_out=True)
        async with store.using(self.later(candidate, is_first=serving is None) or []) as frames:
            evidence = await self._run(weigh(serving, candidate, frames, trusted, stage))
        if serving is not None:
            is_unproven = self._is_peoples(candidate) and evidence.later.count < gate.ENOUGH
            if is_unproven and await self._forgets(candidate, serving, store):
                return gate.Verdict(False, None, None), evidence
            if self._knows_more(candidate):
                return self._judge_corrected(evidence, condition), evidence
            return gate.judge(evidence), evidence
        if not self._is_peoples(candidate):
            return gate.judge_first(evidence.later.candidate, candidate.steps), evidence
        shown = self._answers.examples(condition, held_out=False)[-_LATEST_ANSWERS:]
        fit, _ = await self._run(try_out(candidate.weights, shown, stage))
        has_learned = fit.right > 0 and fit.value >= gate.FIRST_AGREEMENT
        return gate.Verdict(has_learned, None, None), evidence

    def _judge_corrected(self, evidence: gate.Evidence, condition: int) -> gate.Verdict:
        if (corrections := self._answers.corrections(condition)) != self._lost_on:
            self._lost, self._lost_on = 0.0, corrections
        verdict = gate.judge_corrected(evidence, self._lost)
        self._lost = max(self._lost + evidence.trusted.lost * verdict.promote, 0.0)
        return verdict

    async def _forgets(self, candidate: Candidate, serving: Weights, store: ReplayStore) -> bool:
        """Learning a new object must not cost it the teacher's."""
        examples = store.replay.examples
        taught = [x for x in examples if x.sample is None and x.has_teacher and x.object_count]
        async with store.using(taught[-_LATEST_TAUGHT:]) as frames:
            evidence = await self._run(weigh(serving, candidate, frames, (), self._stage))
        return gate.has_forgotten(evidence.later)

    async def _run(self, steps: Steps[T]) -> T:
        return await self._slack.run(steps, on_device=True)

    def _knows_more(self, candidate: Candidate) -> bool:
        return candidate.corrections > self.served_corrections

    def _is_peoples(self, candidate: Candidate) -> bool:
        """Whether it has news of an object that only people teach."""
        has_own_objects = bool(self._answers.corrected & self._stage.untaught)
        return (has_own_objects and self._knows_more(candidate)) or not self._stage.has_teacher
