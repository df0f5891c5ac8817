"""What the learners of both kinds of stage have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from driftline.adaptation import plan
from driftline.adaptation.agreement import Tally
from driftline.adaptation.bank import ConditionBank
from driftline.adaptation.conditions import StageState
from driftline.adaptation.policies import LearningPolicy
from driftline.adaptation.progress import Progress
from driftline.camera.inbox import Inbox
from driftline.concurrency.tasks import Tasks, log_failure
from driftline.domain.errors import OutageError
from driftline.domain.samples import Sample
from driftline.domain.scores import Measure
from driftline.domain.versions import Version
from driftline.learning.labelled_frame import LabelledFrame
from driftline.learning.proof_keeper import ProofKeeper
from driftline.learning.slack import Slack
from driftline.learning.timeline import CameraTimeline
from driftline.learning.versions import Versions

T = TypeVar("T")

HELD_OUT_GAP_S = 0.5
"""A label judges a candidate only if its frame is this much later than any that was trained on."""
HOLD_OUT_EVERY = 5
"""One in this many of people's answers is never trained on, so that it can judge."""

_RETRY_S = 10.0  # After a round has failed, so that a lasting fault does not fill the log.


@dataclass(eq=False)
class Learner(ABC, Generic[T]):
    """Trains one stage's model for the camera's present condition. The event loop owns it."""

    _slack: Slack
    _bank: ConditionBank
    _policy: LearningPolicy
    _timeline: CameraTimeline
    _inbox: Inbox
    versions: Versions[T]

    def __post_init__(self) -> None:
        self.name = self.versions.stage
        self.progress = Progress()
        self.condition = 0
        self.training = 0
        """The number of rounds in progress."""
        self.proof = ProofKeeper(self.versions, self._bank, self._slack)
        self._work = Tasks()
        self._news = asyncio.Event()

    @property
    def is_taught(self) -> bool:
        """Whether the teacher's labels are of any use to it."""
        return True

    @property
    def is_learning(self) -> bool:
        return self.is_taught and self.progress.learning and not self.versions.pinned

    @property
    def is_degraded(self) -> bool:
        return self.progress.impact is not None and not self.versions.pinned

    @property
    def has_failed(self) -> bool:
        """Whether it needs an alarm that no drift test has raised."""
        return False

    @property
    def baseline(self) -> float | None:
        """The agreement to expect. A model that has only just begun has its held-out score."""
        score = self.versions.serving.after if self.versions.serving else None
        if self.progress.baseline is None and score and score.measure is Measure.AGREEMENT:
            return (score.value + score.interval[0]) / 2
        return self.progress.baseline

    @property
    def weight(self) -> float:
        has_model = self.versions.serving is not None
        return plan.weight(self.progress, has_model=has_model, by_impact=self._policy.adapts)

    @property
    def state(self) -> StageState:
        return StageState(
            self.name,
            self.baseline,
            self.is_taught,
            self.versions.serving is not None,
            self.versions.pinned,
            self.is_learning,
            self.is_degraded,
            self.progress.is_slipping,
            self.progress.latest,
            self.has_failed,
        )

    async def enter(self, start_from: int | None = None) -> None:
        """Take up the bank's active condition, with its own model or that of `start_from`."""
        await self.stop()
        self.condition = self._bank.active
        try:
            await self._take_up(start_from)
        except OutageError:
            self._work.start(self._take_up_later(start_from))

    async def stop(self) -> None:
        await self._work.cancel()
        await self.proof.stop()
        self.save()

    def save(self) -> None:
        if self.condition:
            progress = self.progress
            notes = self.versions.notes(self.condition)
            notes.update(baseline=progress.baseline, settled=not progress.learning)
            self.versions.save()

    def begin(self, impact: float | None, lost_from: float, since_s: float) -> None:
        """Start an episode of learning. Labels from before `since_s` may be out of date."""
        self.progress.begin(impact, lost_from)
        self.wake()

    def agrees(self, tally: Tally, *, objects: bool) -> bool:
        """Whether a labelled frame gives no reason to ask the teacher more often."""
        if not self.is_taught or self.versions.pinned:
            return True
        return self.progress.agrees(tally) if self.versions.serving else not objects

    def wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    @contextmanager
    def _in_training(self) -> Iterator[None]:
        self.training += 1
        try:
            yield
        finally:
            self.training -= 1

    async def _take_up(self, start_from: int | None, progress: Progress | None = None) -> None:
        try:
            await self.versions.recall(start_from or self.condition)
        except OutageError:
            # This condition's frames must not reach the last one's replay set meanwhile.
            await self._begin_condition(progress)
            raise
        await self._begin_condition(progress)
        self._slack.lockstep.add(self._work.start(self._keep_working()))

    async def _begin_condition(self, progress: Progress | None) -> None:
        notes = self.versions.notes(self.condition)
        fresh = Progress(notes.get("baseline"), settled=notes.get("settled", False))
        self.progress = progress or fresh
        await self._resume()

    async def _take_up_later(self, start_from: int | None) -> None:
        """The last model serves on until storage is back."""
        while True:
            await asyncio.sleep(1)
            if self.versions.is_reachable:
                with suppress(OutageError):
                    return await self._take_up(start_from, self.progress)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while self.versions.pinned or not condition():
            with self._slack.lockstep.excused(self._news.is_set):
                await self._news.wait()

    async def _pause(self, seconds: float) -> None:
        with self._slack.lockstep.excused():
            await asyncio.sleep(seconds)

    async def _keep_working(self) -> None:
        while True:
            try:
                await self._learn()
            except Exception as error:
                log_failure(error)
                await self._pause(_RETRY_S)

    @abstractmethod
    async def start(self, answered: Sequence[Sample]) -> None:
        """Load the serving version, and take in all the camera's answers so far."""

    @abstractmethod
    async def prepare(self, labelled: LabelledFrame) -> Tally:
        """Add to the frame what this stage learns from. Returns how the serving model did."""

    @abstractmethod
    def take(self, labelled: LabelledFrame) -> None:
        """Keep a prepared frame, to judge a candidate by and then to train on."""

    @abstractmethod
    async def learn_from(self, samples: Sequence[Sample]) -> None:
        """Take in people's answers. A sample without one withdraws what it had taught."""

    @abstractmethod
    async def export_onnx(self, version: Version) -> bytes: ...

    @abstractmethod
    async def _resume(self) -> None: ...

    @abstractmethod
    async def _learn(self) -> None:
        """Train and judge candidates. It is called again whenever it returns."""

    @abstractmethod
    async def load(self, data: bytes) -> T: ...

    @abstractmethod
    def install(self, model: T, version: Version) -> None: ...
