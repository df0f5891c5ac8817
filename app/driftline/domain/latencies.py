"""How long each camera's frames have taken, counted where they are analysed."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field

from driftline.domain.results import FrameResult

BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 2.0, 5.0)
"""From a still frame's latency to ten times the usual deadline."""


@dataclass(slots=True)
class Latencies:
    counts: dict[str, list[int]] = field(default_factory=dict)
    """For each camera, its frames between each bound and the one before, and then the rest."""
    sums_s: dict[str, float] = field(default_factory=dict)

    def observe(self, result: FrameResult) -> None:
        if result.latency_ms is not None:
            latency_s = result.latency_ms / 1000
            self._counts_of(result.camera)[bisect_left(BOUNDS_S, latency_s)] += 1
            self.sums_s[result.camera] += latency_s

    def forget(self, camera: str) -> None:
        self.counts.pop(camera, None)
        self.sums_s.pop(camera, None)

    @classmethod
    def total(cls, *parts: Latencies) -> Latencies:
        total = cls()
        for part in parts:
            for camera, counts in part.counts.items():
                so_far = total._counts_of(camera)
                so_far[:] = map(sum, zip(so_far, counts, strict=True))
                total.sums_s[camera] += part.sums_s[camera]
        return total

    def _counts_of(self, camera: str) -> list[int]:
        if camera not in self.counts:
            self.counts[camera] = [0] * (len(BOUNDS_S) + 1)
            self.sums_s[camera] = 0.0
        return self.counts[camera]
