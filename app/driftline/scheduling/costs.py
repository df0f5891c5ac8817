"""What a batch costs: the profiled curve, and its correction from live timings."""

from collections import deque
from dataclasses import dataclass, replace

_GAIN = 0.15
_LARGEST_JUMP = 2.0
_LARGEST_TAIL = 3.0
_TAIL_SAMPLES = 64
_STALLS_IGNORED = 2
_STALE_NS = 2_000_000_000
_FORGOTTEN_NS = 20_000_000_000


@dataclass(frozen=True, slots=True)
class CostCurve:
    """Worst-case (p99) latency: `(fixed + item × items^exponent) × Amdahl's law in the share`."""

    fixed_ns: float = 0.0
    item_ns: float = 0.0
    exponent: float = 1.0
    serial: float = 0.0
    """The part of the time that a larger share does not shorten."""
    tail: float = 1.0
    """The worst case over the typical one."""

    def worst_ns(self, items: float = 1, share: float = 1.0) -> float:
        whole: float = self.fixed_ns + self.item_ns * items**self.exponent
        return whole * (self.serial + (1 - self.serial) / share)

    def typical_ns(self, items: float = 1, share: float = 1.0) -> float:
        return self.worst_ns(items, share) / self.tail

    def scaled(self, factor: float) -> "CostCurve":
        return replace(self, fixed_ns=self.fixed_ns * factor, item_ns=self.item_ns * factor)

    def at_share(self, share: float) -> "CostCurve":
        """For a partition of this share, which then counts as 1."""
        return self if share == 1 else self.scaled(self.serial + (1 - self.serial) / share)


class LiveCost:
    """A curve, scaled by what runs really take.

    The level follows a lasting change within about ten runs. A stall moves it by 15% at most,
    and the worst case ignores the two longest of the recent runs.
    """

    __slots__ = ("_level", "_observed_ns", "_spreads", "_tail", "curve")

    def __init__(self, curve: CostCurve) -> None:
        self.curve = curve
        self._observed_ns: int | None = None
        self._level = 1 / curve.tail
        self._tail = curve.tail
        self._spreads = deque([curve.tail] * (_STALLS_IGNORED + 1), maxlen=_TAIL_SAMPLES)

    def typical_ns(self, items: float = 1, share: float = 1.0) -> int:
        return int(self.curve.worst_ns(items, share) * self._level)

    def worst_ns(self, items: float = 1, share: float = 1.0) -> int:
        return int(self.curve.worst_ns(items, share) * self._level * self._tail)

    def observe(self, elapsed_ns: int, items: float, share: float, now_ns: int) -> None:
        self._observed_ns = now_ns
        expected_ns = self.curve.worst_ns(items, share) * self._level
        if expected_ns <= 0:
            return
        ratio = max(elapsed_ns, 1) / expected_ns
        self._level *= 1 + _GAIN * (min(ratio, _LARGEST_JUMP) - 1)
        self._spreads.append(min(ratio, max(_LARGEST_TAIL, self.curve.tail)))
        self._tail = max(1.0, sorted(self._spreads)[-1 - _STALLS_IGNORED])

    def slowdown(self, profile: CostCurve) -> float | None:
        """Its typical run over that of a curve of the same shape. None until it has run."""
        if self._observed_ns is None or not profile.typical_ns():
            return None
        return self.curve.worst_ns() * self._level / profile.typical_ns()

    def is_stale(self, now_ns: int) -> bool:
        return self._observed_ns is None or now_ns - self._observed_ns > _STALE_NS

    def recover(self, now_ns: int, *, is_last_resort: bool) -> None:
        """A slow spell that has priced some work out must not do so for ever."""
        self.relax(now_ns)
        after_ns = _STALE_NS if is_last_resort else _FORGOTTEN_NS
        if self._observed_ns is not None and now_ns - self._observed_ns > after_ns:
            self._level = min(self._level, 1 / self.curve.tail)

    def relax(self, now_ns: int) -> None:
        """Forget old stalls: work that they keep from running can never disprove them."""
        if self._tail > self.curve.tail and self.is_stale(now_ns):
            self._tail = self.curve.tail
            self._spreads.clear()
            self._spreads.extend([self._tail] * (_STALLS_IGNORED + 1))
