"""All the cameras of a cluster: what is heard of them, and what is passed on to their nodes."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.members import TICK_S, Members
from driftline.cluster.messages import Report, Setup
from driftline.cluster.seat import Seat
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.site import Listener
from driftline.domain.status import CameraStatus
from driftline.engine.engine import Engine
from driftline.storage.store import Store

log = logging.getLogger(__name__)


class Seats:
    """What the head of `serve` and the head of `run` have in common."""

    def __init__(self, fleet: Fleet, store: Store, setup: Setup) -> None:
        self._members = Members(fleet, store.leases, setup, self._on_report)
        self._store = store
        self._options = setup.options
        self._seats: dict[str, Seat] = {}
        self._listeners: list[Listener] = []
        self._tasks = Tasks()

    def cameras(self) -> list[CameraStatus]:
        return [seat.status() for seat in self._seats.values()]

    def listen(self, listener: Listener) -> Callable[[], None]:
        self._listeners = [*self._listeners, listener]

        def stop() -> None:
            self._listeners = [each for each in self._listeners if each is not listener]

        return stop

    async def answer(self, sample_id: int, answer: Answer | None) -> Sample:
        sample = await in_thread(self._store.samples.answer, sample_id, answer)
        await self.learn_from([sample])
        return sample

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        """Waits for no node. Answers are stored, and a camera reads them wherever it starts."""
        by_member = defaultdict(list)
        for sample in samples:
            if (seat := self._seats.get(sample.question.camera)) and seat.holder:
                by_member[seat.holder].append(sample)
        for member, its_samples in by_member.items():
            self._tasks.start(_pass_on(member, its_samples))

    def _on_report(self, member: Member, report: Report) -> None:
        ahead_ns = report.now_ns - time.monotonic_ns()
        for heard in report.results:
            seat = self._seats.get(heard.result.camera)
            if seat and seat.is_current(member, heard.epoch):
                self._publish(seat.receive(member, heard, ahead_ns), heard.result)
        # A newer state, from another reply, may say "ended" ahead of the camera's last results.
        if report.state and report.state is member.state:
            for name, holding in report.state.cameras.items():
                if name in self._seats:
                    self._seats[name].note(member, holding)

    def _publish(self, frame: Frame, result: FrameResult) -> None:
        for listener in self._listeners:
            try:
                listener(frame, result)
            except Exception:
                log.exception("A listener failed on a result")


async def _pass_on(member: Member, samples: Sequence[Sample]) -> None:
    """A camera that outlasts a break in the network does not start again, so it has to be told."""
    async with member.answering:
        while not member.is_lost:
            try:
                await member.ask_engine(Engine.learn_from, samples)
                return
            except UnreachableError:
                await asyncio.sleep(TICK_S)
