"""Where the engines of one machine place cameras otherwise than the nodes of a cluster."""

import time
from collections import defaultdict
from collections.abc import Mapping
from weakref import WeakSet

from driftline.cluster.crash_watch import CrashWatch
from driftline.cluster.member import Member
from driftline.cluster.members import Members
from driftline.cluster.node import Node
from driftline.cluster.remote_camera import RemoteCamera
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import CapacityError, ConflictError

_HELD = (
    "Its engine ends whenever this camera starts, so it is left out for a while and then tried "
    "again. Check its source, its models and the machine's free memory."
)
_IN_TURN = "Its engine keeps ending, so its cameras start one at a time, to find the cause."


class LocalPlacement:
    """A lost engine's cores are still there, so its cameras wait for its replacement.

    On the others they would take time from cameras that are doing well, or crash those too.
    """

    def __init__(self, members: Members, remotes: Mapping[str, RemoteCamera]) -> None:
        self._members = members
        self._remotes = remotes
        self._watches: defaultdict[str, CrashWatch] = defaultdict(CrashWatch)
        self._ended: WeakSet[Member] = WeakSet()

    def emptiest_first(self, able: list[Member], spec: CameraSpec) -> list[Member]:
        """By the frames that they are asked for, with this camera's.

        What engines measure while models load and cameras begin to learn says little of later on.
        """
        asked_fps: defaultdict[str, float] = defaultdict(lambda: spec.fps)
        for remote in self._remotes.values():
            if remote.member and not remote.config.spec.paused and remote.name != spec.name:
                asked_fps[remote.member.machine.id] += remote.config.spec.fps
        return sorted(able, key=lambda each: asked_fps[each.machine.id] / each.machine.cores)

    async def choose(self, remote: RemoteCamera) -> Member | None:
        """For a camera that has no engine. None to ask again soon. Raises `UserError`."""
        config = remote.config
        if remote.member is None:
            return self.emptiest_first(await self._members.able(config), config.spec)[0]
        self._note_end(remote.member)
        watch = self._watches[remote.member.machine.id]
        if not config.spec.paused and watch.is_held(_identity(remote), time.monotonic()):
            raise ConflictError(_HELD)
        if not config.spec.paused and watch.awaits_trial(_identity(remote), time.monotonic()):
            raise ConflictError(_IN_TURN)
        successor = self._members.successor(remote.member)
        if successor.phase == "up":
            return successor
        if not (successor.is_lost and successor.state is None):
            return None
        for member in await self._members.able(config):
            if (await member.call(Node.advise, config, None)).fits:
                return member
        raise CapacityError(f"Its engine cannot start, and no other has room. {successor.error}")

    def note_start(self, remote: RemoteCamera, member: Member) -> None:
        if not remote.config.spec.paused:
            self._watches[member.machine.id].note_start(_identity(remote), time.monotonic())

    def _note_end(self, member: Member) -> None:
        if member.lost_at_s is not None and member not in self._ended:
            self._ended.add(member)
            cameras = [_identity(each) for each in self._remotes.values() if each.member is member]
            watch = self._watches[member.machine.id]
            watch.note_end(cameras, member.lost_at_s, is_crash=member.has_crashed)


def _identity(remote: RemoteCamera) -> tuple[str, str, str]:
    """With another source or pipeline, a camera is no longer under suspicion."""
    spec = remote.config.spec
    return spec.name, spec.source, spec.pipeline
