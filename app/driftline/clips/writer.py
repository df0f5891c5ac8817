"""Makes and stores one camera's clips in turn, and knows why the last one was lost."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field

from driftline.clips.maker import ClipMaker, Cut, MadeClip
from driftline.concurrency.tasks import Tasks, in_thread, log_failure
from driftline.domain.clips import ClipOutcome
from driftline.domain.errors import StorageError
from driftline.domain.layout import Polygon
from driftline.storage.store import Store
from driftline.storage.use import StorageUse

log = logging.getLogger(__name__)

_MOST_WAITING = 3
"""With the one in hand. Each holds its pictures in memory."""
_PROBLEMS: dict[ClipOutcome, str] = {
    "never_quiet": (
        "So much happens here that only some events get a clip. "
        "To have fewer events, draw an ignore mask over the busy part of the picture."
    ),
    "too_slow": (
        "Its clips are not made and stored as fast as they come. "
        "Lower some cameras' frame rates, or check the disk."
    ),
    "no_video": (
        "The video of an event could not be made into a clip. "
        "The event was confirmed too late, or the stream was damaged."
    ),
    "no_room": "The disk is nearly full, and what is left is kept for events. Free some space.",
}


@dataclass(frozen=True, slots=True)
class SharedByWriters:
    store: Store
    maker: ClipMaker
    outcomes: Counter[tuple[str, ClipOutcome]] = field(default_factory=Counter)
    """By camera."""
    copying: asyncio.Lock = field(default_factory=asyncio.Lock)
    encoding: asyncio.Lock = field(default_factory=asyncio.Lock)
    """One of each at a time bounds the memory, and a copy never waits for the slack."""


class ClipWriter:
    """For the event loop."""

    def __init__(self, camera: str, shared: SharedByWriters) -> None:
        self.error: str | None = None
        self._camera = camera
        self._shared = shared
        self._cuts: deque[Cut] = deque()
        self._saving = asyncio.Lock()
        self._tasks = Tasks()

    @property
    def is_idle(self) -> bool:
        return not self._cuts

    def add(self, cut: Cut) -> None:
        if len(self._cuts) >= _MOST_WAITING:
            self.count("too_slow")
            return
        self._cuts.append(cut)
        if len(self._cuts) == 1:
            self._tasks.start(self._work())

    def count(self, outcome: ClipOutcome, problem: str | None = None) -> None:
        self._shared.outcomes[self._camera, outcome] += 1
        problem = problem or _PROBLEMS.get(outcome)
        # A camera that is never quiet would log this between every two clips.
        if problem and problem != self.error and outcome != "never_quiet":
            log.warning("%s: %s", self._camera, problem, extra={"camera": self._camera})
        self.error = problem

    async def cover(self, masks: Collection[Polygon]) -> None:
        """Once this returns, no clip of those that are waiting is stored without these masks."""
        for cut in self._cuts:
            cut.masks.update(masks)
        if masks:
            async with self._saving:
                pass

    async def close(self) -> None:
        """Gives up those that are waiting. Nothing is written after this returns."""
        async with self._saving:
            await self._tasks.cancel()
        self._shared.outcomes[self._camera, "stopped"] += len(self._cuts)
        self._cuts.clear()

    async def _work(self) -> None:
        while self._cuts:
            try:
                while not await self._write(self._cuts[0]):
                    pass
            except StorageError as error:
                self.count("storage_failed", f"A clip could not be stored. {error}")
            except Exception as error:  # One clip's fault must not hold up the next.
                log_failure(error)
                self.count("no_video")
            self._cuts.popleft()

    async def _write(self, cut: Cut) -> bool:
        """False if a mask was drawn meanwhile, so that it has to be made again."""
        shared = self._shared
        async with shared.copying if cut.is_copied else shared.encoding:
            masks = set(cut.masks)
            made = await shared.maker.make(cut)
            if not made:
                self.count("no_video")
            async with self._saving:
                if made and cut.masks != masks:
                    return False
                for each in made:
                    self.count(await in_thread(self._save, each))
        return True

    def _save(self, made: MadeClip) -> ClipOutcome:
        store = self._shared.store
        if not StorageUse(store).has_room_for(len(made.mp4)):
            return "no_room"
        store.clips.save(made.clip, made.mp4)
        return "written"
