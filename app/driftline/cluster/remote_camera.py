"""One camera, as the head knows it, wherever it runs."""

import asyncio
import time
from dataclasses import replace

from driftline.cluster.links import UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.messages import CameraConfig, HostedState, NodeState
from driftline.config.names import quoted
from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.results import Status
from driftline.domain.status import CameraStatus
from driftline.media.sources import is_synthetic


class RemoteCamera:
    def __init__(self, config: CameraConfig, noun: str) -> None:
        self.config = config
        self._noun = noun
        self.member: Member | None = None
        """Where it runs, or last ran if that node is lost."""
        self.hosted: HostedState | None = None
        """What `member` last said of it."""
        self.problem: str | None = None
        """Why it has no node."""
        self.moving = asyncio.Lock()
        self._earlier: CameraStatus | None = None
        self._noted_s = 0.0

    @property
    def name(self) -> str:
        return self.config.spec.name

    @property
    def holder(self) -> Member | None:
        return None if self.member is None or self.member.is_lost else self.member

    @property
    def is_answering(self) -> bool:
        """Whether it has a node that runs it, and that is not silent."""
        return self.hosted is not None and self.holder is not None and self.holder.phase == "up"

    def running_on(self) -> Member:
        """Raises `UnreachableError`, so that nobody waits for a node that does not answer."""
        if self.holder is None or not self.is_answering:
            raise UnreachableError(
                f"Camera {quoted(self.name)} is waiting for its {self._noun}. "
                "Try again in a moment."
            )
        return self.holder

    def assign(self, member: Member | None) -> None:
        """Before the node is told, so that no answer stored meanwhile goes to the wrong one."""
        if member is not self.member:
            self._earlier = self.status()
            self.member = member
            self.hosted = None

    def settle(self, state: NodeState) -> None:
        """With the node's reply to a config, whose epoch all later news must have."""
        self.hosted = state.cameras[self.name]
        self.problem = None
        self._noted_s = time.monotonic()

    def note(self, member: Member, hosted: HostedState) -> None:
        if self.is_current(member, hosted.epoch):
            self.hosted = hosted
            self._noted_s = time.monotonic()

    def is_current(self, member: Member, epoch: int) -> bool:
        return member is self.holder and self.hosted is not None and epoch >= self.hosted.epoch

    def status(self) -> CameraStatus:
        """Its counts of frames run on from node to node."""
        spec = self.config.spec
        node = self.holder.name if self.holder else None
        status = replace(self._last_heard(), spec=spec, node=node)
        if self.is_answering:
            return status
        error = self._why_unwatched()
        state = CameraState.OFFLINE if error else CameraState.CONNECTING
        return replace(
            status,
            state=CameraState.PAUSED if spec.paused else state,
            error=error,
            note="" if error else f"Waiting for its {self._noun}.",
            measured_fps=None,
        )

    def _last_heard(self) -> CameraStatus:
        earlier = self._earlier
        if self.hosted is None:
            return earlier or _before_any_frame(self.config.spec)
        status = self.hosted.progress.status
        if status.frame_age_s is not None:
            age_s = status.frame_age_s + time.monotonic() - self._noted_s
            status = replace(status, frame_age_s=age_s)
        if earlier is None:
            return status
        return replace(
            status,
            frames={each: status.frames[each] + earlier.frames[each] for each in Status},
            lost_frames=status.lost_frames + earlier.lost_frames,
        )

    def _why_unwatched(self) -> str | None:
        member = self.member
        if member is None or member.phase == "up":
            return self.problem
        is_engine = member.noun == "engine"
        its = f"Engine {member.name}, which runs it," if is_engine else f"Its node {member.name}"
        if member.phase == "silent":
            outcome = "It is restarted" if is_engine else "It moves"
            return f"{its} is not answering. {outcome} if that goes on."
        return (
            self.problem or f"{its} {'is restarting' if is_engine else 'was lost'}. {member.error}"
        )


def _before_any_frame(spec: CameraSpec) -> CameraStatus:
    return CameraStatus(
        spec, CameraState.CONNECTING, None, dict.fromkeys(Status, 0), None, None, None,
        is_synthetic(spec.source), 0.0, "", 0, (),
    )  # fmt: skip
