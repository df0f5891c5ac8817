"""Keeps one node running on each machine, and notices when one is lost."""

from __future__ import annotations

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from driftline.cluster.lease_watch import LeaseWatch
from driftline.cluster.links import Fleet, UnreachableError
from driftline.cluster.member import Member
from driftline.cluster.messages import CameraConfig, Machine, Report, Setup
from driftline.cluster.node import Node
from driftline.cluster.overview import node_statuses, total
from driftline.cluster.placement import choose_tutors, freest_first
from driftline.concurrency.tasks import Tasks, log_failure, uninterrupted
from driftline.domain.errors import ConfigError, SourceError, UserError
from driftline.domain.status import NodeStatus
from driftline.domain.vitals import SiteVitals
from driftline.storage.leases import Leases

log = logging.getLogger(__name__)

TICK_S = 0.25
_POLL_EVERY_S = 1.0
_START_S = 120.0
_STRAGGLERS_S = 20.0
_CLOSE_S = 60.0
_RESTART_S = 1.0
_RETRY_S = 15.0
"""After a node that had been up, and after one that could not start."""
_REMEMBERED_S = 3600.0
_GONE = "Ray no longer has its machine. Start Ray there again."
_ENDED = "Its engine ended as it started. See Ray's logs on that machine."
_CHECK = "Check that machine and its network."


