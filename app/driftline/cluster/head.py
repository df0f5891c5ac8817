"""A site whose cameras run on many nodes, behind the one dashboard."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Concatenate

from driftline.cluster.configs import read_config
from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.messages import CameraConfig, Setup
from driftline.cluster.node import Node
from driftline.cluster.pictures import JpegPicture, to_jpeg
from driftline.cluster.placer import Placer
from driftline.cluster.remote_camera import RemoteCamera
from driftline.cluster.remote_cameras import RemoteCameras
from driftline.cluster.unwatched import report_unwatched
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import CapacityError, UserError
from driftline.domain.frames import Frame, Picture
from driftline.domain.results import FrameResult
from driftline.domain.status import Advice, ModelStatus, NodeStatus, PartitionStatus
from driftline.domain.stills import Still
from driftline.domain.vitals import SiteVitals
from driftline.engine.camera_edits import CameraEdits, named
from driftline.engine.engine import Engine
from driftline.inference.sources import download
from driftline.storage.store import Store

log = logging.getLogger(__name__)

_PATIENCE_S = 3.0
"""For what a page shows. A node that has frozen is known to be silent only after this long."""


class ClusterSite(RemoteCameras, CameraEdits[Member | None]):
    """Implements `Site`. Create it on the event loop, and use it with `async with`."""

    def __init__(self, fleet: Fleet, store: Store, setup: Setup) -> None:
        RemoteCameras.__init__(self, fleet, store, setup)
        CameraEdits.__init__(self, store.cameras)
        self._placer = Placer(self._members, self._remotes)
        self.remotes: Mapping[str, RemoteCamera] = self._remotes
        self._pushed: dict[str, Picture] = {}

    async def enlist(self, specs: Sequence[CameraSpec] = ()) -> None:
        """Add these to the stored cameras, and start them all. Admission only warns of them.

        Raises `ModelError` if local engines need a model for `specs` that cannot be downloaded.
        """
        for spec in specs if self._members.are_local else ():
            for model in (await _valid_config(spec)).read_pipeline().models:
                await in_thread(download, model, self._store.cache_dir)
        for spec in specs:
            await in_thread(self._store.cameras.save, spec)
        for spec in await in_thread(self._store.cameras.list):
            config = await in_thread(read_config, spec)
            self._remotes[spec.name] = RemoteCamera(config, self._members.noun)
        await self._members.assembled()
        if not self._members.up():
            log.warning("%s", self._members.why_none())
        self._tasks.start(self._placer.keep_placing())
        self._tasks.start(self._placer.keep_relieving())
        self._tasks.start(report_unwatched(self._remotes, self._store.events))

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

    def busy_cores_here(self) -> float:
        """What cameras need of the head's own machine."""
        here = (member for member in self._members.up() if member.machine.is_local)
        return sum((1 - x.state.slack_share) * x.machine.cores for x in here if x.state)

    async def latest_results(self) -> dict[str, tuple[Frame, FrameResult]]:
        async def of(member: Member) -> dict[str, tuple[Frame, FrameResult]]:
            with suppress(UnreachableError, TimeoutError):
                return await asyncio.wait_for(member.call(Node.latest_results), _PATIENCE_S)
            return {}

        parts = await asyncio.gather(*map(of, self._members.up()))
        return {camera: seen for part in parts for camera, seen in part.items()}

    async def view(self, camera: str, longest_px: int) -> tuple[Frame, FrameResult] | None:
        with suppress(UnreachableError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                if seen := await self._holder(camera).call(Node.view, camera, longest_px):
                    frame, result, jpeg = seen
                    return replace(frame, picture=JpegPicture(frame.picture, jpeg)), result
        return None

    async def still(self, camera: str) -> Still | None:
        with suppress(UnreachableError):
            return await self._holder(camera).ask_engine(Engine.still, camera)
        return None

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
        await self._edit(Engine.add_class, camera, stage, name)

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
        await self._edit(Engine.serve_version, camera, stage, number)

    async def reject_version(self, camera: str, stage: str, number: int) -> None:
        await self._edit(Engine.reject_version, camera, stage, number)

    async def pin(self, camera: str, stage: str, pinned: bool) -> None:
        await self._edit(Engine.pin, camera, stage, pinned)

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
        remote = self._remotes.setdefault(spec.name, RemoteCamera(config, self._members.noun))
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

    async def _edit(
        self,
        method: Callable[Concatenate[Engine, ...], Coroutine[Any, Any, None]],
        camera: str,
        *args: object,
    ) -> None:
        """The camera's status shows the change as soon as this returns."""
        holder = self._holder(camera)
        await holder.ask_engine(method, camera, *args)
        state = await holder.call(Node.state)
        if (remote := self._remotes.get(camera)) and camera in state.cameras:
            remote.note(holder, state.cameras[camera])

    def _holder(self, camera: str) -> Member:
        return named(self._remotes, camera).running_on()


async def _valid_config(spec: CameraSpec) -> CameraConfig:
    """Raises `ConfigError` for a pipeline that cannot be read."""
    config = await in_thread(read_config, spec)
    config.read_pipeline()
    return config
