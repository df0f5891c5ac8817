"""Decides which input shapes are worth a CUDA graph."""

from collections import Counter
from collections.abc import Hashable

WARM_RUNS = 3
MAX_GRAPHS = 16
_MAX_SHAPES = 1024


class CapturePolicy:
    """A graph keeps its activations for good, so only shapes that keep coming get one.

    The runs before it are also the warm-up that capture needs, in which libraries pick kernels.
    """

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled
        self._runs: Counter[Hashable] = Counter()
        self._granted = 0

    def should_capture(self, shape: Hashable) -> bool:
        """Note one run of a shape that has no graph."""
        if not self._enabled or self._granted >= MAX_GRAPHS:
            return False
        if len(self._runs) >= _MAX_SHAPES:
            self._runs.clear()
        self._runs[shape] += 1
        if self._runs[shape] < WARM_RUNS:
            return False
        del self._runs[shape]
        self._granted += 1
        return True

    def give_up(self) -> None:
        """The model cannot be captured, or there is no memory to spare for graphs."""
        self._enabled = False
