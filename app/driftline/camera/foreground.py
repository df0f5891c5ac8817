"""Offers a camera's frames the teacher, as far as the site's budget goes. For the event loop."""

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.adaptation.framing import close_up_side, serving_sides
from driftline.camera.graph import FrameWork
from driftline.camera.teacher_rung import Grant
from driftline.execution.loaded_detector import LoadedDetector
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.foreground import ForegroundBudget
from driftline.scheduling.specs import CORES, Variant

CLOSE_UP = "close-up"
"""What a frame is offered beside the pass of a detector that is served directly."""

_TAIL = 1.15
"""A slow pass over a usual one, before live timings say more."""
_SHARE_OF_SLO = 0.85
"""The most that the teacher may take. Decoding and later stages need the rest."""
_CLOSE_UP_RATIO = 4 / 3  # Of the cost of a pass at its side, since it is square.
_THINNED_S = 1.0
"""Passes this far apart, on a camera that wants them, are worth telling the user of."""
_RECENT_WAITS = 25
_RETRY_S = 30.0
"""After a pass has failed, the camera makes do with late answers for this long."""


def variant_name(side: int) -> str:
    return f"teacher {side}"


def pass_variants(teacher: LoadedDetector) -> tuple[Variant, ...]:
    """What a camera's first stage gains by it."""
    costs_ns = {side: teacher.cost_s(side) * _TAIL * 1e9 for side in serving_sides(teacher.size)}
    return tuple(
        Variant(variant_name(side), 1.0, CostCurve(item_ns=cost_ns, tail=_TAIL))
        for side, cost_ns in costs_ns.items()
    )


@dataclass(eq=False)
class Foreground:
    """One camera's use of the teacher under its deadline."""

    _camera: str
    _budgets: Mapping[str, ForegroundBudget] | None
    """By the scheduler's pool. None where there are no deadlines."""
    pool: str = CORES
    teacher: LoadedDetector | None = None
    """None until it has loaded, and on a machine that is too slow for it."""
    is_too_slow: bool = False
    needed_slo_s: float = 0.0
    """The shortest deadline that the smallest pass fits."""
    _direct: LoadedDetector | None = None
    _slo_s: float = 0.0
    _wanted_side: int = 0
    _costs_s: dict[int, float] = field(default_factory=dict)
    _retry_s: float = -math.inf
    _offered: FrameWork | None = None
    _is_pressing: bool = False
    _waits_s: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT_WAITS))

    @property
    def _budget(self) -> ForegroundBudget | None:
        return None if self._budgets is None else self._budgets[self.pool]

    @property
    def is_direct(self) -> bool:
        """It is cheap enough to see every frame that is not still, batched with other cameras'."""
        return self._direct is not None

    @property
    def least_cost_s(self) -> float:
        return min(self._costs_s.values(), default=0.0)

    @property
    def is_ready(self) -> bool:
        return self.teacher is not None and time.monotonic() >= self._retry_s

    @property
    def is_thinned(self) -> bool:
        return max(self._waits_s, default=0.0) >= _THINNED_S

    def open(self, teacher: LoadedDetector, slo_s: float) -> None:
        costs_s = {side: teacher.cost_s(side) for side in serving_sides(teacher.size)}
        needed_s = {side: cost_s * _TAIL / _SHARE_OF_SLO for side, cost_s in costs_s.items()}
        self.needed_slo_s = min(needed_s.values())
        if self._budget:
            costs_s = {side: each for side, each in costs_s.items() if needed_s[side] <= slo_s}
        self.is_too_slow = not costs_s
        if self.is_too_slow:
            return
        self.teacher = teacher
        self._slo_s = slo_s
        self._costs_s = costs_s
        self._wanted_side = serving_sides(teacher.size)[1]

    def open_directly(self, detector: LoadedDetector, slo_s: float) -> None:
        self._direct = detector
        self._slo_s = slo_s

    def offer(self, work: FrameWork) -> tuple[str, ...]:
        """The extras that this frame may have. One frame at a time, or delays would add up."""
        if self._direct:
            work.offered = {CLOSE_UP: self._grant(self._direct, work, 0)}
            return ()
        if self.teacher is None or self._offered is not None:
            return ()
        sides = sorted(self._costs_s, reverse=True)
        wanted = [side for side in sides if side <= self._wanted_side]
        if self._budget:
            now_s = time.monotonic()
            work.is_pressing = self._is_pressing and self._budget.may_press(self._camera, now_s)
            allowed_s = self._budget.allowance_s(self._camera, now_s, is_pressing=work.is_pressing)
            if allowed_s is None:
                return ()
            wanted = [side for side in wanted if self._costs_s[side] <= allowed_s] or sides[-1:]
        self._offered = work
        work.offered = {variant_name(x): self._grant(self.teacher, work, x) for x in wanted}
        return tuple(work.offered)

    def _grant(self, teacher: LoadedDetector, work: FrameWork, side: int) -> Grant:
        spare_ns = round(self._slo_s * _SHARE_OF_SLO * 1e9)
        by_ns = work.frame.arrived_ns + spare_ns if self._budget else None
        close_up_s = teacher.cost_s(close_up_side(teacher.size)) * _CLOSE_UP_RATIO
        return Grant(teacher.detect, side, by_ns, round(close_up_s * 1e9))

    def note_end(self, work: FrameWork) -> None:
        if work is self._offered:
            self._offered = None
        if work.grant and work.grant.has_failed:
            self._retry_s = time.monotonic() + _RETRY_S
        if (detected := work.detected) is None:
            return
        self._is_pressing = detected.is_pressing
        self._wanted_side = detected.framing.side if detected.framing else self._wanted_side
        if detected.still or detected.taught is not None or not detected.waited_s:
            self._waits_s.append(detected.waited_s)
        if self._budget and work.grant and work.grant.elapsed_ns:
            now_s = time.monotonic()
            cost_s = work.grant.elapsed_ns / 1e9
            self._budget.spend(
                self._camera, cost_s, now_s, is_unexplained=not detected.is_explained
            )
            if work.is_pressing:
                self._budget.note_pressed(self._camera, now_s)
