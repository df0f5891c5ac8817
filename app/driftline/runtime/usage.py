"""Where each partition's time has gone in the last few seconds."""

import time
from collections import deque
from dataclasses import dataclass

from driftline.domain.status import PartitionStatus
from driftline.runtime.dispatcher import Dispatcher
from driftline.runtime.library import Library
from driftline.scheduling.workers import Usage

_READINGS = 4


@dataclass(frozen=True, slots=True)
class _Reading:
    at_ns: int
    usage: dict[str, Usage]
    teacher_s: float


class UsageGauge:
    def __init__(self, dispatcher: Dispatcher, library: Library) -> None:
        self._dispatcher, self._library = dispatcher, library
        self._readings: deque[_Reading] = deque([self._read()], maxlen=_READINGS)

    def tick(self) -> None:
        """Call it about once a second."""
        self._readings.append(self._read())

    def partitions(self) -> list[PartitionStatus]:
        """The teacher runs on whichever core is idle, so its time is spread by their idleness."""
        old, new = self._readings[0], self._readings[-1]
        span_ns = max(new.at_ns - old.at_ns, 1)
        busy = {
            name: (
                (usage.inference_ns - old.usage[name].inference_ns) / span_ns,
                (usage.training_ns - old.usage[name].training_ns) / span_ns,
            )
            for name, usage in new.usage.items()
        }
        free = {name: max(1 - sum(shares), 0.0) for name, shares in busy.items()}
        teacher = (new.teacher_s - old.teacher_s) * 1e9 / span_ns
        taken = min(teacher / max(sum(free.values()), 1e-9), 1.0)
        return [
            PartitionStatus(
                name,
                "CPU core's time",
                1 / len(busy),
                inference,
                labelling=free[name] * taken,
                training=training,
                idle=free[name] * (1 - taken),
            )
            for name, (inference, training) in busy.items()
        ]

    def _read(self) -> _Reading:
        now_ns = time.monotonic_ns()
        teacher_s = sum(teacher.cpu_s for teacher in self._library.teachers.values())
        return _Reading(now_ns, self._dispatcher.scheduler.usage(now_ns), teacher_s)
