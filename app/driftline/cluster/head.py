"""A site whose cameras run on many nodes, behind the one dashboard."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.messages import Order, Setup
from driftline.cluster.node import Node
from driftline.cluster.orders import read_order
from driftline.cluster.pictures import to_jpeg
from driftline.cluster.placer import Placer
from driftline.cluster.seat import Seat
from driftline.cluster.seats import Seats
from driftline.concurrency.tasks import in_thread
from driftline.config.names import quoted
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import CapacityError, ConflictError, NotFoundError, UserError
from driftline.domain.frames import Frame, Picture
from driftline.domain.results import FrameResult
from driftline.domain.status import Advice, ModelStatus, NodeStatus, PartitionStatus
from driftline.domain.vitals import Vitals
from driftline.engine import roster
from driftline.engine.admission import needs_admission
from driftline.engine.engine import Engine
from driftline.storage.store import Store

log = logging.getLogger(__name__)


class Head(Seats):
    """Implements `Site`. Create it on the event loop, and use it with `async with`."""

    def __init__(self, fleet: Fleet, store: Store, setup: Setup) -> None:
        super().__init__(fleet, store, setup)
        self._placer = Placer(self._members, self._seats)
        self._changing = asyncio.Lock()
        self._pushed: dict[str, Picture] = {}

    async def __aenter__(self) -> Head:
        await self._members.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._tasks.cancel()
        finally:
            await self._members.__aexit__()

    async def enlist(self, specs: Sequence[CameraSpec] = ()) -> None:
        """Add these to the stored cameras, and start them all. Admission only warns of them."""
        for spec in specs:
            await in_thread(self._store.cameras.save, spec)
        for spec in await in_thread(self._store.cameras.list):
            self._seats[spec.name] = Seat(await in_thread(read_order, spec))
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

    def vitals(self) -> Vitals:
        return self._members.vitals()

    def latest(self, camera: str) -> tuple[Frame, FrameResult] | None:
        seat = self._seat(camera)
        return seat.latest if seat.holder and seat.holder.phase == "up" else None

    def push(self, camera: str, picture: Picture) -> None:
        """One is on its way at a time. Of those that come meanwhile, the newest goes next."""
        seat = self._seat(camera)
        if camera not in self._pushed:
            self._tasks.start(self._forward_pushed(seat))
        self._pushed[camera] = picture

    async def advise(self, spec: CameraSpec, replacing: str | None = None) -> Advice:
        order = await _sound_order(spec)
        seat = self._seats.get(replacing or spec.name)
        try:
            return (await self._placer.admit(order, seat))[1]
        except UserError as error:
            return Advice(False, str(error))

    async def add_camera(self, spec: CameraSpec) -> None:
        async with self._changing:
            if spec.name in self._seats:
                raise ConflictError(
                    f"There is already a camera named {quoted(spec.name)}. Choose another name."
                )
            seat = Seat(await _sound_order(self._seeded(spec)))
            member = await self._admit(seat.order, None)
            await in_thread(self._store.cameras.save, seat.order.spec)
            self._seats[spec.name] = seat
            async with seat.moving:
                await self._placer.move(seat, member)

    async def update_camera(self, spec: CameraSpec) -> None:
        async with self._changing:
            seat = self._seat(spec.name)
            spec = self._seeded(spec)
            member = None
            order = await in_thread(read_order, spec)
            if not spec.paused and needs_admission(spec, seat.order.spec):
                order.read_pipeline()
                member = await self._admit(order, seat)
            async with seat.moving:
                await in_thread(self._store.cameras.save, spec)
                seat.order = order
                if member := member or seat.holder:
                    await self._placer.move(seat, member)

    async def remove_camera(self, camera: str) -> None:
        async with self._changing, (seat := self._seat(camera)).moving:
            await in_thread(self._store.cameras.remove, camera)
            del self._seats[camera]
            await self._placer.vacate(seat)

    async def add_class(self, camera: str, stage: str, name: str) -> None:
        holder = self._holder(camera)
        await holder.ask_engine(Engine.add_class, camera, stage, name)
        # The caller goes on to check answers against the classes in the camera's status.
        state = await holder.call(Node.state)
        if (seat := self._seats.get(camera)) and camera in state.cameras:
            seat.note(holder, state.cameras[camera])

    async def models(self) -> list[ModelStatus]:
        """Without those of cameras whose node is not answering."""

        async def of(member: Member) -> list[ModelStatus]:
            with suppress(UnreachableError):
                return await member.ask_engine(Engine.models)
            return []

        parts = await asyncio.gather(*map(of, self._members.up()))
        places = {name: place for place, name in enumerate(self._seats)}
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

    async def _admit(self, order: Order, seat: Seat | None) -> Member:
        member, advice = await self._placer.admit(order, seat)
        if not advice.fits:
            raise CapacityError(advice.message)
        return member

    async def _forward_pushed(self, seat: Seat) -> None:
        sent = None
        try:
            while (picture := self._pushed[seat.name]) is not sent:
                sent = picture
                if holder := seat.holder:
                    with suppress(UserError):
                        await holder.call(Node.push, seat.name, await in_thread(to_jpeg, picture))
        finally:
            del self._pushed[seat.name]

    def _seeded(self, spec: CameraSpec) -> CameraSpec:
        others = [seat.order.spec for seat in self._seats.values()]
        return replace(spec, source=roster.seeded(spec.source, others))

    def _seat(self, name: str) -> Seat:
        if name not in self._seats:
            raise NotFoundError(
                f"There is no camera named {quoted(name)}. See the list of cameras."
            )
        return self._seats[name]

    def _holder(self, name: str) -> Member:
        seat = self._seat(name)
        if seat.holder is None or seat.holding is None:
            raise UnreachableError(
                f"Camera {quoted(name)} is waiting for a node. Try again once it has one."
            )
        return seat.holder


async def _sound_order(spec: CameraSpec) -> Order:
    """Raises `ConfigError` for a pipeline that cannot be read."""
    order = await in_thread(read_order, spec)
    order.read_pipeline()
    return order
