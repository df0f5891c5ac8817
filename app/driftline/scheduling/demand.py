"""Work by deadline, in time buckets, so that no question costs more with more cameras."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray


class Demand:
    """The processor demand function of EDF analysis: how much work is due by each time.

    An entry is some work due at one time and, for a periodic source, a steady rate from then
    on, which bounds its later frames from above. Times are rounded down to their bucket.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[int, int, float]] = {}
        self.rescale(0, 1, 1)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def rescale(self, origin_ns: int, bucket_ns: int, buckets: int) -> None:
        self._origin_ns, self._bucket_ns, self._last = origin_ns, bucket_ns, buckets
        # One more bucket holds whatever is due beyond the end.
        self._work = np.zeros(buckets + 1, np.int64)
        self._slope = np.zeros(buckets + 2, np.int64)
        for entry in self._entries.values():
            self._apply(entry, 1)

    def put(self, key: Hashable, due_ns: int, work_ns: int, rate: float = 0.0) -> None:
        self.discard(key)
        entry = self._entries[key] = (due_ns, work_ns, rate)
        self._apply(entry, 1)

    def discard(self, key: Hashable) -> None:
        entry = self._entries.pop(key, None)
        if entry is not None:
            self._apply(entry, -1)

    def due_by(self, first: int, count: int) -> NDArray[np.int64]:
        """The work due by each of `count` buckets, overdue work included."""
        end = first + count
        steps: NDArray[np.int64] = self._slope[:end].cumsum()
        steps += self._work[:end]
        return steps.cumsum()[first:]

    def _apply(self, entry: tuple[int, int, float], sign: int) -> None:
        due_ns, work_ns, rate = entry
        bucket = min(max((due_ns - self._origin_ns) // self._bucket_ns, 0), self._last)
        self._work[bucket] += sign * work_ns
        if rate:
            self._slope[bucket + 1] += sign * int(rate * self._bucket_ns)
