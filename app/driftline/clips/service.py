"""The engine's one way in to clips."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from driftline.clips.camera import CameraClips
from driftline.clips.maker import ClipMaker
from driftline.clips.writer import ClipWriter, SharedByWriters
from driftline.domain.cameras import CameraSpec
from driftline.domain.clips import ClipOutcome
from driftline.domain.events import Event, Revision
from driftline.domain.frames import Frame
from driftline.execution.dispatcher import Dispatcher
from driftline.media.feed import Capture
from driftline.storage.store import Store

_TICK_S = 1.0
_CLOSING_S = 2.0
"""How long a stop waits for the last clips. A copy takes a small part of that."""
_POLL_S = 0.02


class _Camera(NamedTuple):
    clips: CameraClips
    writer: ClipWriter


class SiteClips:
    """For the event loop. Unless `is_on`, it keeps and starts nothing."""

    def __init__(self, store: Store, dispatcher: Dispatcher, *, is_on: bool) -> None:
        self.is_on = is_on
        self._maker = ClipMaker(dispatcher)
        self._shared = SharedByWriters(store, self._maker)
        self._cameras: dict[str, _Camera] = {}

    @property
    def outcomes(self) -> Mapping[tuple[str, ClipOutcome], int]:
        """What has become of each camera's clips since the start."""
        return dict(+self._shared.outcomes)

    def error(self, camera: str) -> str | None:
        if (own := self._cameras.get(camera)) is None:
            return None
        main = own.clips.main_error
        fallback = main and f"Clips are cut from the analysed stream for now. {main}"
        return own.writer.error or fallback

    async def follow(self, spec: CameraSpec) -> None:
        """Call whenever a camera starts or its settings change. Its masks apply at once."""
        name = spec.name
        if not (self.is_on and spec.clips):
            await self.release(name)
            return
        if name not in self._cameras:
            self._cameras[name] = _Camera(CameraClips(name), ClipWriter(name, self._shared))
        self._cameras[name].clips.follow(spec)
        await self._cameras[name].writer.cover(spec.layout.privacy)

    async def release(self, camera: str) -> None:
        """Its unfinished clips are given up, since no later mask could reach them here."""
        if own := self._cameras.pop(camera, None):
            own.clips.stop()
            await own.writer.close()

    def tap(self, camera: str) -> Callable[[Capture, Frame], None] | None:
        """For the thread of the camera's reader. It follows the camera's clips off and on."""

        def take(capture: Capture, frame: Frame) -> None:
            if own := self._cameras.get(camera):
                own.clips.tap.take(capture, frame, is_sparing=not self._maker.has_time.is_set())

        return take if self.is_on else None

    def note(self, camera: str, events: Sequence[Event], revisions: Sequence[Revision]) -> None:
        """As soon as they are raised."""
        if (events or revisions) and (own := self._cameras.get(camera)):
            for _ in range(own.clips.note(events, revisions)):
                own.writer.count("never_quiet")

    async def keep_cutting(self, is_strained: Callable[[], bool], every_s: float = _TICK_S) -> None:
        """`is_strained` says whether some camera may be missing objects for want of time."""
        while self.is_on:
            await asyncio.sleep(every_s)
            self._cut(time.monotonic())
            # Asking is dear, and matters only while there is something to encode.
            own = self._cameras.values()
            if any(x.clips.tap.encodes or not x.writer.is_idle for x in own) and is_strained():
                self._maker.has_time.clear()
            else:
                self._maker.has_time.set()

    async def close(self) -> None:
        """Call once the cameras have stopped. A clip that was still to come ends here."""
        self._maker.has_time.set()
        self._cut(math.inf)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_S):
                while not all(own.writer.is_idle for own in self._cameras.values()):
                    await asyncio.sleep(_POLL_S)
        for name in list(self._cameras):
            await self.release(name)

    def _cut(self, now_s: float) -> None:
        for own in self._cameras.values():
            for cut in own.clips.cuts_due(now_s):
                own.writer.add(cut)
