"""A site whose cameras run on many nodes, behind the one dashboard."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from driftline.cluster.configs import read_config
from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.messages import CameraConfig, Setup
from driftline.cluster.node import Node
from driftline.cluster.pictures import to_jpeg
from driftline.cluster.placer import Placer
from driftline.cluster.remote_camera import RemoteCamera
from driftline.cluster.remote_cameras import RemoteCameras
from driftline.concurrency.tasks import in_thread
from driftline.config.names import quoted
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import CapacityError, UserError
from driftline.domain.frames import Frame, Picture
from driftline.domain.results import FrameResult
from driftline.domain.status import Advice, ModelStatus, NodeStatus, PartitionStatus
from driftline.domain.stills import Still
from driftline.domain.vitals import SiteVitals
from driftline.engine.camera_edits import CameraEdits, named
from driftline.engine.engine import Engine
from driftline.storage.store import Store

log = logging.getLogger(__name__)


class ClusterSite(RemoteCameras, CameraEdits[Member | None]):
    """Implements `Site`. Create it on the event loop, and use it with `async with`."""

    def __init__(self, fleet: Fleet, store: Store, setup: Setup) -> None:
        RemoteCameras.__init__(self, fleet, store, setup)
        CameraEdits.__init__(self, store.cameras)
        self._placer = Placer(self._members, self._remotes)
        self._pushed: dict[str, Picture] = {}

    async def enlist(self, specs: Sequence[CameraSpec] = ()) -> None:
        """Add these to the stored cameras, and start them all. Admission only warns of them."""
        for spec in specs:
            await in_thread(self._store.cameras.save, spec)
        for spec in await in_thread(self._store.cameras.list):
            self._remotes[spec.name] = RemoteCamera(await in_thread(read_config, spec))
        await self._members.assembled()
        if not self._members.up():
            log.warning("%s", self._members.why_none())
        self._tasks.start(self._placer.keep_placing())
        self._tasks.start(self._placer.keep_relieving())

    def partitions(self) -> list[PartitionStatus]:
        return [
            replace(partition, node=member.name)
            for member in sorted(self._members.up(), key=lambda member: member.name)
            if member.state
            for partition in member.state.partitions
        ]

    def nodes(self) -> list[NodeStatus]:
        return self._members.statuses()

    def vitals(self) -> SiteVitals:
        return self._members.vitals()

    def latest(self, camera: str) -> tuple[Frame, FrameResult] | None:
        remote = named(self._remotes, camera)
        return remote.latest if remote.holder and remote.holder.phase == "up" else None

    async def still(self, camera: str) -> Still | None:
        return await self._holder(camera).ask_engine(Engine.still, camera)

    def push(self, camera: str, picture: Picture) -> None:
        """One is on its way at a time. Of those that come meanwhile, the newest goes next."""
        remote = named(self._remotes, camera)
        if camera not in self._pushed:
            self._tasks.start(self._forward_pushed(remote))
        self._pushed[camera] = picture

    async def advise(self, spec: CameraSpec, replacing: str | None = None) -> Advice:
        config = await _valid_config(spec)
        remote = self._remotes.get(replacing or spec.name)
        try:
            return (await self._placer.admit(config, remote))[1]
        except UserError as error:
            return Advice(False, str(error))

    async def add_class(self, camera: str, stage: str, name: str) -> None:
        holder = self._holder(camera)
        await holder.ask_engine(Engine.add_class, camera, stage, name)
        # The caller goes on to check answers against the classes in the camera's status.
        state = await holder.call(Node.state)
        if (remote := self._remotes.get(camera)) and camera in state.cameras:
            remote.note(holder, state.cameras[camera])

    async def models(self) -> list[ModelStatus]:
        """Without those of cameras whose node is not answering."""

        async def of(member: Member) -> list[ModelStatus]:
            with suppress(UnreachableError):
                return await member.ask_engine(Engine.models)
            return []

        parts = await asyncio.gather(*map(of, self._members.up()))
        places = {name: place for place, name in enumerate(self._remotes)}
        known = (model for part in parts for model in part if model.camera in places)
        return sorted(known, key=lambda model: places[model.camera])

    async def serve_version(self, camera: str, stage: str, number: int) -> None:
        await self._holder(camera).ask_engine(Engine.serve_version, camera, stage, number)

    async def reject_version(self, camera: str, stage: str, number: int) -> None:
        await self._holder(camera).ask_engine(Engine.reject_version, camera, stage, number)

    async def pin(self, camera: str, stage: str, pinned: bool) -> None:
        await self._holder(camera).ask_engine(Engine.pin, camera, stage, pinned)

    async def export_onnx(self, camera: str, stage: str, number: int) -> bytes:
        return await self._holder(camera).ask_engine(Engine.export_onnx, camera, stage, number)

    def _specs(self) -> dict[str, CameraSpec]:
        return {name: remote.config.spec for name, remote in self._remotes.items()}

    async def _admit(self, spec: CameraSpec) -> Member | None:
        config = await _valid_config(spec)
        if spec.paused and spec.name in self._remotes:  # That needs no node to be up.
            return None
        member, advice = await self._placer.admit(config, self._remotes.get(spec.name))
        if not advice.fits:
            raise CapacityError(advice.message)
        return member

    async def _apply(self, spec: CameraSpec, place: Member | None) -> None:
        config = await in_thread(read_config, spec)
        remote = self._remotes.setdefault(spec.name, RemoteCamera(config))
        async with remote.moving:
            remote.config = config
            if member := place or remote.holder:
                await self._placer.move(remote, member)

    async def _end(self, camera: str) -> None:
        async with (remote := self._remotes[camera]).moving:
            del self._remotes[camera]
            await self._placer.unassign(remote)

    async def _forward_pushed(self, remote: RemoteCamera) -> None:
        sent = None
        try:
            while (picture := self._pushed[remote.name]) is not sent:
                sent = picture
                if holder := remote.holder:
                    with suppress(UserError):
                        await holder.call(Node.push, remote.name, await in_thread(to_jpeg, picture))
        finally:
            del self._pushed[remote.name]

    def _holder(self, name: str) -> Member:
        remote = named(self._remotes, name)
        if remote.holder is None or remote.hosted is None:
            raise UnreachableError(
                f"Camera {quoted(name)} is waiting for a node. Try again once it has one."
            )
        return remote.holder


async def _valid_config(spec: CameraSpec) -> CameraConfig:
    """Raises `ConfigError` for a pipeline that cannot be read."""
    config = await in_thread(read_config, spec)
    config.read_pipeline()
    return config
