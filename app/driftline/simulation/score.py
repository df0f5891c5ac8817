"""What a simulated run achieved."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from driftline.scheduling.workers import Usage


@dataclass(slots=True)
class SimScore:
    cameras: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Frames by camera and by how they ended: on time, late, dropped or refused."""
    goodput: float = 0.0
    """On-time frames, each weighted by the accuracy with which it was served."""
    latencies_ns: list[int] = field(default_factory=list)
    served: Counter[str] = field(default_factory=Counter)
    """Items, by model and variant."""
    batches: int = 0
    requests: int = 0
    steps: int = 0
    usage: Mapping[str, Usage] = field(default_factory=dict)

    def count(self, *statuses: str) -> int:
        return sum(frames[status] for frames in self.cameras.values() for status in statuses)

    @property
    def frames(self) -> int:
        return sum(frames.total() for frames in self.cameras.values())

    @property
    def misses(self) -> int:
        return self.count("late", "dropped")

    def summary(self) -> dict[str, Any]:
        latencies_ms = np.array(self.latencies_ns) / 1e6
        return {
            "frames": self.frames,
            **{status: self.count(status) for status in ("on_time", "late", "dropped", "refused")},
            "misses": self.misses,
            "goodput": round(self.goodput, 2),
            "latency_ms": {
                f"p{rank}": round(float(np.percentile(latencies_ms, rank)), 2)
                for rank in (50, 99)
                if self.latencies_ns
            },
            "requests_per_batch": round(self.requests / max(self.batches, 1), 2),
            "training_steps": self.steps,
            "items_by_variant": dict(sorted(self.served.items())),
            "partitions": {name: _parts(usage) for name, usage in self.usage.items()},
            "cameras": {name: dict(frames) for name, frames in sorted(self.cameras.items())},
        }


def _parts(usage: Usage) -> dict[str, float]:
    times = {"inference": usage.inference_ns, "training": usage.training_ns, "idle": usage.idle_ns}
    return {name: round(ns / max(sum(times.values()), 1), 3) for name, ns in times.items()}
