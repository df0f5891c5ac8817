"""Decides which input shapes are worth a CUDA graph on one stream."""

from collections import Counter
from collections.abc import Hashable

from driftline.inference.backends.interface import Target

WARM_RUNS = 3
MAX_GRAPHS = 48  # Enough for every bucket of a detector and of three exits of a trunk.
REVIEW_RUNS = 2000
"""Capturing a stream's graphs anew costs about a hundred runs, so it must be rare beside that."""
_MAX_SHAPES = 1024


def warm_ups_on(target: Target) -> int:
    return 1 if target.device == "cpu" else WARM_RUNS


def bucket(batch: int) -> int:
    """The size that a batch is padded to: 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    power = 1 << max(batch - 1, 0).bit_length()
    return power * 3 // 4 if 0 < batch <= power * 3 // 4 else power


class CapturePolicy:
    """A graph keeps its memory, so only shapes that keep coming get one.

    The runs before it are also the warm-up that capture needs, in which libraries pick kernels.
    """

    def __init__(self) -> None:
        self._runs: Counter[Hashable] = Counter()
        self._last_replays: dict[Hashable, int] = {}
        self._clock = 0
        self._resting_until = 0

    def replayed(self, shape: Hashable) -> None:
        self._clock += 1
        self._last_replays[shape] = self._clock

    def should_capture(self, shape: Hashable) -> bool:
        """Note one run of a shape that has no graph."""
        self._clock += 1
        if len(self._runs) >= _MAX_SHAPES:
            self._runs.clear()
        self._runs[shape] += 1
        is_closed = len(self._last_replays) >= MAX_GRAPHS or self._clock < self._resting_until
        if is_closed or self._runs[shape] < WARM_RUNS:
            return False
        del self._runs[shape]
        self._last_replays[shape] = self._clock
        return True

    def should_start_again(self) -> bool:
        """Whether there is no room for more, while half of the graphs have long been unused."""
        if len(self._last_replays) < MAX_GRAPHS:
            return False
        unused = sum(last < self._clock - REVIEW_RUNS for last in self._last_replays.values())
        return unused >= MAX_GRAPHS // 2

    def start_again(self, *, after_rest: bool = False) -> None:
        """The graphs are gone. A rest leaves their memory to others for `REVIEW_RUNS`."""
        self._runs.clear()
        self._last_replays.clear()
        self._resting_until = self._clock + REVIEW_RUNS * after_rest
