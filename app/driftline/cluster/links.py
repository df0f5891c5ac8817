"""How nodes are started and called. Only `ray_fleet` and `local` know what does it."""

import pickle
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from driftline.cluster.messages import Machine, packed
from driftline.domain.errors import ConflictError, UserError

N = TypeVar("N")
P = ParamSpec("P")
T = TypeVar("T")


class UnreachableError(ConflictError):
    """A node did not answer. It may or may not have done what was asked."""


class EndedError(UnreachableError):
    """Its process is known to have ended. The message says how."""


class CrashedError(EndedError):
    """It ended by a fault of its own, which one of its cameras may have caused."""


class NodeLink(Protocol):
    async def send(self, request: bytes) -> bytes:
        """Raises `UnreachableError`. A frozen node may hold it up for any length of time."""

    async def kill(self) -> None:
        """Try to end the node's process. Nothing may rely on that having worked."""


Finder = Callable[[str], Awaitable[NodeLink | None]]


class Fleet(Protocol):
    async def machines(self) -> Sequence[Machine]:
        """Those that may run an engine. One that has just died may still be listed."""

    async def start(self, node: str, machine: Machine, *, lasting: bool) -> NodeLink:
        """A `lasting` node outlives a head that crashes."""

    async def find(self, node: str) -> NodeLink | None: ...


async def call(
    link: NodeLink,
    method: Callable[Concatenate[N, P], Coroutine[Any, Any, T]],
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Run a method of `Node` at the other end, and raise any `UserError` of its here."""
    reply = pickle.loads(await link.send(packed((method.__name__, args, kwargs))))
    if isinstance(reply, UserError):
        raise reply
    result: T = reply
    return result


async def answer(node: object, request: bytes) -> bytes:
    """The other end of `call`."""
    name, args, kwargs = pickle.loads(request)
    try:
        return packed(await getattr(node, name)(*args, **kwargs))
    except UserError as error:
        return packed(error)
