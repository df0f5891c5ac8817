"""Nodes as Ray actors. This is the only module that imports Ray."""

import asyncio
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from threadpoolctl import threadpool_limits

from driftline.cluster.backlog import LogTail
from driftline.cluster.links import UnreachableError, answer
from driftline.cluster.messages import Machine
from driftline.cluster.node import Node
from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import ConfigError
from driftline.media.credentials import mask_secrets
from driftline.outputs.logs import TextFormatter

_NAMESPACE = "driftline"
_KILL_S = 5.0
_UNCLAIMED_S = 300.0
_LAST_REPLY_S = 30.0


class EngineActor:
    def __init__(self) -> None:
        self._logs = LogTail()
        logger = logging.getLogger("driftline")
        logger.handlers = [self._logs, logging.StreamHandler()]
        for handler in logger.handlers:  # Ray keeps the second one's lines in its own files.
            handler.setFormatter(TextFormatter(mask_secrets))
        logger.setLevel(logging.DEBUG if os.environ.get("DRIFTLINE_DEBUG") else logging.INFO)
        logger.propagate = False
        self._node = Node(_find, self._logs)
        threadpool_limits(1)  # Ray may have imported numpy before Driftline could say so.
        threading.Thread(target=self._end_with_lease, name="lease-watch", daemon=True).start()

    async def receive(self, request: bytes) -> bytes:
        return await answer(self._node, request)

    def _end_with_lease(self) -> None:
        """Nothing of it may be saved any more, and the head may be away or unable to kill it."""
        give_up_s = time.monotonic() + _UNCLAIMED_S
        while self._node.lease.is_held if self._node.lease else time.monotonic() < give_up_s:
            time.sleep(0.1)
        if self._node.is_closing:
            time.sleep(_LAST_REPLY_S)
        logging.getLogger(__name__).warning("This node has no lease, so it ends.")
        os._exit(1)


class RayLink:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    async def send(self, request: bytes) -> bytes:
        try:
            reply: bytes = await self._actor.receive.remote(request)
        except RayTaskError:
            raise
        except RayError as error:
            if missing := _missing_module(error):
                raise ConfigError(f"{missing}. Install driftline[ray] beside Ray there.") from None
            raise UnreachableError(
                f"A node did not answer ({type(error).__name__}). Try again in a moment."
            ) from None
        return reply

    async def kill(self) -> None:
        with suppress(RayError, TimeoutError):
            await asyncio.wait_for(in_thread(ray.kill, self._actor), _KILL_S)


class RayFleet:
    """Blocks while it connects. Raises `ConfigError`."""

    def __init__(self, address: str) -> None:
        try:
            ray.init(
                address, namespace=_NAMESPACE, log_to_driver=False, logging_level=logging.ERROR
            )
        except ray.exceptions.AuthenticationError:
            raise ConfigError(
                f"The Ray cluster at {address} and this machine do not have the same token. Copy "
                "the cluster's to ~/.ray/auth_token, or name its file in RAY_AUTH_TOKEN_PATH."
            ) from None
        except (OSError, RuntimeError, ValueError, RayError) as error:
            raise ConfigError(
                f"Cannot join the Ray cluster at {address}. Check that this machine is one of its "
                f"nodes, with the same Ray and Python. Ray says: {' '.join(str(error).split())}"
            ) from None
        self._actors = ray.remote(EngineActor)

    async def machines(self) -> list[Machine]:
        try:
            listed = await in_thread(ray.nodes)
        except (RayError, OSError) as error:
            raise UnreachableError(
                f"Ray's head does not answer ({type(error).__name__})."
            ) from None
        return [
            Machine(
                node["NodeID"],
                _name(node),
                int(node["Resources"]["CPU"]),
                int(node["Resources"].get("GPU", 0)),
                node["NodeManagerHostname"] == socket.gethostname(),
            )
            for node in listed
            if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
        ]

    async def start(self, node: str, machine: Machine, *, lasting: bool) -> RayLink:
        # For each CPU that it reserved, Ray would give every library's pool a thread.
        actor = self._actors.options(
            name=node,
            lifetime="detached" if lasting else None,
            num_cpus=0,
            num_gpus=machine.gpus,
            scheduling_strategy=NodeAffinitySchedulingStrategy(machine.id, soft=False),
            enable_task_events=False,
        )
        return RayLink(await in_thread(actor.remote))

    async def find(self, node: str) -> RayLink | None:
        return await _find(node)


async def _find(node: str) -> RayLink | None:
    try:
        return RayLink(await in_thread(ray.get_actor, node, _NAMESPACE))
    except (ValueError, RayError):
        return None


def _name(node: dict[str, Any]) -> str:
    """Ray names a node after its address unless it was given a name."""
    is_named = node["NodeName"] not in ("", node["NodeManagerAddress"])
    return str(node["NodeName" if is_named else "NodeManagerHostname"])


def _missing_module(error: Exception) -> str | None:
    lines = str(error).splitlines()
    return next(
        (line.partition(": ")[2] for line in lines if "ModuleNotFoundError: " in line), None
    )
