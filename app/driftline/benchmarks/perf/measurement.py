"""The figures of one concurrency, from the client's times and the server's statistics."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from driftline.benchmarks.perf.client import Reply

PERCENTILES = (50, 90, 95, 99)
_DURATIONS = ("success", "queue", "compute_input", "compute_infer", "compute_output")


@dataclass(frozen=True, slots=True)
class Window:
    served: Sequence[Reply]
    refused: Sequence[Reply]
    duration_ns: int
    counters: Counter[str] | None
    """How far the server's statistics rose."""

    def __add__(self, other: "Window") -> "Window":
        counters = None
        if self.counters is not None and other.counters is not None:
            counters = self.counters + other.counters
        served = [*self.served, *other.served]
        refused = [*self.refused, *other.refused]
        return Window(served, refused, self.duration_ns + other.duration_ns, counters)

    @property
    def requests_per_s(self) -> float:
        return len(self.served) * 1e9 / self.duration_ns

    def latency_us(self, percentile: int | None) -> float:
        return latency_us(self.served, percentile)


@dataclass(frozen=True, slots=True)
class ServerSplit:
    """Counts, and the mean microseconds of a request."""

    inferences: int
    executions: int
    requests: int
    latency_us: float
    queue_us: float
    input_us: float
    infer_us: float
    output_us: float

    @property
    def compute_us(self) -> float:
        return self.input_us + self.infer_us + self.output_us


@dataclass(frozen=True, slots=True)
class Measurement:
    concurrency: int
    stable: bool
    requests: int
    refused: int
    inferences_per_s: float
    latency_us: float
    """The one that stability was judged by."""
    mean_us: float
    percentiles_us: Mapping[int, float]
    send_us: float
    receive_us: float
    server: ServerSplit | None

    @property
    def wait_us(self) -> float:
        return self.mean_us - self.send_us - self.receive_us

    @property
    def network_us(self) -> float:
        """The part of the wait that was neither queue nor compute."""
        inside_us = self.server.queue_us + self.server.compute_us if self.server else 0
        return max(self.wait_us - inside_us, 0)

    @classmethod
    def of(
        cls, window: Window, concurrency: int, stable: bool, batch_size: int, percentile: int | None
    ) -> "Measurement":
        served = window.served
        shown = sorted({*PERCENTILES, percentile or PERCENTILES[0]})
        return cls(
            concurrency,
            stable,
            len(served),
            len(window.refused),
            window.requests_per_s * batch_size,
            window.latency_us(percentile),
            window.latency_us(None),
            {each: window.latency_us(each) for each in shown},
            fmean(reply.sent_ns - reply.start_ns for reply in served) / 1e3,
            fmean(reply.end_ns - reply.answered_ns for reply in served) / 1e3,
            _split(window.counters) if window.counters else None,
        )


def latency_us(replies: Sequence[Reply], percentile: int | None) -> float:
    """With None, the mean."""
    latencies = sorted(reply.end_ns - reply.start_ns for reply in replies)
    if percentile is None:
        return fmean(latencies) / 1e3
    return latencies[math.ceil(len(latencies) * percentile / 100) - 1] / 1e3


def read_counters(statistics: Sequence[Mapping[str, Any]] | None) -> Counter[str] | None:
    """Summed over versions. gRPC leaves out zeros, and spells large numbers as text."""
    if statistics is None:
        return None
    counters: Counter[str] = Counter()
    for version in statistics:
        for name in ("inference_count", "execution_count"):
            counters[name] += int(version.get(name, 0))
        for name in _DURATIONS:
            duration = version.get("inference_stats", {}).get(name, {})
            counters[f"{name}_count"] += int(duration.get("count", 0))
            counters[f"{name}_ns"] += int(duration.get("ns", 0))
    return counters


def _split(counters: Counter[str]) -> ServerSplit:
    counts = (counters[f"{name}_count"] for name in ("inference", "execution", "success"))
    means = (counters[f"{n}_ns"] / max(counters[f"{n}_count"], 1) / 1e3 for n in _DURATIONS)
    inferences, executions, requests = counts
    return ServerSplit(inferences, executions, requests, *means)
