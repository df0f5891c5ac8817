"""One node, as the head knows it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

from driftline.cluster import links
from driftline.cluster.links import CrashedError, EndedError, NodeLink, UnreachableError
from driftline.cluster.messages import Machine, NodeState
from driftline.cluster.node import Node
from driftline.cluster.placement import NodeLoad
from driftline.engine.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

_SILENT_S = 3.0


class Member:
    """`error` is its forerunner's on that machine, and stands until this one is up."""

    def __init__(
        self,
        node: str,
        machine: Machine,
        error: str | None = None,
        noun: Literal["engine", "node"] = "node",
    ) -> None:
        self.id = node
        self.machine = machine
        self.error = error
        self.noun = noun
        self.ending: EndedError | None = None
        self.link: NodeLink | None = None
        self.state: NodeState | None = None
        self.is_enrolled = False
        """Whether its lease is, or was, in the database."""
        self.silence_s = 0.0
        """Counted in the head's ticks, so that a head which was itself held up blames nobody."""
        self.lost_at_s: float | None = None
        self.inherited: set[str] = set()
        """The cameras that an earlier head left on it, until this one has taken them over."""
        self.answering = asyncio.Lock()
        """Keeps people's answers in order, so that none overtakes its own correction."""
        self._calls: set[asyncio.Timeout] = set()

    @property
    def name(self) -> str:
        return self.machine.name

    @property
    def is_lost(self) -> bool:
        return self.lost_at_s is not None

    @property
    def has_crashed(self) -> bool:
        return isinstance(self.ending, CrashedError)

    @property
    def phase(self) -> Literal["starting", "up", "silent", "lost"]:
        if self.is_lost or self.state is None:
            return "lost" if self.error else "starting"
        return "silent" if self.silence_s >= _SILENT_S else "up"

    @property
    def load(self) -> NodeLoad:
        assert self.state
        cores = self.machine.cores
        gpus = self.machine.gpus
        return NodeLoad(self.id, cores, gpus, self.state.headroom, len(self.state.cameras))

    def note(self, state: NodeState) -> NodeState:
        if self.state is None or state.at_ns > self.state.at_ns:
            self.state = state
        return state

    def lose(self, why: str) -> None:
        """Whoever waits for an answer from it stops waiting."""
        self.error = why
        self.lost_at_s = time.monotonic()
        for wait in self._calls:
            if not wait.expired():
                wait.reschedule(0)

    async def call(
        self,
        method: Callable[Concatenate[Node, P], Coroutine[Any, Any, T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Waits as long as the node is alive. Raises `UnreachableError`, or the node's error."""
        if self.link and not self.is_lost:
            wait = asyncio.timeout(None)
            self._calls.add(wait)
            try:
                with suppress(TimeoutError):
                    async with wait:
                        return await links.call(self.link, method, *args, **kwargs)
            except EndedError as ending:
                self.ending = ending
            finally:
                self._calls.discard(wait)
        raise UnreachableError(
            f"The {self.noun} {self.name} was lost, and its cameras are starting again. "
            "Try again in a moment."
        )

    async def ask_engine(
        self, method: Callable[Concatenate[Engine, ...], Coroutine[Any, Any, T]], *args: object
    ) -> T:
        return cast(T, await self.call(Node.ask_engine, method.__name__, *args))
