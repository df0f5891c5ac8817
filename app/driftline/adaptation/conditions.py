"""When a camera's scene has become another condition, and what each stage should do about it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from driftline.adaptation.agreement import Tally
from driftline.adaptation.bank import NEAR, ConditionBank
from driftline.adaptation.drift import DriftTest, is_hurt
from driftline.domain.arrays import Floats
from driftline.domain.frames import NEW_VIEW_S

_ABRUPT_S = 1.0
"""New lighting that begins this soon after a cut is a switch, such as to infrared, not a fade."""
_FLAWLESS = 0.9
"""Agreement at which the models need no condition of their own for new lighting."""
_GRAVE = 0.45
"""Lost agreement that is drift even in familiar lighting. Less is a new kind of lorry to learn."""
_NEW_KINDS_S = 120.0
"""For this long after a camera starts, each new kind of object can cost a classifier that much."""
_WORTH_RECALLING = 0.1
"""Agreement by which another condition's student must win, since a test has only a few frames."""
_FAILED_FROM = 0.7
"""The agreement to win back, for a model that has no record in the condition where it fails."""
_DUSK_MEMORY_S = 15.0
"""While the light fades, labels older than this no longer show the scene."""


class StageState(NamedTuple):
    name: str
    baseline: float | None = None
    """The agreement to expect."""
    is_taught: bool = True
    has_model: bool = True
    is_pinned: bool = False
    is_learning: bool = False
    is_degraded: bool = False
    is_slipping: bool = False
    latest: Tally = Tally()
    has_failed: bool = False
    """It was once to be trusted, and now finds next to nothing, with no alarm yet."""


class Enter(NamedTuple):
    """Every stage takes up the bank's active condition, from the models of `start_from`."""

    start_from: int


class Recall(NamedTuple):
    """Every stage takes up the bank's active condition, with the models that it had."""

    unproven: bool
    """They have not been tried on the scene as it is now. Then call `test_recall`."""


class Retrain(NamedTuple):
    stage: str
    impact: float | None
    baseline: float
    since_s: float


class Settle(NamedTuple):
    """The stage does well enough in a new condition as it is."""

    stage: str
    baseline: float


class Acquit(NamedTuple):
    """A test found no harm."""

    stage: str
    tally: Tally


class Outdate(NamedTuple):
    """The student's labels from before then count for less."""

    before_s: float


class SceneChanged(NamedTuple):
    """People and the teacher should be asked more. `impacts` are for the stages that are hurt."""

    impacts: Mapping[str, float]
    baselines: Mapping[str, float]


Decision: TypeAlias = Enter | Recall | Retrain | Settle | Acquit | Outdate | SceneChanged


@dataclass(frozen=True, slots=True)
class _Doubt:
    test: DriftTest
    since_s: float
    abrupt: bool
    quiet: bool
    """The condition is a known one, so whatever is found raises no alarm."""
    is_of_lighting: bool
    """Otherwise only slipping scores have raised it."""


