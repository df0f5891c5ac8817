"""Gives every camera a node, and moves it when that node is lost or overloaded."""

import asyncio
import logging
import time
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from driftline.cluster.links import UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.members import TICK_S, Members
from driftline.cluster.messages import Order
from driftline.cluster.node import Node
from driftline.cluster.seat import Seat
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


class Placer:
    def __init__(self, members: Members, seats: Mapping[str, Seat]) -> None:
        self._members = members
        self._seats = seats
        self._retry_at_s: WeakKeyDictionary[Seat, float] = WeakKeyDictionary()
        self._stay_until_s: WeakKeyDictionary[Seat, float] = WeakKeyDictionary()
        self._warmed: WeakKeyDictionary[Member, set[Pipeline]] = WeakKeyDictionary()

    async def admit(self, order: Order, seat: Seat | None) -> tuple[Member, Advice]:
        """The first node that admits it, its present one preferred, or else the best refusal."""
        able = await self._members.able(order)
        holder = seat and seat.holder
        refusals = {}
        for member in sorted(able, key=lambda member: member is not holder):
            advice = await member.call(Node.advise, order, seat.name if seat else None)
            if advice.fits:
                return member, Advice(True, f"On node {member.name}. {advice.message}")
            refusals[member] = advice.message
        best = able[0]
        message = f"No node has room, and {best.name} has the most. {refusals[best]}"
        return best, Advice(False, message)

    async def move(self, seat: Seat, member: Member) -> None:
        """Run it there as now ordered, or leave it to be tried again. Hold `seat.moving`."""
        if seat.holder is not member:
            await self.vacate(seat)
        seat.give_to(member)
        try:
            seat.settle(member.note(await member.call(Node.host, seat.order)))
        except UnreachableError as error:  # It may be running the camera, so it has to go.
            self._members.lose(member, str(error))
        except Exception as error:
            await self.vacate(seat)
            self._put_off(seat, error)

    async def vacate(self, seat: Seat) -> None:
        if holder := seat.holder:
            await self._drop(holder, seat.name)
        seat.give_to(None)

    async def keep_placing(self) -> None:
        errands = Tasks()
        try:
            while True:
                for member in self._members.up():
                    await self._take_over(member)
                    self._warm(member, errands)
                for seat in list(self._seats.values()):
                    if self._waits(seat):
                        await self._place(seat)
                await asyncio.sleep(TICK_S)
        finally:
            await errands.cancel()

    async def keep_relieving(self) -> None:
        """A move costs a gap in the camera's results, so nothing moves merely to even things."""
        while True:
            await asyncio.sleep(_RELIEVE_EVERY_S)
            for seat in list(self._seats.values()):
                try:
                    if await self._relieve(seat):
                        await asyncio.sleep(_SETTLE_S)
                except Exception as error:
                    log.debug("%s stays where it is. %s", seat.name, _explained(error))

    def _waits(self, seat: Seat) -> bool:
        is_due = time.monotonic() >= self._retry_at_s.get(seat, 0)
        return is_due and self._members.has_let_go(seat.member) and not seat.moving.locked()

    async def _place(self, seat: Seat) -> None:
        """Like a stored camera on one machine, it runs even where admission would refuse it."""
        async with seat.moving:
            if self._seats.get(seat.name) is not seat:
                return
            try:
                member, *_ = await self._members.able(seat.order)
            except Exception as error:  # One camera's trouble must not end all placing.
                self._put_off(seat, error)
                return
            has_run = seat.member is not None or seat.problem is not None
            await self.move(seat, member)
            if has_run and seat.holder:
                log.info("%s is now on node %s.", seat.name, member.name)

    async def _relieve(self, seat: Seat) -> bool:
        holder = seat.holder
        order = seat.order
        if not (holder and seat.holding and seat.holding.is_overloaded):
            return False
        if time.monotonic() < self._stay_until_s.get(seat, 0):
            return False
        member, *_ = await self._members.able(order)
        if member is holder or not (await member.call(Node.advise, order, None)).fits:
            return False
        async with seat.moving:
            if self._seats.get(seat.name) is not seat or seat.order is not order:
                return False
            log.info(
                "%s moves from %s, which is overloaded, to %s.", seat.name, holder.name, member.name
            )
            self._stay_until_s[seat] = time.monotonic() + _STAY_S
            await self.move(seat, member)
        return True

    async def _take_over(self, member: Member) -> None:
        """Cameras that an earlier head left running stay where they are, without a gap."""
        while member.inherited:
            name = member.inherited.pop()
            if seat := self._seats.get(name):
                async with seat.moving:
                    if seat.holder is None and self._seats.get(name) is seat:
                        await self.move(seat, member)
            if name not in self._seats:
                await self._drop(member, name)

    def _warm(self, member: Member, errands: Tasks) -> None:
        orders = (seat.order for seat in self._seats.values() if not seat.order.spec.paused)
        warmed = self._warmed.setdefault(member, set())
        if new := {order.pipeline for order in orders if order.pipeline} - warmed:
            warmed |= new
            errands.start(member.call(Node.warm, list(new)), quiet=True)

    async def _drop(self, member: Member, camera: str) -> None:
        try:
            member.note(await member.call(Node.drop, camera, camera not in self._seats))
        except Exception as error:  # It may still hold the camera's lease, so it has to go.
            self._members.lose(member, _explained(error))

    def _put_off(self, seat: Seat, error: Exception) -> None:
        if (problem := _explained(error)) != seat.problem:
            log.warning("%s: %s", seat.name, problem)
        seat.problem = problem
        self._retry_at_s[seat] = time.monotonic() + _RETRY_S


def _explained(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    log_failure(error)
    return f"The node failed with {type(error).__name__}. The log has the details."
