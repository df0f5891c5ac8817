"""How a GPU is divided between pipelines, after AdaInf (Shubha and Shen, SIGCOMM 2023).

Cost curves give the share that each pipeline needs for its SLO. Each is granted its need over the
total need, and its batches are then sized for that share.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from driftline.scheduling.costs import CostCurve

MOST_LAYOUTS = 6
"""A green context lasts as long as the process, so each new layout costs memory for good."""
REVIEW_EVERY_S = 10

_CYCLE_OF_SLO = 1 / 3
"""A frame waits one cycle for its batches and is served in the next. A third is left for tails."""
_LEAST_NEED = 1e-3
_WORTH_MOVING = 0.15
_REVIEWS_IN_A_ROW = 3


@dataclass(frozen=True, slots=True)
class StageLoad:
    """What one stage of one camera asks of a partition."""

    stream: str
    stage: str
    model: str
    cost: CostCurve
    """Of its floor variant. Share 1 is the whole card."""
    max_batch: int
    items: float
    """In a mean frame."""
    period_ns: int
    slo_ns: int


def batch_sizes(loads: Sequence[StageLoad], share: float) -> dict[str, float]:
    """By model: the items that arrive in a cycle, or as many as this share can serve in one."""
    cycle_ns = _cycle_ns(loads)
    sizes = {}
    for model, users in _by_model(loads).items():
        size = _batch_size(users, cycle_ns)
        while size > 1 and users[0].cost.typical_ns(size, share) > cycle_ns:
            size *= 0.9
        sizes[model] = max(size, 1.0)
    return sizes


def share_needed(loads: Sequence[StageLoad], learning_share: float) -> float:
    """The least share that serves a cycle's frames within a cycle, and any one frame in its SLO.

    Above 1 it is more than the card has. It is infinite if no share would do.
    """
    cycle_ns = _cycle_ns(loads)
    cycle: list[tuple[float, float]] = []
    for users in _by_model(loads).values():
        size = _batch_size(users, cycle_ns)
        for load in users:
            batches = load.items * cycle_ns / load.period_ns / size
            cycle.append((batches * load.cost.typical_ns(size), load.cost.serial))
    frames: defaultdict[tuple[str, int], list[tuple[float, float]]] = defaultdict(list)
    for load in loads:
        alone_ns = load.cost.worst_ns(max(load.items, 1))
        frames[load.stream, load.slo_ns].append((alone_ns, load.cost.serial))
    alone = [_least_share(stages, slo_ns) for (_, slo_ns), stages in frames.items()]
    return max([_least_share(cycle, cycle_ns * (1 - learning_share)), *alone])


def apportion(groups: int, amounts: Sequence[float]) -> list[int]:
    """Deal out all the groups: one each, then each to whoever is furthest below its part."""
    counts = [1] * len(amounts)
    total = sum(amounts)
    for _ in range(groups - len(amounts)):
        shortfalls = [groups * a / total - n for a, n in zip(amounts, counts, strict=True)]
        counts[shortfalls.index(max(shortfalls))] += 1
    return counts


class SplitPlanner:
    """Decides when one card is split again, and how."""

    def __init__(self, groups: int) -> None:
        self.counts: dict[str, int] = {}
        """Each pipeline's groups of multiprocessors, fewest first. Empty if it is not split."""
        self._groups = groups
        self._layouts: list[tuple[int, ...]] = []
        self._reviews = 0

    def review(self, needs: Mapping[str, float], *, at_once: bool = False) -> None:
        """A change of pipelines is followed at once, and a change of needs once it has lasted."""
        wanted = self._deal(needs)
        if wanted.keys() == self.counts.keys() and not at_once:
            self._reviews = self._reviews + 1 if self._is_worth_moving(needs, wanted) else 0
            if self._reviews < _REVIEWS_IN_A_ROW:
                return
        self._reviews = 0
        self.counts = wanted
        if wanted and (layout := tuple(wanted.values())) not in self._layouts:
            self._layouts.append(layout)

    def _deal(self, needs: Mapping[str, float]) -> dict[str, int]:
        if not 1 < len(needs) <= self._groups:
            return {}
        names = sorted(needs, key=needs.__getitem__)
        amounts = [min(max(needs[name], _LEAST_NEED), 1.0) for name in names]
        layout = tuple(sorted(apportion(self._groups, amounts)))
        if len(self._layouts) >= MOST_LAYOUTS:
            known = [each for each in self._layouts if len(each) == len(names)]
            if not known:
                return {}
            ideal = layout
            layout = min(known, key=lambda each: math.dist(each, ideal))
        return dict(zip(names, layout, strict=True))

    def _is_worth_moving(self, needs: Mapping[str, float], wanted: Mapping[str, int]) -> bool:
        return any(
            wanted[name] - count > _WORTH_MOVING * self._groups
            or count < min(wanted[name], needs[name] * self._groups)
            for name, count in self.counts.items()
        )


def _cycle_ns(loads: Iterable[StageLoad]) -> float:
    return min((load.slo_ns for load in loads), default=math.inf) * _CYCLE_OF_SLO


def _by_model(loads: Iterable[StageLoad]) -> dict[str, list[StageLoad]]:
    users = defaultdict(list)
    for load in loads:
        users[load.model].append(load)
    return users


def _batch_size(users: Sequence[StageLoad], cycle_ns: float) -> float:
    arriving = sum(load.items * cycle_ns / load.period_ns for load in users)
    return min(max(arriving, 1.0, *(load.items for load in users)), users[0].max_batch)


def _least_share(runs: Sequence[tuple[float, float]], allowed_ns: float) -> float:
    """Amdahl's law solved for the share. A run is its time on the whole card, and serial part."""
    serial_ns = sum(time_ns * serial for time_ns, serial in runs)
    parallel_ns = sum(time_ns for time_ns, _ in runs) - serial_ns
    return parallel_ns / (allowed_ns - serial_ns) if serial_ns < allowed_ns else math.inf
