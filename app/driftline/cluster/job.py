"""`driftline run` on several engines."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from driftline.cluster.configs import read_config
from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.members import TICK_S
from driftline.cluster.messages import Setup
from driftline.cluster.node import Node
from driftline.cluster.remote_camera import RemoteCamera
from driftline.cluster.remote_cameras import RemoteCameras
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConflictError, SourceError, StorageError, UserError
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.engine.job import CameraProgress
from driftline.media.sources import is_finite, is_synthetic
from driftline.storage.store import Store

log = logging.getLogger(__name__)

_PATIENCE_LEASES = 6
_MOST_RESTARTS = 3
"""Of one source on a local engine. A recording that crashes it would do so without end."""


@dataclass(slots=True)
class _Lines:
    """Keeps one camera's result lines in order when it starts again on another node."""

    is_recording: bool
    period_s: float
    counts: Counter[Status]
    next_index: int = 0
    time_s: float = 0.0
    shift: tuple[int, float] = (0, 0.0)

    def restart(self) -> None:
        """A recording begins again and repeats its frames. A live camera's are numbered on."""
        if not self.is_recording and self.next_index:
            self.shift = self.next_index, self.time_s + self.period_s


class ClusterJob(RemoteCameras):
    """Implements `Job`. Create it on the event loop, and use it with `async with`."""

    def __init__(self, fleet: Fleet, store: Store, setup: Setup) -> None:
        super().__init__(fleet, store, setup)
        self._patience_s = _PATIENCE_LEASES * setup.lease_s
        self._lines: dict[str, _Lines] = {}
        self._videos: Mapping[str, Path] = {}
        self._timed_out: set[str] = set()
        self._restarts: Counter[str] = Counter()
        self._given_up: dict[str, UserError] = {}

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._tasks.cancel()
            for node in self._members.statuses():
                if lost := node.dropped_results:
                    log.warning(
                        "%d lines from %s %s are missing: the results were written too slowly.",
                        lost,
                        self._members.noun,
                        node.name,
                    )
            for camera, path in self._videos.items():
                await self._fetch_video(self._remotes[camera], path)
        finally:
            await super().__aexit__()

    async def prepare(self, specs: Sequence[CameraSpec]) -> None:
        for spec in specs:
            config = await in_thread(read_config, spec)
            self._remotes[spec.name] = RemoteCamera(config, self._members.noun)
            is_recording = is_finite(spec.source) or is_synthetic(spec.source)
            self._lines[spec.name] = _Lines(is_recording, 1 / spec.fps, Counter())
        await self._members.assembled()
        try:
            await self._assign_all(list(self._remotes.values()))
        except UnreachableError:
            if ending := next((each.ending for each in self._members.all if each.ending), None):
                raise ConflictError(f"An engine ended as it loaded the models. {ending}") from None
            raise

    async def begin(self, videos: Mapping[str, Path]) -> None:
        self._videos = videos
        await self._begin(list(self._remotes.values()))

    async def finished(self) -> None:
        while going := [remote for remote in self._remotes.values() if not self._has_ended(remote)]:
            if unassigned := [
                remote for remote in going if self._members.has_let_go(remote.member)
            ]:
                await (self._restart if self._members.are_local else self._reassign)(unassigned)
            await asyncio.sleep(TICK_S)
        for remote in self._remotes.values():
            if remote.hosted and remote.hosted.progress.failure:
                raise remote.hosted.progress.failure
        for error in self._given_up.values():
            raise error

    def progress_reports(self) -> list[CameraProgress]:
        """Frames are counted as they were written, without those that a new node repeated."""
        return [
            replace(remote.hosted.progress, status=replace(remote.status(), frames=lines.counts))
            for remote, lines in zip(self._remotes.values(), self._lines.values(), strict=True)
            if remote.hosted
        ]

    def _has_ended(self, remote: RemoteCamera) -> bool:
        """Raises what ended it, unless that was its source, without which the others go on."""
        report = remote.hosted and remote.hosted.progress
        if report and report.failure and not isinstance(report.failure, SourceError):
            raise report.failure
        is_over = remote.name in self._timed_out or remote.name in self._given_up
        return is_over or bool(report and report.ended)

    async def _assign_all(self, remotes: Sequence[RemoteCamera]) -> None:
        """By cores, since nothing has been measured yet."""
        load = Counter(remote.holder for remote in self._remotes.values())
        shares = defaultdict(list)
        for remote in remotes:
            able = await self._members.able(remote.config)
            member = min(able, key=lambda each: (load[each] + 1) / each.machine.cores)
            load[member] += 1
            shares[member].append(remote)
        await asyncio.gather(*(self._hand_over(*share) for share in shares.items()))

    async def _hand_over(self, member: Member, remotes: Sequence[RemoteCamera]) -> None:
        for remote in remotes:
            remote.assign(member)
            self._lines[remote.name].restart()
        state = await member.call(Node.prepare, [remote.config for remote in remotes])
        member.note(state)
        for remote in remotes:
            remote.settle(state)

    async def _begin(self, remotes: Sequence[RemoteCamera]) -> None:
        async def begin(member: Member) -> None:
            own = {remote.name for remote in remotes if remote.member is member}
            filmed = {name: path for name, path in self._videos.items() if name in own}
            try:
                await member.call(Node.begin, filmed)
            except UnreachableError as error:
                self._members.lose(member, str(error))

        await asyncio.gather(*map(begin, {remote.member for remote in remotes if remote.member}))

    async def _reassign(self, remotes: Sequence[RemoteCamera]) -> None:
        """The lost node may be the only one, or the only one with the file, and come back."""
        waited_s = 0.0
        for remote in remotes:
            while True:
                try:
                    await self._members.able(remote.config)
                    break
                except UserError:
                    if (waited_s := waited_s + 1) > self._patience_s:
                        raise
                    await asyncio.sleep(1)
        try:
            await self._assign_all(remotes)
        except UnreachableError as error:
            raise ConflictError(f"A second node failed, so the run ends. {error}") from None
        await self._begin(remotes)
        log.info("%s went on elsewhere.", ", ".join(remote.name for remote in remotes))

    async def _restart(self, remotes: Sequence[RemoteCamera]) -> None:
        """On each lost engine's replacement, once that is up, so that the others go on as ever."""
        for lost in {remote.member for remote in remotes if remote.member}:
            own = [remote for remote in remotes if remote.member is lost]
            names = [remote.name for remote in own]
            member = self._members.successor(lost)
            has_failed = member.is_lost and member.state is None
            if has_failed or self._restarts[names[0]] == _MOST_RESTARTS:
                error = ConflictError(
                    f"The engine of {', '.join(names)} kept ending, so not all is analysed. "
                    f"{(member if has_failed else lost).error} Run each source alone to find why."
                )
                self._given_up |= dict.fromkeys(names, error)
            elif member.phase == "up":
                self._restarts.update(names)
                try:
                    await self._hand_over(member, own)
                except UnreachableError as error:
                    self._members.lose(member, str(error))
                else:
                    await self._begin(own)

    async def _fetch_video(self, remote: RemoteCamera, path: Path) -> None:
        assert remote.member
        try:
            if self._members.are_local:  # It wrote the file itself, and has only to finish it.
                await remote.member.call(Node.read_video, remote.name, 0)
                return
            with path.open("wb") as file:
                while chunk := await remote.member.call(Node.read_video, remote.name, file.tell()):
                    await in_thread(file.write, chunk)
        except UnreachableError:
            log.warning(
                "%s has no video, because its %s was lost.", remote.name, self._members.noun
            )
            path.unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(
                f"Cannot write {path}: {error.strerror}. Check the folder and the free space."
            ) from None

    def _wanted(self) -> frozenset[str | None]:
        """It counts every frame itself."""
        return frozenset({None})

    def _publish(self, frame: Frame, result: FrameResult) -> None:
        lines = self._lines[result.camera]
        duration_s = self._options.duration_s
        index = frame.index + lines.shift[0]
        time_s = frame.time_s + lines.shift[1]
        if duration_s and time_s >= duration_s:
            self._timed_out.add(result.camera)
        elif index >= lines.next_index:
            lines.next_index = index + 1
            lines.time_s = time_s
            lines.counts[result.status] += 1
            result = replace(result, frame=index, time_s=time_s)
            super()._publish(replace(frame, index=index, time_s=time_s), result)
