"""A camera as it runs: its stage graph, its frames in flight and its time share."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from driftline.scheduling.actions import DropReason
from driftline.scheduling.models import ModelState
from driftline.scheduling.specs import StreamSpec
from driftline.scheduling.stages import Forecast, Stage, total

_GAIN = 0.2
_MISS_GAIN = 0.1  # About two seconds' frames.
_BURST_NS = 1_500_000_000


class Stream:
    def __init__(
        self, spec: StreamSpec, models: Callable[[str], Mapping[str, ModelState]], now_ns: int
    ) -> None:
        """`models` gives those of a pool."""
        self.stages: dict[str, Stage] = {}
        self.frames: dict[FrameTasks, None] = {}
        self.backlog: deque[Task] = deque()
        """First-stage work that waits for `leader` to finish."""
        self.leader: Task | None = None
        self.arrived_ns: int | None = None
        self.missed = 0.0
        """The share of its recent frames that missed their deadlines."""
        self.need = 0.0
        """The partitions that its declared load would keep busy, in its first stage's pool."""
        self.excess = 0.0
        """What it wants beyond its share while it is overdrawn, which the slack does not count."""
        self.solvent_ns = now_ns
        """When its share will have paid for all that it has used, but for an allowed burst."""
        self._paid_up_ns = now_ns
        self._models = models
        self.replace(spec)

    def replace(self, spec: StreamSpec) -> None:
        self.spec = spec
        self.gap_ns = float(spec.period_ns)
        self.pool = spec.stages[0].pool
        self.entries: dict[str, list[Stage]] = {}
        """By pool, the stages at which its frames come into it."""
        before, self.stages = self.stages, {}
        for stage_spec in spec.stages:
            stage = self.stages[stage_spec.name] = Stage(stage_spec, self._models(stage_spec.pool))
            if stage_spec.quality is None and stage_spec.name in before:
                stage.set_quality(before[stage_spec.name].quality)
            parent = None if stage_spec.upstream is None else self.stages[stage_spec.upstream]
            if parent:
                parent.children.append(stage)
            if parent is None or parent.spec.pool != stage_spec.pool:
                self.entries.setdefault(stage_spec.pool, []).append(stage)
        self.root = self.stages[spec.stages[0].name]

    def forecast(self, pool: str) -> Forecast:
        entries = self.entries[pool]
        return entries[0].forecast() if len(entries) == 1 else total(map(Stage.forecast, entries))

    def stages_in(self, pool: str) -> list[Stage]:
        return [stage for stage in self.stages.values() if stage.spec.pool == pool]

    def note_arrival(self, arrived_ns: int) -> None:
        if self.arrived_ns is not None:
            # Frames that a network delivers in a clump, or after a pause, say little of the rate.
            period_ns = self.spec.period_ns
            gap_ns = min(max(arrived_ns - self.arrived_ns, period_ns / 4), 2 * period_ns)
            self.gap_ns += _GAIN * (gap_ns - self.gap_ns)
        self.arrived_ns = arrived_ns

    def note_end(self, *, has_missed: bool) -> None:
        self.missed += _MISS_GAIN * (has_missed - self.missed)

    def declared_need(self) -> float:
        """From profiled costs and declared counts, so that a flood cannot raise its own share."""
        if self.spec.slo_ns is None:
            return 0.0
        work_ns = sum(sum(stage.promised_ns()) for stage in self.stages_in(self.pool))
        return work_ns / self.spec.period_ns

    def charge(self, work_ns: float, grant: float, now_ns: int) -> None:
        """Account for work done. `grant` is the stream's share, in partitions."""
        if grant <= 0:
            return
        # The cap lets a camera whose flood has passed return to good standing soon.
        owed_ns = min(max(self._paid_up_ns - now_ns, 0) + work_ns / grant, 2 * _BURST_NS)
        self._paid_up_ns = now_ns + int(owed_ns)
        self.solvent_ns = self._paid_up_ns - _BURST_NS - self.spec.period_ns


@dataclass(eq=False, slots=True)
class FrameTasks:
    """A stream's frame, or a plain request, which is a frame of one stage and no stream."""

    stream: Stream | None
    number: int
    deadline_ns: int | None
    priority: int = 1
    scale: float | None = 1.0
    start_by_ns: int | None = None
    lingers: bool = False
    extras: tuple[str, ...] = ()
    is_pressing: bool = False
    place_ns: int = 0
    """Where its first stage stood in the queue."""
    tasks: list[Task] = field(default_factory=list)
    """Those that are waiting or running. The frame ends with the last of them."""
    produced: dict[Stage, int] = field(default_factory=dict)
    """Items for stages whose upstream stage has not finished all its parts."""
    dropped: DropReason | None = None
    ended: bool = False


@dataclass(eq=False, slots=True)
class Task:
    """One stage's work on one frame, or a part of it."""

    frame: FrameTasks
    stage: Stage
    items: int
    first: int = 0
    due_ns: int | None = None
    """The frame's deadline, less the worst case of the stages still to come."""
    queued_ns: int = 0
    ticket: int = 0
    """Its place in the queues, or 0 while it is in none."""
    running: bool = False
    is_urgent: bool = False
    """Whether it is a camera's work with a deadline, which goes before everything else."""
