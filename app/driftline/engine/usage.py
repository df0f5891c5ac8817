"""Where the machine's time has gone in the last few seconds."""

import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from driftline.concurrency.cpu_clocks import process_cpu_s
from driftline.domain.status import DeviceStatus, PartitionStatus
from driftline.engine.other_load import LoadReading, OtherLoad
from driftline.engine.running_camera import RunningCamera
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.lock_waits import Waited
from driftline.learning.teacher.pool import TeacherPool
from driftline.scheduling.workers import Usage

_READINGS = 16
_SHOWN_S = 3
_ENOUGH_FRAMES = 25
_ASSUMED_SERIAL = 0.25
_ASSUMED_NS = 20_000_000
"""Until threads have run at once, it is as if they had for this long, with that result."""
_REMEMBERED_NS = 1_000_000_000
"""Of the other threads' time in timed batches. On a full machine that is the last ten seconds."""
_CROWDED = 0.25
"""With more of the cores, other programs stop a thread that holds the lock, and all wait for it."""
_MOST_HEAD_SHARE = 0.1
"""Beyond this part of the cores the head is starting, or serving clients, who give way."""
_MOST_OTHERS_SHARE = 0.1
"""Enough for a program that is always there, such as a restreamer. More is taken to pass."""
_UNUSED = Usage(0, 0, 0)


class _Busy(NamedTuple):
    inference: float
    labelling: float
    training: float


@dataclass(frozen=True, slots=True)
class _Reading:
    at_ns: int
    usage: dict[str, Usage]
    teacher_s: float
    unaccounted_s: float
    frames_s: float
    frames: int
    loop_s: float
    load: LoadReading
    waited: Waited


