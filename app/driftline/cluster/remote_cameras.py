"""All the cameras of a cluster: what is heard of them, and what is passed on to their nodes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import Self

from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.members import TICK_S, Members
from driftline.cluster.messages import Report, Setup
from driftline.cluster.node import Node
from driftline.cluster.remote_camera import RemoteCamera
from driftline.concurrency.tasks import Tasks, in_thread
from driftline.domain.frames import Frame
from driftline.domain.listeners import Listener, Listeners
from driftline.domain.results import FrameResult
from driftline.domain.samples import Answer, Sample
from driftline.domain.status import CameraStatus
from driftline.engine.engine import Engine
from driftline.outputs.traces.merging import MergedTraces
from driftline.storage.store import Store


class RemoteCameras:
    """What the head of `serve` and the head of `run` have in common."""

    def __init__(self, fleet: Fleet, store: Store, setup: Setup) -> None:
        self._members = Members(fleet, store.leases, setup, self._on_report)
        self._store = store
        self._options = setup.options
        self.siblings = setup.options.siblings
        self._remotes: dict[str, RemoteCamera] = {}
        self._listeners = Listeners()
        self._tasks = Tasks()
        self._resources = AsyncExitStack()
        self.traces = MergedTraces(setup.options.trace.file) if setup.options.trace else None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            if self.traces:
                stack.push_async_callback(in_thread, self.traces.close)
            await stack.enter_async_context(self._members)
            stack.push_async_callback(self._tasks.cancel)
            self._resources = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    def cameras(self) -> list[CameraStatus]:
        return [remote.status() for remote in self._remotes.values()]

    def listen(self, listener: Listener, camera: str | None = None) -> Callable[[], None]:
        stop = self._listeners.add(listener, camera)
        for member in self._members.up():
            self._subscribe(member)
        return stop

    async def answer(self, sample_id: int, answer: Answer | None) -> Sample:
        sample = await in_thread(self._store.samples.answer, sample_id, answer)
        await self.learn_from([sample])
        return sample

    async def learn_from(self, samples: Sequence[Sample]) -> None:
        """Waits for no node. Answers are stored, and a camera reads them wherever it starts."""
        sharing = {x.holder for x in self._remotes.values() if x.holder and x.config.spec.lessons}
        by_member = defaultdict(list)
        for sample in samples:
            remote = self._remotes.get(sample.question.camera)
            for member in {*sharing, *([remote.holder] if remote and remote.holder else ())}:
                by_member[member].append(sample)
        for member, its_samples in by_member.items():
            self._tasks.start(_pass_on(member, its_samples))

    def _on_report(self, member: Member, report: Report) -> None:
        # This ends what nobody listens to any longer, and mends a request that went astray.
        if report.wanted != self._wanted():
            self._subscribe(member)
        for item in report.results:
            remote = self._remotes.get(item.result.camera)
            if remote and remote.is_current(member, item.epoch):
                self._publish(item.frame, item.result)
        if self.traces:
            ahead_ns = 0 if member.machine.is_local else report.now_ns - time.monotonic_ns()
            for entries in report.traces:
                self.traces.write(entries, member.name, ahead_ns)
        # A newer state, from another reply, may say "ended" ahead of the camera's last results.
        if report.state and report.state is member.state:
            for name, hosted in report.state.cameras.items():
                if name in self._remotes:
                    self._remotes[name].note(member, hosted)

    def _wanted(self) -> frozenset[str | None]:
        return self._listeners.cameras

    def _subscribe(self, member: Member) -> None:
        self._tasks.start(member.call(Node.subscribe, self._wanted()), quiet=True)

    def _publish(self, frame: Frame, result: FrameResult) -> None:
        self._listeners.publish(frame, result)


async def _pass_on(member: Member, samples: Sequence[Sample]) -> None:
    """A camera that outlasts a break in the network does not start again, so it has to be told."""
    async with member.answering:
        while not member.is_lost:
            try:
                await member.ask_engine(Engine.learn_from, samples)
                return
            except UnreachableError:
                await asyncio.sleep(TICK_S)