class ConditionMonitor:
    """Keeps `bank` up to date. `detect` names the stage whose student is tried, if there is one."""

    def __init__(self, bank: ConditionBank, detect: str | None) -> None:
        self.doubt: _Doubt | None = None
        """The drift test in progress."""
        self.entered_s = -math.inf
        """Labels of earlier frames belong to the last condition."""
        self._bank = bank
        self._detect = detect
        self._strange_since_s: float | None = None
        self._cut_s: float | None = None
        self._watched: dict[str, float] = {}
        """Stages that entered a new condition unhurt, with their agreement before it."""

    @property
    def is_attentive(self) -> bool:
        """Whether it needs to see every frame, even of a still scene."""
        return self.doubt is not None or self._strange_since_s is not None

    def see(self, lighting: Floats, time_s: float, *, cut: bool) -> bool:
        """Cheap enough for every frame: whether the lighting has changed, and needs `follow`."""
        is_first = self._cut_s is None
        if cut or is_first:
            self._cut_s = time_s
        is_known = self._bank.recognise(lighting) is not None
        if not is_known and (self.doubt or self._bank.is_familiar(lighting)):
            self._strange_since_s = None
            return False
        if self._strange_since_s is None:
            self._strange_since_s = time_s
        # It must last, since a flash is no new condition.
        return is_first or time_s - self._strange_since_s >= NEW_VIEW_S

    def follow(
        self, lighting: Floats, time_s: float, stages: Sequence[StageState]
    ) -> list[Decision]:
        bank = self._bank
        since_s = min(self._strange_since_s or time_s, time_s)
        self._strange_since_s = None
        if (known := bank.recognise(lighting)) is not None:
            self.doubt = None
            return [self._recall(known, since_s, unproven=True)]
        abrupt = since_s - (self._cut_s or 0.0) < _ABRUPT_S
        is_new = bank.deserves_its_own(lighting, time_s, abrupt=abrupt)
        student_learns = any(x.is_learning for x in stages if x.name == self._detect)
        is_busy = any(x.is_degraded for x in stages) or (student_learns and bank.is_young(time_s))
        decisions: list[Decision] = []
        if not abrupt and not is_new and is_busy:
            # Dusk is one long change, and the training that is under way follows it.
            decisions.append(Outdate(time_s - _DUSK_MEMORY_S))
        elif self._test(stages, since_s, abrupt=abrupt):
            return []
        elif not any(stage.is_taught for stage in stages):
            decisions.append(SceneChanged({}, {}))
        elif is_new and any(stage.has_model for stage in stages):
            decisions.append(self._add_condition(lighting, time_s, since_s, bank.active))
        bank.absorb(lighting)
        return decisions

    def test_recall(self, time_s: float, stages: Sequence[StageState]) -> None:
        self._test(stages, math.nextafter(time_s, math.inf), quiet=True)

    def review(self, time_s: float, stages: Sequence[StageState]) -> list[Decision]:
        """After the stages have been scored on a labelled frame that no test took."""
        decisions: list[Decision] = []
        for stage in stages:
            # Dusk may do its harm only after it has begun a condition, which no test then covers.
            was = self._watched.get(stage.name)
            is_late_harm = was is not None and stage.is_learning and is_hurt(was, stage.latest)
            if is_late_harm or stage.has_failed:
                was = was if was and is_late_harm else max(stage.baseline or 0.0, _FAILED_FROM)
                impact = was - stage.latest.value
                decisions.append(Retrain(stage.name, impact, was, time_s - _DUSK_MEMORY_S))
                decisions.append(self._changed({stage.name: impact}, {stage.name: was}))
            elif not stage.is_learning:
                self._watched.pop(stage.name, None)
        if not self.doubt and any(stage.is_slipping for stage in stages):
            self._test(stages, math.nextafter(time_s, math.inf), is_of_lighting=False)
        return decisions

    def rivals(self, lighting: Floats, time_s: float) -> set[int]:
        """Once a test is settled: the conditions whose students are worth trying on its frames."""
        assert self.doubt is not None
        test = self.doubt.test
        _, is_new = self._findings(self.doubt, lighting, time_s)
        is_wanted = self._detect in test.tallies and (is_new or test.impacts())
        return self._bank.conditions.keys() - {self._bank.active} if is_wanted else set()

    def conclude(
        self,
        lighting: Floats,
        time_s: float,
        stages: Sequence[StageState],
        rivals: Mapping[int, tuple[Tally, float]],
    ) -> list[Decision]:
        """End a settled test. Each rival has its tally here, and its baseline at home."""
        doubt, self.doubt = self.doubt, None
        assert doubt is not None
        bank = self._bank
        test = doubt.test
        impacts = test.impacts()
        quiet, is_new = self._findings(doubt, lighting, time_s)
        to_beat = test.tallies.get(self._detect or "", Tally()).value + _WORTH_RECALLING
        better = {n: t.value for n, (t, _) in rivals.items() if t.count and t.value > to_beat}
        best = max(better, key=better.__getitem__, default=bank.active)
        if better and bank.conditions[best].distance(lighting) < 2 * NEAR:
            tally, baseline = rivals[best]
            if not is_hurt(baseline, tally):
                recall = self._recall(best, doubt.since_s, unproven=False)
                bank.absorb(lighting)
                return [recall]
        decisions: list[Decision] = []
        if is_new:
            decisions.append(self._add_condition(lighting, time_s, doubt.since_s, best))
        bank.absorb(lighting)
        for name in (stage.name for stage in stages):
            baseline = test.baselines.get(name, 0.0)
            if name in impacts or (is_new and not test.is_clear(name)):
                impact = None if quiet else impacts.get(name)
                decisions.append(Retrain(name, impact, baseline, doubt.since_s))
                if name not in impacts and name in test.baselines:
                    self._watched[name] = baseline
            elif is_new:
                decisions.append(Settle(name, baseline))
            elif name in test.tallies:
                decisions.append(Acquit(name, test.tallies[name]))
        if (impacts or is_new) and not quiet:
            decisions.append(self._changed(impacts, test.baselines))
        return decisions

    def _findings(self, doubt: _Doubt, lighting: Floats, time_s: float) -> tuple[bool, bool]:
        """Whether to raise no alarm, and whether the scene needs a new condition."""
        bank = self._bank
        impacts = doubt.test.impacts()
        telling = (impacts[x] for x in impacts if x == self._detect or time_s > _NEW_KINDS_S)
        is_mild = bank.is_familiar(lighting) and max(telling, default=0) < _GRAVE
        if doubt.quiet or is_mild:
            return True, False
        is_flawless = all(t.count and t.value >= _FLAWLESS for t in doubt.test.tallies.values())
        # Retraining in place would spoil the model for the lighting that it does handle.
        abrupt = doubt.abrupt or (bool(impacts) and not bank.is_young(time_s))
        deserves = bank.deserves_its_own(lighting, time_s, abrupt=abrupt)
        return False, deserves and (bool(impacts) or not is_flawless)

    def _test(
        self,
        stages: Sequence[StageState],
        since_s: float,
        *,
        abrupt: bool = False,
        quiet: bool = False,
        is_of_lighting: bool = True,
    ) -> bool:
        """Start a drift test. False if no stage has a score to be compared with."""
        baselines = {
            stage.name: baseline
            for stage in stages
            if stage.is_taught and stage.has_model and not stage.is_pinned
            if (baseline := self._watched.get(stage.name, stage.baseline)) is not None
        }
        if baselines:
            test = DriftTest(baselines, patient=not abrupt)
            self.doubt = _Doubt(test, since_s, abrupt, quiet, is_of_lighting)
        return bool(baselines)

    def _add_condition(self, lighting: Floats, time_s: float, since_s: float, source: int) -> Enter:
        self._bank.add_condition(lighting, time_s)
        self.entered_s = since_s
        return Enter(source)

    def _recall(self, condition: int, since_s: float, *, unproven: bool) -> Recall:
        self._bank.active = condition
        self.entered_s = since_s
        self._watched.clear()
        return Recall(unproven)

    def _changed(self, impacts: Mapping[str, float], was: Mapping[str, float]) -> SceneChanged:
        self._watched = {
            name: value for name, value in self._watched.items() if name not in impacts
        }
        return SceneChanged(impacts, was)
