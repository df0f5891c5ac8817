"""The most cameras that one contender holds, whatever admission says, and what happens past it."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any

from driftline.benchmarks.capacity.learned import LearnedFolder
from driftline.benchmarks.capacity.rivals import decoding_s
from driftline.benchmarks.capacity.scenes import Footage
from driftline.benchmarks.capacity.served_site import Contender, ServedSite, served_site
from driftline.benchmarks.capacity.step import measure
from driftline.benchmarks.rtsp_publisher import RtspPublisher
from driftline.benchmarks.rtsp_rig import RtspRig

log = logging.getLogger(__name__)

HELD = 0.99
"""The share of frames that must be on time."""
FEW = 2
"""Cameras, for the memory that a server takes before it has many."""

_FIRST_STRIDE = 0.1
"""The part of the guess by which the search first leaves it. Each stride after that doubles."""
_OVERLOAD = 1.5
_ADD_EVERY_S = 2
"""Quicker than a person adds cameras, so that admission cannot count on having measured each."""


def most_held(holds: Callable[[int], bool], guess: int) -> int:
    """A count that holds where one more does not, by strides from the guess and then by halves."""
    held = 0
    failed = None
    count = guess
    stride = max(round(_FIRST_STRIDE * guess), 1)
    while failed != held + 1:
        if holds(count):
            held = count
        else:
            failed = count
        if failed is None:
            count = held + stride
        elif held == 0:
            count = max(failed - stride, 1)
        else:
            count = (held + failed) // 2
        stride *= 2
    return held


class Ramp:
    """Each step is a new server on a new data folder, so that none inherits from another."""

    def __init__(
        self,
        contender: Contender,
        learned: LearnedFolder,
        scenes: Iterator[Footage],
        seconds: float,
    ) -> None:
        self._contender = contender
        self.most = 0
        self._learned = learned
        self._unused = scenes
        self._chosen: list[Footage] = []
        self._seconds = seconds
        self._steps: dict[int, dict[str, Any]] = {}

    def step(self, count: int) -> dict[str, Any]:
        if count not in self._steps:
            with self._site(count) as site:
                site.settle()
                self._steps[count] = measure(site, self._seconds)
            on_time = self._steps[count]["on_time"]
            log.info("%s, %d cameras: %.2f%% on time", self._contender, count, 100 * on_time)
        return self._steps[count]

    def search(self, guess: int) -> None:
        self.most = most_held(lambda count: self.step(count)["on_time"] >= HELD, guess)

    def figures(self) -> dict[str, Any]:
        steps = {str(count): self._steps[count] for count in sorted(self._steps)}
        return {"cameras": self.most, "steps": steps}

    def memory_a_camera_mb(self) -> float | None:
        if self.most <= FEW:
            return None
        grown_mb: int = self.step(self.most)["memory_mb"] - self.step(FEW)["memory_mb"]
        return round(grown_mb / (self.most - FEW), 1)

    def decoding_cores_a_camera(self) -> float:
        """What a program that only decodes takes, of the streams that were held."""
        scenes = self._scenes(max(self.most, 1))
        with RtspRig() as rig, RtspPublisher(rig) as publisher:
            urls = [publisher.publish(scene.name, scene.clip) for scene in scenes]
            cpu_s, _ = decoding_s(
                urls, self._seconds, lambda: time.process_time() - publisher.cpu_s
            )
        return round(cpu_s / self._seconds / len(scenes), 4)

    def overload(self) -> dict[str, Any]:
        count = math.ceil(_OVERLOAD * self.most)
        at_limit = self.step(self.most)["on_time_fps"]
        past_it = self.step(count)["on_time_fps"]
        return {
            "cameras": count,
            "on_time_fps": past_it,
            "on_time_fps_at_the_limit": at_limit,
            "over_the_limit": round(past_it / at_limit, 3),
        }

    def admission(self) -> dict[str, Any]:
        """From half of what is held, cameras are added through the API until one is refused."""
        onset = self.most + 1
        first = max(self.most // 2, 1)
        to_come = self._scenes(math.ceil(_OVERLOAD * onset))[first:]
        with self._site(first, to_come) as site:
            site.settle()
            count = first
            for scene in to_come:
                if not site.add(scene):
                    break
                count += 1
                time.sleep(_ADD_EVERY_S)
            site.settle()
            on_time = measure(site, self._seconds)["on_time"]
        # If it took none, it might not have taken those that the server began with.
        is_known = count > first
        return {
            "admitted": count if is_known else None,
            "misses_start_at": onset,
            "limit_over_onset": round(count / onset, 2) if is_known else None,
            "on_time": on_time,
        }

    def _site(
        self, count: int, to_come: Sequence[Footage] = ()
    ) -> AbstractContextManager[ServedSite]:
        return served_site(self._contender, self._learned, self._scenes(count), to_come)

    def _scenes(self, count: int) -> list[Footage]:
        self._chosen += islice(self._unused, max(count - len(self._chosen), 0))
        return self._chosen[:count]
