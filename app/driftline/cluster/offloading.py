"""Teachers whose questions may go to another node, their tutor."""

import asyncio
import logging
from collections.abc import Callable
from typing import Protocol

from driftline.domain.arrays import Image
from driftline.domain.errors import UserError
from driftline.domain.manifests import DetectorManifest
from driftline.execution.detector_processes.launcher import Launcher
from driftline.learning.teacher.client import TeacherClient
from driftline.learning.teacher.process import TeacherReply

log = logging.getLogger(__name__)

_PATIENCE_S = 60.0
"""Only for a tutor that fails while the head is away. The head takes a silent one back sooner."""


class Ask(Protocol):
    async def __call__(
        self, tutor: str, manifest: DetectorManifest, image: Image, side: int | None
    ) -> TeacherReply | None:
        """None while the tutor is still loading that model."""


class Offloader:
    """Sends this node's teacher work to its tutor: the node that the head last named for it."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._node: str | None = None
        self._failed: set[DetectorManifest] = set()
        self._waits: set[asyncio.Timeout] = set()

    def appoint(self, node: str | None) -> None:
        if node != self._node:
            self._node = node
            self._failed = set()
            for wait in self._waits:
                if not wait.expired():
                    wait.reschedule(0)

    async def ask(
        self, manifest: DetectorManifest, image: Image, side: int | None
    ) -> TeacherReply | None:
        """None if the question has to be answered here after all."""
        node = self._node
        failed = self._failed
        if node is None or manifest in failed:
            return None
        wait = asyncio.timeout(_PATIENCE_S)
        try:
            async with wait:
                self._waits.add(wait)
                return await self._ask(node, manifest, image, side)
        except (UserError, TimeoutError) as error:
            failed.add(manifest)
            if node == self._node:
                why = str(error) or "It took too long."
                log.warning(
                    "The other node failed to run %s, so it runs here. %s", manifest.name, why
                )
            return None
        finally:
            self._waits.discard(wait)


class OffloadingTeacher(TeacherClient):
    """Its own process still loads: it stands in at once for a tutor that fails, and its cost here
    is what decides whether the detector can be served directly."""

    def __init__(
        self,
        offloader: Offloader,
        manifest: DetectorManifest,
        launcher: Launcher,
        on_demand: Callable[[], None],
    ) -> None:
        super().__init__(manifest, launcher, on_demand)
        self._offloader = offloader
        self._is_away = False
        self._clients = 0
        self._loading: asyncio.Task[object] | None = None

    @property
    def wants_core(self) -> bool:
        return self._clients > 0 or (self.in_demand and not self._is_away)

    async def ask(self, image: Image, side: int | None = None) -> TeacherReply:
        reply = await self._offloader.ask(self.manifest, image, side)
        if self._is_away != (reply is not None):
            self._is_away = reply is not None
            self._on_demand()
        if reply is None:
            return await super().ask(image, side)
        if side is None:
            self.cost_s += 0.3 * (reply.cost_s - self.cost_s)
        return reply

    async def ask_for_client(self, image: Image, side: int | None) -> TeacherReply | None:
        """None until the model has loaded, so that the client does not wait for that."""
        if self._loading and self._loading.done():
            loading, self._loading = self._loading, None
            loading.result()
        if self.info is None:
            self._loading = self._loading or self._tasks.start(self.ready(), quiet=True)
            return None
        self._clients += 1
        self._on_demand()
        try:
            return await super().ask(image, side)
        finally:
            self._clients -= 1
            self._on_demand()
