"""Turns the pictures that were cut from a camera's buffers into MP4 files."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise

import av

from driftline.clips.encoding import encode_steps
from driftline.clips.planner import Window
from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.tasks import in_thread
from driftline.domain.clips import Clip
from driftline.domain.events import new_id
from driftline.domain.layout import Polygon
from driftline.execution.dispatcher import Dispatcher
from driftline.media.mp4 import write_mp4
from driftline.media.packets import CodedPicture

log = logging.getLogger(__name__)

_WEIGHT = 2.0
"""Its claim on the slack is twice that of the most urgent training, since a person may wait."""
_LONGEST_YIELD_S = 60.0
"""Encoding waits this long for a strained machine to recover. One that never does gets clips."""
_MOST_EARLY_S = 3.0
"""A clip begins at its keyframe if that is no earlier than this. If it is, the rest is hidden."""
_GAP_S = 2.0
"""A longer wait for a picture is time in which the stream was down."""
_MOST_LACKING_S = 2.5
"""The main stream is used if it shows no less of the time than the analysed one, but for this."""


@dataclass(slots=True, eq=False)
class Cut:
    """What both streams held of one window."""

    camera: str
    window: Window
    analysed: Sequence[CodedPicture]
    main: Sequence[CodedPicture]
    masks: set[Polygon]
    """It grows if a mask is drawn before the clip is stored."""

    @property
    def has_main(self) -> bool:
        """A mask is drawn on the analysed stream, and the main one may show a wider view."""
        if self.masks or not self.main:
            return False
        return self._shown_s(self.main) >= self._shown_s(self.analysed) - _MOST_LACKING_S

    @property
    def is_copied(self) -> bool:
        is_playable = all(picture.format.is_playable for picture in self.analysed)
        return self.has_main or (is_playable and not self.masks)

    def _shown_s(self, pictures: Sequence[CodedPicture]) -> float:
        times = [picture.at_s for picture in pictures if picture.at_s >= self.window.since_s]
        return sum(step for a, b in pairwise(times) if (step := b - a) <= _GAP_S)


@dataclass(frozen=True, slots=True)
class MadeClip:
    clip: Clip
    mp4: memoryview


class ClipMaker:
    """For the event loop. It copies on a thread, and encodes in the slack."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.has_time = asyncio.Event()
        """Cleared while the teacher needs the slack to find people, which matters more."""
        self.has_time.set()
        self._dispatcher = dispatcher
        self._account = CpuAccount()

    async def make(self, cut: Cut) -> list[MadeClip]:
        """One clip, or more if the picture changed its size. Empty if nothing could be used.

        It goes by the masks that the cut has now.
        """
        masks = tuple(cut.masks)
        made = await self._make(cut, cut.main, ()) if cut.has_main else []
        return made or await self._make(cut, cut.analysed, masks)

    async def _make(
        self, cut: Cut, pictures: Sequence[CodedPicture], masks: Collection[Polygon]
    ) -> list[MadeClip]:
        made = []
        for known, group in groupby(pictures, key=lambda picture: picture.format):
            run = list(group)
            hidden_s = max(cut.window.since_s - run[0].at_s, 0.0)
            try:
                if masks or not known.is_playable:
                    await self._yield_until(cut.window.until_s + _LONGEST_YIELD_S)
                    steps = encode_steps(run, tuple(masks), hidden_s)
                    run = await self._dispatcher.in_slack(steps, _WEIGHT, self._account)
                    hidden_s = 0.0
                if run:
                    made.append(await in_thread(_copied, cut.camera, run, hidden_s))
            except av.FFmpegError as error:
                log.debug("%s: cannot make a clip: %s", cut.camera, error)
        return made

    async def _yield_until(self, latest_s: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.has_time.wait(), latest_s - time.monotonic())


def _copied(camera: str, pictures: Sequence[CodedPicture], early_s: float) -> MadeClip:
    hidden_s = early_s if early_s > _MOST_EARLY_S else 0.0
    epoch_s = time.time() - time.monotonic()
    started_at = epoch_s + pictures[0].at_s + hidden_s
    ended_at = epoch_s + max(picture.at_s for picture in pictures)
    is_hevc = pictures[0].format.codec == "hevc"
    clip = Clip(new_id(started_at), camera, started_at, ended_at, "hevc" if is_hevc else "h264")
    return MadeClip(clip, write_mp4(pictures, hidden_s))
