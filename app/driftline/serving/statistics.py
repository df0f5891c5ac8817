"""Triton's statistics of one version of a model, since it was loaded."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from driftline.execution.request_work import Call, RequestWork

_COMPUTE = ("compute_input", "compute_infer", "compute_output")
_PHASES = ("success", "fail", "queue", *_COMPUTE, "cache_hit", "cache_miss")


class _Durations(dict[str, dict[str, int]]):
    def __init__(self, phases: Sequence[str] = _COMPUTE) -> None:
        super().__init__({phase: {"count": 0, "ns": 0} for phase in phases})

    def add(self, phase: str, ns: int) -> None:
        self[phase]["count"] += 1
        self[phase]["ns"] += ns

    def add_compute(self, parts: Sequence[RequestWork]) -> None:
        self.add("compute_input", sum(p.input_end_ns - p.start_ns for p in parts))
        self.add("compute_infer", sum(p.output_start_ns - p.input_end_ns for p in parts))
        self.add("compute_output", sum(p.end_ns - p.output_start_ns for p in parts))

    def copy(self) -> dict[str, dict[str, int]]:
        return {phase: dict(totals) for phase, totals in self.items()}


class Statistics:
    """Each request counts the whole time of the batch that it was in."""

    def __init__(self) -> None:
        self._requests = _Durations(_PHASES)
        self._batches: defaultdict[int, _Durations] = defaultdict(_Durations)
        self._items = 0
        self._last_ms = 0

    def count(self, call: Call) -> None:
        self._last_ms = time.time_ns() // 1_000_000
        elapsed_ns = time.monotonic_ns() - call.receive_end_ns
        self._requests.add("fail" if call.failed else "success", elapsed_ns)
        if call.failed:
            return
        first = call.parts[0]
        self._items += first.items
        self._requests.add("queue", sum(part.start_ns - part.queued_ns for part in call.parts))
        self._requests.add_compute(call.parts)
        if first.leads_items:
            self._batches[first.leads_items].add_compute(call.parts)

    def to_json(self) -> dict[str, Any]:
        batches = sorted(self._batches.items())
        return {
            "last_inference": self._last_ms,
            "inference_count": self._items,
            "execution_count": sum(each["compute_infer"]["count"] for _, each in batches),
            "inference_stats": self._requests.copy(),
            "batch_stats": [{"batch_size": size, **each.copy()} for size, each in batches],
        }
