"""One camera's buffers, and the stretches of them that are to become clips."""

import math
import time
from collections.abc import Sequence

from driftline.clips.buffer import LONGEST_GROUP_S, PacketBuffer
from driftline.clips.maker import Cut
from driftline.clips.planner import LATE_S, ClipPlanner, Window
from driftline.clips.tap import StreamTap
from driftline.domain.cameras import CameraSpec
from driftline.domain.clips import AFTER_S, BEFORE_S, LONGEST_CLIP_S
from driftline.domain.events import Event, Revision
from driftline.domain.layout import Polygon
from driftline.media.main_reader import MainStreamReader

_CLIP_BYTES = 9 * 10**6
"""A clip is in memory twice while it is written, so one of a fine stream is kept shorter."""
_LEAST_LONGEST_S = BEFORE_S + 2 * AFTER_S
"""But not so short that an event within another's seconds could not share its clip."""
_WANTED_S = LATE_S + AFTER_S
"""After an event is raised, a clip may need the main stream for this long."""
_MASK_MEMORY_S = LONGEST_GROUP_S + LONGEST_CLIP_S + LATE_S + BEFORE_S
"""No buffered picture that could be in a clip is older."""


class CameraClips:
    """For the event loop, apart from `tap`. It lasts through the camera's restarts."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._analysed = PacketBuffer()
        self.tap = StreamTap(self._analysed)
        self._main = PacketBuffer()
        self._reader: MainStreamReader | None = None
        self._planner = ClipPlanner()
        self._raised_s = -math.inf
        self._masked_until_s: dict[Polygon, float] = {}
        """A mask that is removed still covers what was buffered while it was there."""

    @property
    def main_error(self) -> str | None:
        return self._reader.error if self._reader else None

    def follow(self, spec: CameraSpec) -> None:
        now_s = time.monotonic()
        self._masked_until_s = {
            mask: min(until_s, now_s)
            for mask, until_s in self._masked_until_s.items()
            if until_s > now_s - _MASK_MEMORY_S
        } | dict.fromkeys(spec.layout.privacy, math.inf)
        is_useless = spec.paused or spec.layout.privacy or spec.clip_source == spec.source
        address = None if is_useless else spec.clip_source
        # An edit is also how a person has a refused login tried again.
        if self.main_error or address != (self._reader.address if self._reader else None):
            self.stop()
            if address:
                self._reader = MainStreamReader(
                    address, self._main.add, lambda: self.tap.last_s, self._is_main_wanted
                )
                self._reader.start()

    def stop(self) -> None:
        if self._reader:
            self._reader.stop()
            self._reader = None

    def note(self, events: Sequence[Event], revisions: Sequence[Revision]) -> int:
        """Returns how many of the events get no clip, because the camera is never quiet."""
        self._raised_s = time.monotonic()
        rate = max(self._main.bytes_a_second, self._analysed.bytes_a_second, 1.0)
        self._planner.longest_s = min(max(_CLIP_BYTES / rate, _LEAST_LONGEST_S), LONGEST_CLIP_S)
        return self._planner.note(events, revisions, time.time(), time.monotonic())

    def cuts_due(self, now_s: float) -> list[Cut]:
        """Call about once a second. It also lets go of the pictures that no clip will need."""
        cuts = [self._cut(window) for window in self._planner.due(now_s)]
        needed_s = self._planner.needed_since_s(now_s)
        self._analysed.forget_before(needed_s)
        self._main.forget_before(needed_s)
        return cuts

    def _cut(self, window: Window) -> Cut:
        analysed = self._analysed.between(window.since_s, window.until_s)
        main = self._main.between(window.since_s, window.until_s)
        first_s = min([window.since_s, *(each[0].at_s for each in (analysed, main) if each)])
        masks = {mask for mask, until_s in self._masked_until_s.items() if until_s >= first_s}
        return Cut(self._name, window, analysed, main, masks)

    def _is_main_wanted(self) -> bool:
        return time.monotonic() - self._raised_s < _WANTED_S