@dataclass(eq=False)
class UsageGauge:
    _dispatcher: Dispatcher
    _teachers: TeacherPool
    _cameras: Collection[RunningCamera]
    _other_load: OtherLoad

    def __post_init__(self) -> None:
        self._readings: deque[_Reading] = deque([self._read()], maxlen=_READINGS)
        self.serial = _ASSUMED_SERIAL
        """The part of another thread's running time for which a worker waits for Python's lock.

        It hardly changes with the load, so a few cameras show what many will lose to that lock.
        """
        self._evidence_ns = _ASSUMED_NS

    def tick(self) -> None:
        """Call it about once a second."""
        self._readings.append(self._read())
        if self.other_programs_share() < _CROWDED:
            self._note_waits(self._readings[-2].waited, self._readings[-1].waited)

    def other_cores(self, frame_ns: int) -> float:
        """What goes on viewers, the API and the like, beyond `frame_ns` for each frame.

        The median leaves out a burst, such as a model being loaded.
        """
        if len(self._readings) < _READINGS:
            return 0.0
        return median(
            ((new.unaccounted_s - old.unaccounted_s) * 1e9 - (new.frames - old.frames) * frame_ns)
            / (new.at_ns - old.at_ns)
            for old, new in pairwise(self._readings)
        )

    def loop_ns(self) -> float | None:
        """The event loop's time for each analysed frame, in a quiet second of the last few."""
        costs = sorted(
            (new.loop_s - old.loop_s) * 1e9 / (new.frames - old.frames)
            for old, new in pairwise(self._readings)
            if new.frames - old.frames >= _ENOUGH_FRAMES
        )
        return costs[len(costs) // 4] if costs else None

    def other_programs_share(self) -> float:
        """Other programs' part of the engine's cores, between the last two ticks."""
        return self._other_share(self._readings[-2], self._readings[-1])

    def frames_share(self) -> float:
        """The part of its cores that all but learning and clients has used in the last seconds."""
        old, new = self._readings[-min(_SHOWN_S + 1, len(self._readings))], self._readings[-1]
        used_s = new.unaccounted_s + new.frames_s - old.unaccounted_s - old.frames_s
        return used_s * 1e9 / max(new.at_ns - old.at_ns, 1) / len(self._dispatcher.partitions)

    def outside_cores(self, asked_fps: float) -> float:
        """What other processes take of its cores, if it is to analyse so many frames a second.

        With several engines one is the head, whose work grows with the frames, as it stores events.
        """
        spans = list(pairwise(self._readings))
        heads = [_head_cores(old, new, asked_fps) for old, new in spans]
        is_settled = len(self._readings) == _READINGS
        others = median(self._other_share(*span) for span in spans) if is_settled else 0.0
        cores = len(self._dispatcher.partitions)
        head = min(median(heads or [0.0]), _MOST_HEAD_SHARE * cores)
        return head + min(others, _MOST_OTHERS_SHARE) * cores

    def partitions(self) -> list[PartitionStatus]:
        old, new = self._readings[-min(_SHOWN_S + 1, len(self._readings))], self._readings[-1]
        return [*self._cores(old, new), *self._on_gpus(old, new)]

    def _note_waits(self, old: Waited, new: Waited) -> None:
        blocked_ns = self.serial * self._evidence_ns + new.blocked_ns - old.blocked_ns
        others_ns = self._evidence_ns + new.others_ns - old.others_ns
        self.serial = min(blocked_ns / others_ns, 1.0)
        self._evidence_ns = min(others_ns, _REMEMBERED_NS)

    def _cores(self, old: _Reading, new: _Reading) -> list[PartitionStatus]:
        """The teacher and other programs run on any core, so they are spread by idleness."""
        busy = {core.id: _busy(old, new, core.id) for core in self._dispatcher.partitions}
        free = {name: max(1 - sum(shares), 0.0) for name, shares in busy.items()}
        teacher = (new.teacher_s - old.teacher_s) * 1e9 / max(new.at_ns - old.at_ns, 1)
        taken = min(teacher / max(sum(free.values()), 1e-9), 1.0)
        idle = sum(free.values()) * (1 - taken)
        crowded = min(self._other_share(old, new) * len(busy) / max(idle, 1e-9), 1.0)
        return [
            PartitionStatus(
                name,
                "CPU core's time",
                1 / len(busy),
                inference,
                labelling=labelling + free[name] * taken,
                training=training,
                idle=free[name] * (1 - taken),
                other_programs=free[name] * (1 - taken) * crowded,
            )
            for name, (inference, labelling, training) in busy.items()
        ]

    def _on_gpus(self, old: _Reading, new: _Reading) -> list[PartitionStatus]:
        gpus = self._dispatcher.gpus
        statuses = []
        for name, part in gpus.current.items():
            busy = _busy(old, new, name)
            device = None
            if read := gpus.readings.get(part.gpu):
                figures = read.utilisation, read.memory_used_bytes, part.gpu.memory_bytes
                device = DeviceStatus(f"{part.gpu.device}, {part.gpu.name}", *figures)
            idle = max(1 - sum(busy), 0.0)
            statuses.append(
                PartitionStatus(name, part.kind, part.share, *busy, idle, device=device)
            )
        return statuses

    def _other_share(self, old: _Reading, new: _Reading) -> float:
        return self._other_load.share(old.load, new.load, max(new.at_ns - old.at_ns, 1) / 1e9)

    def _read(self) -> _Reading:
        now_ns = time.monotonic_ns()
        frames_s = sum(camera.meter.spent_ns.total() for camera in self._cameras) / 1e9
        learning_s = sum(camera.learning.slack.account.cpu_s for camera in self._cameras)
        accounted_s = self._dispatcher.requests_account.cpu_s + frames_s + learning_s
        return _Reading(
            now_ns,
            self._dispatcher.usage(now_ns),
            sum(teacher.cpu_s for teacher in self._teachers.values()),
            process_cpu_s() - accounted_s,
            frames_s,
            sum(camera.meter.analysed for camera in self._cameras),
            time.thread_time(),
            self._other_load.read(),
            self._dispatcher.lock_waits.total,
        )


def _head_cores(old: _Reading, new: _Reading, asked_fps: float) -> float:
    """Too few frames say nothing of what each costs, so then it is taken as it is."""
    used_s = new.load.head_s - old.load.head_s
    if (frames := new.frames - old.frames) >= _ENOUGH_FRAMES:
        return used_s * asked_fps / frames
    return used_s * 1e9 / max(new.at_ns - old.at_ns, 1)


def _busy(old: _Reading, new: _Reading, partition: str) -> _Busy:
    """A GPU's partition may have come since either reading, or gone and come again."""
    after = new.usage.get(partition, _UNUSED)
    before = old.usage.get(partition, _UNUSED)
    if after.idle_ns < before.idle_ns:
        before = _UNUSED
    span_ns = max(new.at_ns - old.at_ns, 1)
    return _Busy(
        max(after.inference_ns - before.inference_ns, 0) / span_ns,
        max(after.labelling_ns - before.labelling_ns, 0) / span_ns,
        max(after.training_ns - before.training_ns, 0) / span_ns,
    )
