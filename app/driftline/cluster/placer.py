"""Gives every camera a node, and moves it when that node is lost or overloaded."""

import asyncio
import logging
import time
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from driftline.cluster.links import UnreachableError
from driftline.cluster.local_placement import LocalPlacement
from driftline.cluster.member import Member
from driftline.cluster.members import TICK_S, Members
from driftline.cluster.messages import CameraConfig
from driftline.cluster.node import Node
from driftline.cluster.remote_camera import RemoteCamera
from driftline.concurrency.tasks import Tasks, log_failure
from driftline.domain.errors import UserError
from driftline.domain.pipeline import Pipeline
from driftline.domain.status import Advice

log = logging.getLogger(__name__)

_RETRY_S = 2.0
_RELIEVE_EVERY_S = 5.0
_SETTLE_S = 20.0
"""After a move, for both nodes to measure what it has changed."""
_STAY_S = 600.0
"""A camera that was moved for load is not moved again so soon, or it might go back and forth."""
_WORTH_A_MOVE = 0.2
"""More headroom than its own node has. Nodes that are about as full take turns to be overloaded."""


class Placer:
    def __init__(self, members: Members, remotes: Mapping[str, RemoteCamera]) -> None:
        self._members = members
        self._remotes = remotes
        self._local = LocalPlacement(members, remotes) if members.are_local else None
        self._retry_at_s: WeakKeyDictionary[RemoteCamera, float] = WeakKeyDictionary()
        self._stay_until_s: WeakKeyDictionary[RemoteCamera, float] = WeakKeyDictionary()
        self._warmed: WeakKeyDictionary[Member, set[Pipeline]] = WeakKeyDictionary()

    async def admit(
        self, config: CameraConfig, remote: RemoteCamera | None
    ) -> tuple[Member, Advice]:
        """The first node that admits it, its present one preferred, or else the best refusal."""
        able = await self._members.able(config)
        best = able[0]
        if self._local:
            able = self._local.emptiest_first(able, config.spec)
        holder = remote and remote.holder
        refusals = {}
        for member in sorted(able, key=lambda member: member is not holder):
            advice = await member.call(Node.advise, config, remote.name if remote else None)
            if advice.fits:
                return member, Advice(True, f"On {member.noun} {member.name}. {advice.message}")
            refusals[member] = advice.message
        name = f"engine {best.name}" if self._local else best.name
        message = f"No {best.noun} has room, and {name} has the most. {refusals[best]}"
        return best, Advice(False, message)

    async def move(self, remote: RemoteCamera, member: Member) -> None:
        """Run it there as now configured, or leave it to be tried again. Hold `remote.moving`."""
        if remote.holder is not member:
            await self.unassign(remote)
        remote.assign(member)
        if self._local:
            self._local.note_start(remote, member)
        try:
            remote.settle(member.note(await member.call(Node.host, remote.config)))
        except UnreachableError as error:  # It may be running the camera, so it has to go.
            self._members.lose(member, str(error))
        except Exception as error:
            await self.unassign(remote)
            self._put_off(remote, error)

    async def unassign(self, remote: RemoteCamera) -> None:
        if holder := remote.holder:
            await self._drop(holder, remote.name)
        remote.assign(None)

    async def keep_placing(self) -> None:
        tasks = Tasks()
        try:
            while True:
                for member in self._members.up():
                    await self._take_over(member)
                    if not self._local:  # An engine takes over no other's cameras.
                        self._warm(member, tasks)
                for remote in list(self._remotes.values()):
                    if self._waits(remote):
                        await self._place(remote)
                await asyncio.sleep(TICK_S)
        finally:
            await tasks.cancel()

    async def keep_relieving(self) -> None:
        """A move costs a gap in the camera's results, so nothing moves merely to even things."""
        while True:
            await asyncio.sleep(_RELIEVE_EVERY_S)
            for remote in list(self._remotes.values()):
                try:
                    if await self._relieve(remote):
                        await asyncio.sleep(_SETTLE_S)
                except Exception as error:
                    log.debug("%s stays where it is. %s", remote.name, _explained(error))

    def _waits(self, remote: RemoteCamera) -> bool:
        is_due = time.monotonic() >= self._retry_at_s.get(remote, 0)
        return is_due and self._members.has_let_go(remote.member) and not remote.moving.locked()

    async def _place(self, remote: RemoteCamera) -> None:
        """Like a stored camera on one machine, it runs even where admission would refuse it."""
        async with remote.moving:
            if self._remotes.get(remote.name) is not remote:
                return
            try:
                member = await self._choose(remote)
            except Exception as error:  # One camera's trouble must not end all placing.
                self._put_off(remote, error)
                return
            if member is None:
                return
            has_run = remote.member is not None or remote.problem is not None
            await self.move(remote, member)
            if has_run and remote.holder:
                log.info("%s is now on %s %s.", remote.name, member.noun, member.name)

    async def _choose(self, remote: RemoteCamera) -> Member | None:
        if self._local:
            return await self._local.choose(remote)
        return (await self._members.able(remote.config))[0]

    async def _relieve(self, remote: RemoteCamera) -> bool:
        holder = remote.holder
        config = remote.config
        if not (holder and remote.hosted and remote.hosted.is_overloaded):
            return False
        if time.monotonic() < self._stay_until_s.get(remote, 0):
            return False
        member, *_ = await self._members.able(config)
        if member.load.headroom - holder.load.headroom < _WORTH_A_MOVE:
            return False
        if not (await member.call(Node.advise, config, None)).fits:
            return False
        async with remote.moving:
            if self._remotes.get(remote.name) is not remote or remote.config is not config:
                return False
            log.info(
                "%s moves from %s %s, which is overloaded, to %s.",
                remote.name,
                holder.noun,
                holder.name,
                member.name,
            )
            self._stay_until_s[remote] = time.monotonic() + _STAY_S
            await self.move(remote, member)
        return True

    async def _take_over(self, member: Member) -> None:
        """Cameras that an earlier head left running stay where they are, without a gap."""
        while member.inherited:
            name = member.inherited.pop()
            if remote := self._remotes.get(name):
                async with remote.moving:
                    if remote.holder is None and self._remotes.get(name) is remote:
                        await self.move(remote, member)
            if name not in self._remotes:
                await self._drop(member, name)

    def _warm(self, member: Member, tasks: Tasks) -> None:
        configs = (
            remote.config for remote in self._remotes.values() if not remote.config.spec.paused
        )
        warmed = self._warmed.setdefault(member, set())
        if new := {config.pipeline for config in configs if config.pipeline} - warmed:
            warmed |= new
            tasks.start(member.call(Node.warm, list(new)), quiet=True)

    async def _drop(self, member: Member, camera: str) -> None:
        try:
            member.note(await member.call(Node.drop, camera, camera not in self._remotes))
        except Exception as error:  # It may still hold the camera's lease, so it has to go.
            self._members.lose(member, _explained(error))

    def _put_off(self, remote: RemoteCamera, error: Exception) -> None:
        if (problem := _explained(error)) != remote.problem:
            log.warning("%s: %s", remote.name, problem)
        remote.problem = problem
        self._retry_at_s[remote] = time.monotonic() + _RETRY_S


def _explained(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    log_failure(error)
    return f"Its engine failed with {type(error).__name__}. The log has the details."
