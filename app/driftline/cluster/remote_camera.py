"""One camera, as the head knows it, wherever it runs."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from driftline.cluster.member import Member
from driftline.cluster.messages import CameraConfig, HostedState, NodeResult, NodeState
from driftline.cluster.node import Node
from driftline.cluster.pictures import RemotePicture
from driftline.domain.cameras import CameraState
from driftline.domain.errors import UserError
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status
from driftline.domain.status import CameraStatus
from driftline.media.pictures import Size
from driftline.media.sources import is_synthetic


class RemoteCamera:
    def __init__(self, config: CameraConfig) -> None:
        self.config = config
        self.member: Member | None = None
        """Where it runs, or last ran if that node is lost."""
        self.hosted: HostedState | None = None
        """What `member` last said of it."""
        self.problem: str | None = None
        """Why it has no node."""
        self.latest: tuple[Frame, FrameResult] | None = None
        self.moving = asyncio.Lock()
        self._earlier: CameraStatus | None = None
        self._latest_epoch = 0
        self._noted_s = 0.0

    @property
    def name(self) -> str:
        return self.config.spec.name

    @property
    def holder(self) -> Member | None:
        return None if self.member is None or self.member.is_lost else self.member

    def assign(self, member: Member | None) -> None:
        """Before the node is told, so that no answer stored meanwhile goes to the wrong one."""
        if member is not self.member:
            self._earlier = self.status()
            self.member = member
            self.hosted = None
            self.latest = None

    def settle(self, state: NodeState) -> None:
        """With the node's reply to a config, whose epoch all later news must have."""
        self.hosted = state.cameras[self.name]
        self.problem = None
        if self._latest_epoch < self.hosted.epoch:
            self.latest = None  # It may show what the new settings hide.
        self._noted_s = time.monotonic()

    def note(self, member: Member, hosted: HostedState) -> None:
        if self.is_current(member, hosted.epoch):
            self.hosted = hosted
            self._noted_s = time.monotonic()

    def is_current(self, member: Member, epoch: int) -> bool:
        return member is self.holder and self.hosted is not None and epoch >= self.hosted.epoch

    def receive(self, member: Member, item: NodeResult, ahead_ns: int) -> Frame:
        """The frame on this machine's clock, with a picture that can be fetched."""
        frame = item.frame
        picture = RemotePicture(frame.picture, partial(self._fetch, member, frame.index))
        frame = replace(frame, picture=picture, arrived_ns=frame.arrived_ns - ahead_ns)
        if frame.due:
            self.latest = (frame, item.result)
            self._latest_epoch = item.epoch
        return frame

    def status(self) -> CameraStatus:
        """Its counts of frames run on from node to node."""
        spec = self.config.spec
        earlier = self._earlier
        holder = self.holder
        blank = CameraStatus(
            spec, CameraState.CONNECTING, None, dict.fromkeys(Status, 0), None, None, None,
            is_synthetic(spec.source), 0.0, "", 0, (),
        )  # fmt: skip
        status = earlier or blank
        if self.hosted:
            status = self.hosted.progress.status
            frames = Counter(status.frames) + Counter((earlier or blank).frames)
            age_s = status.frame_age_s
            status = replace(
                status,
                frames={each: frames[each] for each in Status},
                lost_frames=status.lost_frames + (earlier or blank).lost_frames,
                frame_age_s=age_s and age_s + time.monotonic() - self._noted_s,
            )
        status = replace(status, spec=spec, node=holder.name if holder else None)
        if self.hosted and holder and holder.phase == "up":
            return status
        error = self.problem
        if holder and holder.phase == "silent":
            error = f"Its node {holder.name} is not answering. It moves if that goes on."
        elif self.member and not holder:
            error = error or f"Its node {self.member.name} was lost. {self.member.error}"
        state = CameraState.OFFLINE if error else CameraState.CONNECTING
        return replace(
            status,
            state=CameraState.PAUSED if spec.paused else state,
            error=error,
            note="" if error else "Waiting for a node.",
            measured_fps=None,
        )

    async def _fetch(self, member: Member, index: int, size: Size) -> bytes | None:
        with suppress(UserError):
            if member.phase == "up":
                return await member.call(Node.picture, self.name, index, size)
        return None
