"""Moves a camera's models between conditions, as its `ConditionMonitor` decides."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from driftline.adaptation import conditions
from driftline.adaptation.agreement import Tally
from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.conditions import ConditionMonitor, Decision, StageState
from driftline.camera.stage_results import DetectedFrame, in_true_shape
from driftline.domain.history import MarkKind
from driftline.learning.detector import DetectorLearner
from driftline.learning.labelled_frame import LabelledFrame
from driftline.learning.learner import Learner
from driftline.learning.timeline import CameraTimeline
from driftline.media.pictures import encode_jpeg
from driftline.storage.blobs import new_key
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.store import Store

_BANK_STAGE = ""
"""The bank is stored as the state of a model for this stage, which no pipeline can name."""


@dataclass(eq=False)
class ConditionSwitcher:
    """`follow` and `take` must not overlap: the caller holds `lock` around them."""

    bank: ConditionBank
    _learners: Sequence[Learner[Any]]
    _timeline: CameraTimeline
    _store: Store
    _disk: DiskQueue
    _on_change: Sequence[Callable[[], None]]

    def __post_init__(self) -> None:
        self._detector = next((x for x in self._learners if isinstance(x, DetectorLearner)), None)
        self.monitor = ConditionMonitor(self.bank, self._detector.name if self._detector else None)
        self.lock = asyncio.Lock()
        self._id = ""
        self._tested: list[LabelledFrame] = []
        """A drift test's frames, until it is clear which condition they belong to."""

    async def open(self, pipeline: str) -> None:
        models = self._store.models
        stored = await self._disk(
            models.get_or_create, self._timeline.camera, pipeline, _BANK_STAGE
        )
        self._id = stored.id
        self.bank.restore(await self._disk(models.load_state, stored.id))

    def begin_bank(self, detected: DetectedFrame) -> None:
        """A camera's first frame is its first condition."""
        if not self.bank.conditions:
            self.bank.absorb(detected.lighting)
            self._save(detected)

    async def follow(self, detected: DetectedFrame) -> None:
        self._tested.clear()
        decisions = self.monitor.follow(detected.lighting, detected.frame.time_s, self._stages())
        self._save(detected)
        await self._carry_out(decisions)

    async def take(self, labelled: LabelledFrame, tallies: dict[str, Tally], adapts: bool) -> None:
        doubt = self.monitor.doubt
        if doubt and labelled.time_s >= doubt.since_s:
            self._tested.append(labelled)
            doubt.test.add(tallies)
            if doubt.test.settled:
                await self._conclude(labelled.detected)
        elif labelled.time_s >= self.monitor.entered_s:
            for learner in self._learners:
                learner.progress.observe(tallies[learner.name])
                learner.take(labelled)
            if adapts:
                await self._carry_out(self.monitor.review(labelled.time_s, self._stages()))

    async def _conclude(self, detected: DetectedFrame) -> None:
        frames, self._tested = self._tested, []
        scene = detected.lighting, detected.frame.time_s
        rivals = {}
        try:
            for number in self.monitor.rivals(*scene):
                assert self._detector is not None
                if (tally := await self._detector.try_remembered(number, frames)) is not None:
                    baseline = self._detector.versions.notes(number).get("baseline") or 1.0
                    rivals[number] = tally, baseline
        finally:  # Or a student that cannot be tried would keep the test going for ever.
            decisions = self.monitor.conclude(*scene, self._stages(), rivals)
            self._save(detected)
        await self._carry_out(decisions)
        for learner in self._learners:
            for labelled in frames:
                learner.take(labelled)

    async def _carry_out(self, decisions: Sequence[Decision]) -> None:
        learners = {learner.name: learner for learner in self._learners}
        for decision in decisions:
            match decision:
                case conditions.Enter(start_from):
                    for learner in self._learners:
                        await learner.enter(start_from)
                case conditions.Recall(unproven):
                    for learner in self._learners:
                        await learner.enter()
                    back = self.bank.conditions[self.bank.active]
                    text = f"Condition {back.number} ({back.name}) is back, with its models."
                    self._timeline.mark(MarkKind.RECALL, text)
                    if unproven:
                        self.monitor.test_recall(self._timeline.time_s, self._stages())
                case conditions.Retrain(stage, impact, baseline, since_s):
                    learners[stage].begin(impact, baseline, since_s)
                case conditions.Settle(stage, baseline):
                    learners[stage].progress.settle(baseline)
                case conditions.Acquit(stage, tally):
                    learners[stage].progress.acquit(tally)
                case conditions.Outdate(before_s) if self._detector:
                    self._detector.outdate(before_s)
                case conditions.SceneChanged(impacts, baselines):
                    for tell in self._on_change:
                        tell()
                    for stage, lost in impacts.items():
                        fall = f"from {baselines[stage]:.2f} to {baselines[stage] - lost:.2f}"
                        text = f"Drift: {stage} fell {fall} agreement. Retraining."
                        self._timeline.mark(MarkKind.DRIFT, text, stage)

    def _stages(self) -> list[StageState]:
        return [learner.state for learner in self._learners]

    def _save(self, detected: DetectedFrame) -> None:
        active = self.bank.conditions[self.bank.active]
        if active.image_key is None:
            key = active.image_key = new_key("conditions", ".jpg")
            shown = detected.frame, max(detected.size)
            self._disk.later(lambda: self._store.blobs.put(key, encode_jpeg(in_true_shape(*shown))))
        self._disk.later(self._store.models.save_state, self._id, self.bank.to_json())