class Members:
    """Use it with `async with`. `on_report` hears from nodes only until they are lost."""

    def __init__(
        self,
        fleet: Fleet,
        leases: Leases,
        setup: Setup,
        on_report: Callable[[Member, Report], None],
    ) -> None:
        self.are_local = setup.is_local
        self.noun = setup.noun
        self._fleet = fleet
        self._advice = "Check this machine's load and memory." if setup.is_local else _CHECK
        self._leases = LeaseWatch(leases)
        self._setup = setup
        self._on_report = on_report
        self._by_machine: dict[str, Member] = {}
        self._tutors: dict[str, str] = {}
        self._past = SiteVitals(restarts={self.noun: 0})
        self._is_assembling = True
        self._tasks = Tasks()

    async def __aenter__(self) -> Members:
        machines = {machine.id: machine for machine in await self._fleet.machines()}
        leased = {} if self.are_local else await self._leases.earlier_nodes()
        for node, machine in leased.items():
            if machine in machines and machine not in self._by_machine:
                self._enlist(node, machines[machine]).is_enrolled = True
        await self._sync_machines()
        self._tasks.start(self._watch_machines())
        self._tasks.start(self._watch_silence())
        if not self.are_local:
            lapse = partial(self.lose, why=f"Its lease ran out. {_CHECK}")
            self._tasks.start(self._leases.run(self._by_machine.values(), lapse))
        return self

    async def __aexit__(self, *_: object) -> None:
        await uninterrupted(self._close())

    @property
    def all(self) -> list[Member]:
        return list(self._by_machine.values())

    def up(self) -> list[Member]:
        """The one with the most room comes first."""
        up = {member.id: member for member in self.all if member.phase == "up"}
        return [up[load.node] for load in freest_first(each.load for each in up.values())]

    async def able(self, config: CameraConfig) -> list[Member]:
        """Those that can read what it needs, the freest first. Raises `UserError` if none can."""
        if not (up := self.up()):
            raise UnreachableError(self.why_none())
        if self.are_local:  # They read what the head reads, and say so themselves if they cannot.
            return up
        able = []
        lacking = "No node runs on the head's machine, which has this device. Start one."
        for member in up:
            if config.is_local and not member.machine.is_local:
                continue
            if config.files and (path := await member.call(Node.missing_file, config.files)):
                lacking = f"No node can read {path}. Put it at that same path on at least one."
            else:
                able.append(member)
        if not able:
            raise SourceError(lacking)
        return able

    def has_let_go(self, member: Member | None) -> bool:
        """Whether a camera that was last there is free for another node."""
        return member is None or (member.is_lost and member.id not in self._leases.leased)

    def successor(self, member: Member) -> Member:
        """The newest on its machine, which is itself until another is started there."""
        return self._by_machine.get(member.machine.id, member)

    async def assembled(self) -> None:
        """Wait for the nodes that are starting, or the quickest would be given every camera."""
        waited_s = 0.0
        while waited_s < _STRAGGLERS_S and any(each.phase == "starting" for each in self.all):
            await asyncio.sleep(TICK_S)
            waited_s += TICK_S if self.up() else 0
        self._is_assembling = False
        failed = [each for each in self.all if each.error and self.are_local]
        if failed and not self.up():  # One engine in the command's own process would end it too.
            raise ConfigError(f"No engine could start. {failed[0].error}")
        for each in failed:
            log.warning("Engine %s failed. %s", each.name, each.error)

    def why_none(self) -> str:
        """For when no node is up."""
        failed = (f"{each.name}: {each.error}" for each in self.all if each.error)
        advice = "Wait for one to start." if self.all else "Start a Ray node that has CPUs."
        return f"No {self.noun} is up. {self._leases.outage or next(failed, advice)}"

    def statuses(self) -> list[NodeStatus]:
        return node_statuses(self.all, self._tutors)

    def vitals(self) -> SiteVitals:
        """Lost nodes still count, so that no total ever falls."""
        alive = (each.state.vitals for each in self.all if each.state and not each.is_lost)
        return total([self._past, *alive])

    def lose(self, member: Member, why: str) -> None:
        """Its lease is revoked at the next sweep, and its cameras are free once that is out."""
        if member.is_lost:
            return
        why = str(member.ending or why)
        if why != member.error and not (self.are_local and self._is_assembling):
            what = "is lost" if member.state else "failed"
            log.warning("%s %s %s. %s", self.noun.title(), member.name, what, why)
        if member.state:
            last = replace(member.state.vitals, waiting_events=0)
            self._past = total([self._past, last, SiteVitals(restarts={self.noun: 1})])
        member.lose(why)
        if member.link:
            self._tasks.start(member.link.kill())

    async def _close(self) -> None:
        async def close(member: Member) -> None:
            if member.phase == "up" or (self.are_local and member.phase == "silent"):
                try:
                    await asyncio.wait_for(member.call(Node.close), _CLOSE_S)
                except (UserError, TimeoutError) as error:
                    log.warning(
                        "%s %s did not stop cleanly. %s", self.noun.title(), member.name, error
                    )
            else:
                await self._leases.revoke(member.id)
            if member.link:
                await member.link.kill()

        await self._tasks.cancel()
        await asyncio.gather(*map(close, self.all))

    def _enlist(self, node: str, machine: Machine) -> Member:
        if before := self._by_machine.get(machine.id):
            machine = before.machine
        elif any(each.name == machine.name and each.phase != "lost" for each in self.all):
            machine = replace(machine, name=f"{machine.name}-{machine.id[:4]}")
        member = self._by_machine[machine.id] = Member(
            node, machine, before.error if before else None, self.noun
        )
        self._tasks.start(self._live(member))
        return member

    async def _sync_machines(self) -> None:
        machines = {machine.id: machine for machine in await self._fleet.machines()}
        now_s = time.monotonic()
        for member in self.all:
            if member.machine.id not in machines:
                self.lose(member, _GONE)
                member.error = _GONE
                if now_s - (member.lost_at_s or now_s) > _REMEMBERED_S:
                    del self._by_machine[member.machine.id]
        for machine in machines.values() if self._leases.outage is None else ():
            last = self._by_machine.get(machine.id)
            pause_s = _RESTART_S if last and last.state else _RETRY_S
            if last is None or now_s - (last.lost_at_s or now_s) > pause_s:
                self._enlist(_new_id(), machine)

    async def _live(self, member: Member) -> None:
        try:
            async with asyncio.timeout(_START_S):
                await (self._adopt(member) if member.is_enrolled else self._start(member))
            await self._listen(member)
        except UnreachableError as error:
            self.lose(member, str(error) if self.are_local else _ENDED)
        except UserError as error:
            self.lose(member, str(error))
        except TimeoutError:
            self.lose(member, f"It did not start in time. {self._advice}")
        except Exception as error:
            log_failure(error)
            self.lose(member, f"It failed with {type(error).__name__}. The log has the details.")

    async def _start(self, member: Member) -> None:
        setup = self._setup
        machine = member.machine
        if setup.database_url is None and not machine.is_local:
            raise ConfigError("Another machine cannot share SQLite. Give the head --database-url.")
        member.link = await self._fleet.start(member.id, machine, lasting=setup.options.serving)
        await member.call(Node.open, member.id, machine, setup)
        member.is_enrolled = True

    async def _adopt(self, member: Member) -> None:
        """Take over a node that went on serving when its head crashed."""
        member.link = await self._fleet.find(member.id)
        with suppress(UnreachableError):
            if await member.call(Node.setup) == self._setup:
                return
            member.is_enrolled = False
            await member.call(Node.close)
        if member.link:
            await member.link.kill()
        member.id = _new_id()
        member.is_enrolled = False
        await self._start(member)

    async def _listen(self, member: Member) -> None:
        cursor = None
        while not member.is_lost:
            try:
                report = await member.call(Node.report, cursor, self._tutors.get(member.id))
            except UnreachableError:
                if self.are_local:
                    raise
                await asyncio.sleep(TICK_S)  # It may be the network, so only its lease decides.
                continue
            if member.is_lost:
                return
            if member.state is None and report.state:
                log.info("%s %s is up.", self.noun.title(), member.name)
                member.inherited = set(report.state.cameras)
            cursor = report.cursor
            member.silence_s = 0.0
            member.error = None
            if report.state:
                member.note(report.state)
            for level, line in report.logs:
                log.log(level, "[%s] %s", member.name, line)
            self._on_report(member, report)

    async def _watch_machines(self) -> None:
        while True:
            await asyncio.sleep(_POLL_EVERY_S)
            with suppress(UnreachableError):
                await self._sync_machines()

    async def _watch_silence(self) -> None:
        """A node may reach the database and not the head, or renew while its engine hangs."""
        while True:
            await asyncio.sleep(TICK_S)
            for member in self.all:
                member.silence_s += TICK_S if member.state or member.is_enrolled else 0
                if member.silence_s > (self._setup.lease_s if member.state else _START_S):
                    self.lose(
                        member, self._leases.outage or f"It stopped answering. {self._advice}"
                    )
            loads = [member.load for member in self.up() if not self.are_local]
            self._tutors = choose_tutors(loads, self._setup.options.learning_share, self._tutors)


def _new_id() -> str:
    return f"driftline-{uuid.uuid4().hex}"
