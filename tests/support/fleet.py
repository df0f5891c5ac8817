"""Nodes with leases in the test's own process, on a network that it can cut, without Ray."""

import asyncio
from contextlib import suppress

from driftline.cluster.backlog import LogTail
from driftline.cluster.links import UnreachableError, answer
from driftline.cluster.messages import Machine
from driftline.cluster.node import Node
from driftline.domain.errors import StorageError


class Wire:
    """A node cannot be killed over a wire that is cut, so it runs on as a zombie."""

    def __init__(self, fleet, machine):
        self.machine, self.node = machine, Node(fleet.find, LogTail())
        self.is_cut = self.is_dead = False
        self.mishaps = {}
        """By a word in the request: an error that the next such request meets on its way."""

    async def send(self, request):
        await self._cross()
        for word in list(self.mishaps):
            if word.encode() in request:
                raise self.mishaps.pop(word)
        reply = await asyncio.shield(answer(self.node, request))
        await self._cross()
        return reply

    async def kill(self):
        if not self.is_cut:
            await self.end()

    async def end(self):
        self.is_dead = True
        if self.node.lease:
            self.node.lease.end()
        with suppress(StorageError):
            await asyncio.shield(self.node.close())

    async def _cross(self):
        while self.is_cut:
            await asyncio.sleep(0.02)
        if self.is_dead:
            raise UnreachableError("It has ended.")


class Fleet:
    """Use it with `async with`."""

    def __init__(self, *names):
        self.listed, self.wires = {}, {}
        for name in names:
            self.add(name)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for wire in self.wires.values():
            await wire.end()

    def add(self, name, cores=1, is_local=True):
        self.listed[name] = Machine(f"id-of-{name}", name, cores, 0, is_local)

    def wire(self, name):
        return [wire for wire in self.wires.values() if wire.machine.name == name][-1]

    async def machines(self):
        return list(self.listed.values())

    async def start(self, node, machine, *, lasting):
        self.wires[node] = Wire(self, machine)
        return self.wires[node]

    async def find(self, node):
        return self.wires.get(node)
