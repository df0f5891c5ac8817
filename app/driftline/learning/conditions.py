"""Watches a camera's scene for drift, and moves its models between conditions."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftline.adaptation.agreement import Tally
from driftline.adaptation.bank import NEAR, ConditionBank
from driftline.adaptation.drift import DriftTest, is_hurt
from driftline.camera.stage_results import DetectedFrame, in_true_shape
from driftline.domain.history import MarkKind
from driftline.learning.labelled_frame import Desk, LabelledFrame
from driftline.learning.detector import DetectorLearner
from driftline.learning.learner import Learner
from driftline.media.pictures import encode_jpeg
from driftline.storage.blobs import new_key

_BANK_STAGE = ""
"""The bank is stored as the state of a model for this stage, which no pipeline can name."""
_LASTING_S = 0.35
"""A look must last this long to count, since a flash or a passing lorry is no new condition."""
_FLAWLESS = 0.9
_GRAVE = 0.45
_WORTH_RECALLING = 0.1
_DUSK_MEMORY_S = 15.0


@dataclass(slots=True, eq=False)
class _Trial:
    test: DriftTest
    since_s: float
    abrupt: bool
    quiet: bool
    """The condition is a known one, so whatever is found raises no alarm."""
    frames: list[LabelledFrame] = field(default_factory=list)


class ConditionSwitcher:
    """`follow` and `take` must not overlap: the caller holds `lock` around them."""

    def __init__(
        self, desk: Desk, learners: Sequence[Learner[Any]], on_drift: Callable[[], None]
    ) -> None:
        self.lock = asyncio.Lock()
        self._desk = desk
        self._learners = learners
        self._on_drift = on_drift
        self._detector = next((x for x in learners if isinstance(x, DetectorLearner)), None)
        self._id = ""
        self._trial: _Trial | None = None
        self._strange_since_s: float | None = None
        self._cut_s = self._entered_s = float("-inf")
        self._first = True
        self._watched: dict[str, float] = {}
        """Stages that entered a new condition unhurt, with their agreement before it."""

    @property
    def is_testing(self) -> bool:
        return self._trial is not None

    @property
    def is_attentive(self) -> bool:
        """Whether it needs to see every frame, even of a still scene."""
        return self.is_testing or self._strange_since_s is not None

    @property
    def is_degraded(self) -> bool:
        return any(x.progress.impact is not None and not x.versions.pinned for x in self._learners)

    async def open(self) -> None:
        desk = self._desk
        models = self._desk.services.store.models
        stored = await desk.services.disk(
            models.get_or_create, desk.spec.name, desk.pipeline.name, _BANK_STAGE
        )
        self._id = stored.id
        desk.bank = ConditionBank.from_json(await desk.services.disk(models.load_state, stored.id))

    def needs_following(self, detected: DetectedFrame) -> bool:
        """Cheap enough for every frame: whether the scene has left the active condition's looks."""
        bank = self._desk.bank
        time_s = detected.frame.time_s
        first, self._first = self._first, False
        if detected.cut or first:
            self._cut_s = time_s
        if not bank.conditions:
            bank.absorb(detected.lighting)
            self._save(detected)
        if not self._desk.policy.adapts:
            return False
        known = bank.recognise(detected.lighting) is not None
        if not known and (self._trial or bank.is_familiar(detected.lighting)):
            self._strange_since_s = None
            return False
        if self._strange_since_s is None:
            self._strange_since_s = time_s
        return first or time_s - self._strange_since_s >= _LASTING_S

    async def follow(self, detected: DetectedFrame) -> None:
        bank = self._desk.bank
        time_s = detected.frame.time_s
        since_s = min(self._strange_since_s or time_s, time_s)
        self._strange_since_s = None
        abrupt = since_s - self._cut_s < 1.0
        if (known := bank.recognise(detected.lighting)) is not None:
            self._trial = None
            bank.active = known
            await self._enter(detected, since_s, None)
            self._announce_recall()
            self._start_trial(self._desk.time_s + 0.01, abrupt=False, quiet=True)
            return
        is_new = bank.deserves_its_own(detected.lighting, time_s, abrupt=abrupt)
        if not abrupt and not is_new and (self.is_degraded or self._is_following(time_s)):
            # Dusk is one long change, and the training that is under way follows it.
            if self._detector:
                self._detector.outdate(time_s - _DUSK_MEMORY_S)
            self._absorb(detected)
        elif not self._start_trial(since_s, abrupt=abrupt, quiet=False):
            if not any(learner.is_taught for learner in self._learners):
                self._on_drift()
            elif is_new and any(learner.versions.serving for learner in self._learners):
                previous = bank.active
                bank.add_condition(detected.lighting, time_s)
                await self._enter(detected, since_s, previous)
            self._absorb(detected)

    async def take(self, labelled: LabelledFrame, tallies: dict[str, Tally]) -> None:
        """Pass a lesson on, once it is clear which condition it belongs to."""
        trial = self._trial
        if trial and labelled.time_s >= trial.since_s:
            trial.frames.append(labelled)
            trial.test.add(tallies)
            if trial.test.settled:
                try:
                    await self._conclude(trial)
                finally:
                    self._trial = None
        elif labelled.time_s >= self._entered_s:
            for learner in self._learners:
                learner.progress.observe(tallies[learner.name])
                learner.take(labelled)
            self._watch_for_harm(labelled)
            slipping = any(learner.progress.is_slipping for learner in self._learners)
            if slipping and not trial and self._desk.policy.adapts:
                self._start_trial(labelled.time_s + 0.01, abrupt=False, quiet=False)

    def _watch_for_harm(self, labelled: LabelledFrame) -> None:
        """Dusk may do its harm only after it has begun a condition, which no test then covers."""
        for learner in self._learners:
            baseline = self._watched.get(learner.name)
            latest = learner.progress.latest
            if baseline is not None and learner.is_learning and is_hurt(baseline, latest):
                learner.begin(baseline - latest.value, baseline, labelled.time_s - _DUSK_MEMORY_S)
                self._announce_drift(learner.name, baseline, baseline - latest.value)
                self._on_drift()
            elif not learner.is_learning:
                self._watched.pop(learner.name, None)

    def _is_following(self, time_s: float) -> bool:
        is_learning = self._detector is not None and self._detector.is_learning
        return is_learning and self._desk.bank.is_young(time_s)

    def _start_trial(self, since_s: float, *, abrupt: bool, quiet: bool) -> bool:
        """False if no stage has a score to be compared with."""
        baselines = {
            learner.name: baseline
            for learner in self._learners
            if learner.is_taught
            and not learner.versions.pinned
            and learner.versions.serving
            and (baseline := self._watched.get(learner.name, learner.baseline)) is not None
        }
        if baselines:
            self._trial = _Trial(DriftTest(baselines, patient=not abrupt), since_s, abrupt, quiet)
        return bool(baselines)

    async def _conclude(self, trial: _Trial) -> None:
        bank = self._desk.bank
        test = trial.test
        detected = trial.frames[-1].detected
        impacts = test.impacts()
        quiet = trial.quiet
        previous = bank.active
        # In a familiar scene a moderate loss is more to learn, such as a new kind of lorry.
        quiet |= bank.is_familiar(detected.lighting) and max(impacts.values(), default=0) < _GRAVE
        flawless = all(t.count and t.value >= _FLAWLESS for t in test.tallies.values())
        is_new = not quiet and (bool(impacts) or not flawless)
        # Retraining in place would spoil the model for the looks that it does handle.
        abrupt = trial.abrupt or (bool(impacts) and not bank.is_young(detected.frame.time_s))
        is_new &= bank.deserves_its_own(detected.lighting, detected.frame.time_s, abrupt=abrupt)
        better = await self._try_bank(trial) if impacts or is_new else None
        if (
            better
            and better[1]
            and bank.conditions[better[0]].distance(detected.lighting) < 2 * NEAR
        ):
            bank.active = better[0]
            await self._enter(detected, trial.since_s, None)
            self._announce_recall()
            impacts = {}
            is_new = False
        elif is_new:
            bank.add_condition(detected.lighting, detected.frame.time_s)
            await self._enter(detected, trial.since_s, better[0] if better else previous)
        self._absorb(detected)
        for learner in self._learners:
            baseline = test.baselines.get(learner.name, 0.0)
            impact = impacts.get(learner.name)
            if impact is not None or (is_new and not test.is_clear(learner.name)):
                learner.begin(None if quiet else impact, baseline, trial.since_s)
                if impact is None and learner.name in test.baselines:
                    self._watched[learner.name] = baseline
            elif is_new:
                learner.progress.settle(baseline)
            elif learner.name in test.tallies and bank.active == previous:
                learner.progress.acquit(test.tallies[learner.name])
            for labelled in trial.frames:
                learner.take(labelled)
        if (impacts or is_new) and not quiet:
            self._on_drift()
        for stage, impact in impacts.items() if not quiet else ():
            self._announce_drift(stage, test.baselines[stage], impact)

    async def _try_bank(self, trial: _Trial) -> tuple[int, bool] | None:
        """The condition whose student clearly does better here, and whether it is unhurt."""
        detector = self._detector
        bank = self._desk.bank
        if detector is None or detector.name not in trial.test.tallies:
            return None
        best = None
        to_beat = trial.test.tallies[detector.name].value + _WORTH_RECALLING
        for number in bank.conditions.keys() - {bank.active}:
            tally = await detector.try_remembered(number, trial.frames)
            if tally and tally.count and tally.value > to_beat:
                baseline = detector.versions.notes(number).get("baseline") or 1.0
                best = (number, not is_hurt(baseline, tally))
                to_beat = tally.value
        return best

    async def _enter(self, detected: DetectedFrame, since_s: float, start_from: int | None) -> None:
        self._entered_s = since_s
        self._save(detected)
        for learner in self._learners:
            await learner.enter(start_from)

    def _announce_drift(self, stage: str, old: float, impact: float) -> None:
        self._watched.pop(stage, None)
        text = f"Drift: {stage} fell from {old:.2f} to {old - impact:.2f} agreement. Retraining."
        self._desk.mark(MarkKind.DRIFT, text, stage)

    def _announce_recall(self) -> None:
        self._watched.clear()
        bank = self._desk.bank
        name = bank.conditions[bank.active].name
        self._desk.mark(
            MarkKind.RECALL, f"Condition {bank.active} ({name}) is back, with its models."
        )

    def _absorb(self, detected: DetectedFrame) -> None:
        self._desk.bank.absorb(detected.lighting)
        self._save(detected)

    def _save(self, detected: DetectedFrame) -> None:
        bank = self._desk.bank
        store = self._desk.services.store
        disk = self._desk.services.disk
        active = bank.conditions[bank.active]
        if active.image_key is None:
            key = active.image_key = new_key("conditions", ".jpg")
            frame = detected.frame
            longest = max(detected.size)
            disk.later(lambda: store.blobs.put(key, encode_jpeg(in_true_shape(frame, longest))))
        disk.later(store.models.save_state, self._id, bank.to_json())
