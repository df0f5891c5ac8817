"""How much of a live stream's work may be put off. It reads no clock.

A frame that is handled alone finds the processor's caches cold, which makes all but its decoding
several times as dear. And what is put off may turn out not to be needed at all.
"""

from collections import deque

from driftline.media.pictures import CachedPicture
from driftline.media.timing import SPARE_RATE

_DEFERRED_SHARE = 0.04
"""Of the deadline: the decoding of skipped frames that an analysed one may have to wait for."""
_GATHERED_SHARE = 0.5
"""Of the deadline: how long the first frame that shows a change may have lain unread."""
_LONGEST_GATHER_S = 0.5
"""However long the deadline. Unread, a fast stream soon fills its socket and stalls the camera."""
_JITTER = 1.1
"""A frame may come this many times its interval after the one before."""
_FRESH = 2
"""The newest frames, which may have come together. Nobody has had the time to look at them."""
_RECENT = 10
_MOST_SEEN = 3
"""Of the recent frames. The models' routine look and a page's snapshots take no more than this."""


class Patience:
    """Any thread may set `deadline_s` and `is_quick`. The rest is for the reader's."""

    def __init__(self) -> None:
        self.deadline_s = 0.0
        """Zero puts nothing off, so that skipped frames have their own pictures too."""
        self.is_quick = False
        """Whether a frame in which something moves needs well under half of its deadline."""
        self._fresh: deque[tuple[CachedPicture, bool]] = deque()
        self._scene: int | None = None
        self._seen = deque([True] * _RECENT, maxlen=_RECENT)
        """Whether each of the last frames had changed, or someone asked for its pixels."""
        self._is_still = False

    def note(self, picture: CachedPicture, scene: int | None) -> None:
        """Give it every frame that is analysed."""
        self._is_still = scene is not None and scene == self._scene
        self._scene = scene
        self._fresh.append((picture, self._is_still))
        if len(self._fresh) > _FRESH:
            earlier, was_still = self._fresh.popleft()
            self._seen.append(earlier.is_converted or not was_still)

    def defer_s(self, fps: float, source_fps: float | None) -> float:
        has_spare_frames = source_fps is not None and source_fps > SPARE_RATE * fps
        return _DEFERRED_SHARE * self.deadline_s if has_spare_frames else 0.0

    def gather_s(self, fps: float, source_fps: float | None) -> float:
        """While nothing moves and nobody watches, a frame waits for the next if there is time."""
        if not (self.is_quick and self._is_still and source_fps) or sum(self._seen) > _MOST_SEEN:
            return 0.0
        wait_s = _JITTER / min(fps, source_fps)
        most_s = min(_GATHERED_SHARE * self.deadline_s, _LONGEST_GATHER_S)
        return min(wait_s, most_s) if _JITTER / source_fps <= most_s else 0.0
