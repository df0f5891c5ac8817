"""What one camera's frames have come to, and what they cost."""

import time
from collections import Counter, deque
from statistics import median

from driftline.camera.graph import FrameWork
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult, Status

DECODING = "(decoding)"

_RECENT = 200
_ENOUGH = 25
_LATELY = 50  # Ten seconds at the usual rate, which is long enough to read a warning.
_ACTIVITY_FRAMES = 3000  # Ten minutes at the usual rate, which is longer than a lull in traffic.


class Meter:
    def __init__(self) -> None:
        self.frames: Counter[Status] = Counter()
        self.analysed = 0
        self.answered_late = 0
        """Frames in which some class had neither a trusted student nor the teacher in time."""
        self.lately_late: deque[bool] = deque(maxlen=_LATELY)
        """For the last frames that were analysed, whether each was such a one."""
        self._lately_missed: deque[bool] = deque(maxlen=_LATELY)
        self.spent_ns: Counter[str] = Counter()
        """The CPU time of its decoding, and of each of its stages."""
        self.latest: tuple[Frame, FrameResult] | None = None
        self.detected: DetectedFrame | None = None
        """The last frame that went through its first stage."""
        self.served_by: dict[str, str] = {}
        self._arrived_ns: int | None = None
        self._moving = 0.0
        self._decodes: deque[tuple[float, int]] = deque(maxlen=_RECENT)
        self._latencies: dict[str, deque[int]] = {}
        self._costs: deque[dict[str, int]] = deque()
        self._cost_sums: Counter[str] = Counter()
        """Of `_costs`, since admission asks each camera about all the others."""

    def count(self, frame: Frame, result: FrameResult, work: FrameWork | None) -> None:
        self.frames[result.status] += 1
        self._arrived_ns = frame.arrived_ns
        self._decodes.append((frame.time_s, frame.decode_ns))
        self.spent_ns[DECODING] += frame.decode_ns
        if work:
            self.spent_ns.update(work.cpu_ns)
            self.detected = work.detected or self.detected
            self.lately_late.append(_is_answered_late(work))
            self.answered_late += self.lately_late[-1]
        if frame.due or frame.is_shed:
            self._lately_missed.append(result.status in (Status.LATE, Status.DROPPED))
        if frame.due:
            self.analysed += 1
            self.latest = frame, result
            is_moving = work is not None and work.detected is not None and not work.detected.still
            self._moving += (is_moving - self._moving) / min(self.analysed, _ACTIVITY_FRAMES)
        self.served_by.update(result.served_by)
        if work and result.status in (Status.ON_TIME, Status.LATE):
            if work.is_typical:
                self._note_cost(_without_teacher(work))
            for stage, elapsed_ns in work.stage_ns.items():
                self._latencies.setdefault(stage, deque(maxlen=_ENOUGH)).append(elapsed_ns)

    @property
    def is_measured(self) -> bool:
        return len(self._costs) >= _ENOUGH

    @property
    def is_missing_deadlines(self) -> bool:
        return sum(self._lately_missed) > _LATELY / 5

    @property
    def activity(self) -> float | None:
        """The share of its frames in which something has moved."""
        return self._moving if self.analysed >= _ENOUGH else None

    @property
    def frame_age_s(self) -> float | None:
        return None if self._arrived_ns is None else (time.monotonic_ns() - self._arrived_ns) / 1e9

    @property
    def decode_cores(self) -> float | None:
        if len(self._decodes) < _ENOUGH:
            return None
        span_s = self._decodes[-1][0] - self._decodes[0][0]
        return sum(ns for _, ns in self._decodes) / 1e9 / span_s if span_s > 0 else None

    def latency_ms(self, stage: str) -> float | None:
        return median(self._latencies[stage]) / 1e6 if stage in self._latencies else None

    def cost_ns(self, stage: str) -> float | None:
        """The stage's mean CPU time for a frame that is not still, even if it skips it."""
        return self._cost_sums[stage] / len(self._costs) if self.is_measured else None

    def _note_cost(self, cost: dict[str, int]) -> None:
        self._costs.append(cost)
        self._cost_sums.update(cost)
        if len(self._costs) > _RECENT:
            self._cost_sums.subtract(self._costs.popleft())


def _is_answered_late(work: FrameWork) -> bool:
    detect = work.graph.pipeline.detect
    if detect is None or work.detected is None:
        return False
    return work.detected.is_behind and len(work.detected.trusted) < len(detect.labels)


def _without_teacher(work: FrameWork) -> dict[str, int]:
    """Its passes have a budget of their own."""
    if work.grant is None or (detect := work.graph.pipeline.detect) is None:
        return work.cpu_ns
    return {**work.cpu_ns, detect.name: max(work.cpu_ns[detect.name] - work.grant.spent_ns, 0)}
