"""Work by deadline, in time buckets, so that no question costs more with more cameras."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray


class Demand:
    """The processor demand function of EDF analysis: how much work is due by each time.

    An entry is some work due at one time and, for a periodic source, a steady rate from then
    on, which bounds its later frames from above. Times are rounded down to their bucket. The
    buckets hold whole numbers, so taking an entry out leaves no rounding error behind.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[int, int, float, int]] = {}
        self.rescale(0, 1, 1)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def rescale(self, origin_ns: int, bucket_ns: int, buckets: int) -> None:
        self._origin_ns = origin_ns
        self._bucket_ns = bucket_ns
        self._last = buckets
        # One more bucket holds whatever is due beyond the end.
        self._work = np.zeros(buckets + 1)
        self._slope = np.zeros(buckets + 2)
        # A memoryview changes one number several times as fast as numpy does.
        self._work_cells = self._work.data.cast("B").cast("d")
        self._slope_cells = self._slope.data.cast("B").cast("d")
        entries, self._entries = self._entries, {}
        for key, (due_ns, work_ns, rate, _) in entries.items():
            self.put(key, due_ns, work_ns, rate)

    def put(self, key: Hashable, due_ns: int, work_ns: int, rate: float = 0.0) -> None:
        if key in self._entries:
            self.discard(key)
        bucket = (due_ns - self._origin_ns) // self._bucket_ns
        if not 0 <= bucket <= self._last:
            bucket = 0 if bucket < 0 else self._last
        self._entries[key] = (due_ns, work_ns, rate, bucket)
        self._work_cells[bucket] += work_ns
        if rate:
            self._slope_cells[bucket + 1] += int(rate * self._bucket_ns)

    def discard(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            _, work_ns, rate, bucket = entry
            self._work_cells[bucket] -= work_ns
            if rate:
                self._slope_cells[bucket + 1] -= int(rate * self._bucket_ns)

    def due_by(self, first: int, count: int) -> NDArray[np.float64]:
        """The work due by each of `count` buckets, overdue work included."""
        end = first + count
        steps: NDArray[np.float64] = self._slope[:end].cumsum()
        steps += self._work[:end]
        return steps.cumsum()[first:]
