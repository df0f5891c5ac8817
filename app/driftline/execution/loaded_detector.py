"""A general detector that the engine's own workers call, and what it costs them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from driftline.adaptation.framing import serving_sides
from driftline.concurrency.cpu_clocks import thread_cpu_s
from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.inference.cuda.capture_policy import warm_ups_on
from driftline.inference.detectors.interface import Detector
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import cost_curve, cost_ms, time_batches
from driftline.scheduling.costs import CostCurve

MOST_CALLERS = 4
"""Of a teacher that only stands in for students. Each needs buffers of its own."""


@dataclass(frozen=True, slots=True, eq=False)
class LoadedDetector:
    detector: Detector
    size: int
    _smallest_s: float
    _largest_s: float
    devices: tuple[str, ...] = ()
    """The GPUs that hold it."""

    def detect(self, images: Sequence[Image], side: int | None) -> list[Proposals]:
        return self.detector.detect(images, side)

    def cost_s(self, side: int) -> float:
        """Of one 4:3 picture. It goes with the area, between the two sides that were timed."""
        least = serving_sides(self.size)[0]
        part = (side**2 - least**2) / max(self.size**2 - least**2, 1)
        return self._smallest_s + part * max(self._largest_s - self._smallest_s, 0)

    def time_batches(self) -> CostCurve:
        """At its full size. It takes a second or more."""
        images = _pattern(self.size)
        sizes = (1, 2, 4, 8) if self.devices else (1, 2)
        warm_ups = warm_ups_on(self.detector.target)
        timings = time_batches(
            lambda n: self.detect(images * n, None), sizes, budget_s=1, warm_ups=warm_ups
        )
        return cost_curve(timings)


def profiled(detector: Detector, size: int, devices: tuple[str, ...]) -> LoadedDetector:
    clock = time.perf_counter if devices else thread_cpu_s
    least, *_, most = serving_sides(size)
    costs_s = []
    for side in (least, most):
        run = partial(detector.detect, _pattern(size), side)
        run()
        costs_s.append(cost_ms(run, clock) / 1000)
    return LoadedDetector(detector, size, costs_s[0], costs_s[1], devices)


def _pattern(size: int) -> list[Image]:
    return list(dead_leaves(1, size * 3 // 4, size))
