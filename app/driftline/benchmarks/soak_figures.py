"""The soak's figures, from its readings."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import linear_regression, median
from typing import Any

from driftline.benchmarks.soak_plan import Disruption, Disturbance

WARM_UP = 1 / 3
"""The part of the run that memory, threads and descriptors have to settle."""
LEVEL = 0.02
"""The growth of memory that is put down to what the cameras happen to be doing."""
_WINDOW = 1 / 5
"""The first and the last of this part of the rest are compared, by their medians."""
_LIVE = ("live", "degraded")
_MISSES = ("late", "dropped")


@dataclass(frozen=True, slots=True)
class SoakPoint:
    at_s: float
    states: Mapping[str, str]
    frames: Mapping[str, Mapping[str, int]]
    """Each camera's count of each status so far."""
    server_bytes: int
    children_bytes: int
    threads: int
    descriptors: int
    disk_bytes: int
    pids: frozenset[int] = frozenset()

    @property
    def memory_mb(self) -> float:
        return (self.server_bytes + self.children_bytes) / 1e6


def service(readings: Sequence[SoakPoint], cameras: Sequence[str]) -> list[dict[str, Any]]:
    """Each camera from when it first went live, whatever its state was later."""
    rows = []
    for camera in cameras:
        first = next((r for r in readings if r.states[camera] in _LIVE), None)
        counts = _counts(first, readings[-1], [camera]) if first else Counter()
        seconds = readings[-1].at_s - first.at_s if first else 0
        rows.append(
            {
                "camera": camera,
                "live_after_s": first and round(first.at_s),
                "on_time": _share(counts),
                "late": counts["late"],
                "dropped": counts["dropped"],
                # Frames that never arrived have no status, and only show as a lower rate.
                "on_time_fps": round(counts["on_time"] / seconds, 2) if seconds else None,
            }
        )
    return rows


def growth(
    readings: Sequence[SoakPoint], value: Callable[[SoakPoint], float], warm_up: float = WARM_UP
) -> dict[str, float]:
    warm = [value(r) for r in readings if r.at_s >= warm_up * readings[-1].at_s]
    count = max(round(_WINDOW * len(warm)), 1)
    first, last = median(warm[:count]), median(warm[-count:])
    figures = {"after_warm_up": first, "at_end": last, "peak": max(warm)}
    return {key: round(x, 1) for key, x in figures.items()} | {"growth": round(last / first - 1, 4)}


def second_half_memory(readings: Sequence[SoakPoint]) -> dict[str, Any]:
    """A process that ends takes its leak with it, so the total would prove nothing."""
    half = [r for r in readings if r.at_s >= readings[-1].at_s / 2]
    figures = growth(half, lambda r: r.memory_mb, warm_up=0)
    trend = linear_regression([r.at_s / 60 for r in half], [r.memory_mb for r in half])
    ended = {pid for r in half for pid in r.pids} - half[-1].pids
    return figures | {
        "trend_a_minute": round(trend.slope, 2),
        "processes_ended": len(ended),
        "is_level": figures["growth"] <= LEVEL and not ended,
    }


def recoveries(readings: Sequence[SoakPoint], plan: Sequence[Disturbance]) -> list[dict[str, Any]]:
    """For each kind, the longest that it took to be seen, and to get frames again."""
    rows = []
    for kind in Disruption:
        hits = [(d, camera) for d in plan if d.kind is kind for camera in d.cameras]
        seen = [_seen_after(readings, *hit) for hit in hits]
        back = [_back_after(readings, *hit) for hit in hits]
        rows.append(
            {
                "trouble": kind.value,
                "streams_hit": len(hits),
                "never_offline": seen.count(None),
                "offline_within_s": max((s for s in seen if s is not None), default=None),
                "never_back": back.count(None),
                "back_within_s": max((s for s in back if s is not None), default=None),
            }
        )
    return rows


def by_minute(readings: Sequence[SoakPoint], undisturbed: Sequence[str]) -> list[dict[str, Any]]:
    ends = [list(group)[-1] for _, group in groupby(readings, lambda r: r.at_s // 60)]
    return [
        {
            "minute": minute,
            "live": sum(state in _LIVE for state in now.states.values()),
            "on_time": _share(
                _counts(before, now, [c for c in undisturbed if before.states[c] in _LIVE])
            ),
            "server_mb": round(now.server_bytes / 1e6),
            "children_mb": round(now.children_bytes / 1e6),
            "threads": now.threads,
            "fds": now.descriptors,
            "disk_mb": round(now.disk_bytes / 1e6),
        }
        for minute, (before, now) in enumerate(pairwise([readings[0], *ends]), start=1)
    ]


def _counts(before: SoakPoint, now: SoakPoint, cameras: Sequence[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for camera in cameras:
        counts += Counter(now.frames[camera]) - Counter(before.frames[camera])
    return counts


def _share(counts: Counter[str]) -> float | None:
    due = sum(counts[status] for status in ("on_time", "warming", *_MISSES))
    return round(counts["on_time"] / due, 4) if due else None


def _seen_after(readings: Sequence[SoakPoint], hit: Disturbance, camera: str) -> float | None:
    during = (r for r in readings if hit.start_s <= r.at_s <= hit.end_s)
    return next(
        (round(r.at_s - hit.start_s, 1) for r in during if r.states[camera] == "offline"), None
    )


def _back_after(readings: Sequence[SoakPoint], hit: Disturbance, camera: str) -> float | None:
    for before, now in pairwise(r for r in readings if r.at_s >= hit.end_s):
        if _counts(before, now, [camera]):
            return round(now.at_s - hit.end_s, 1)
    return None
