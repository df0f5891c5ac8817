"""Shares out the time that the teacher may take under cameras' deadlines."""

import math

SITE_SHARE = 0.65
"""Of the machine. The rest is for the frames' own work, and for the students that replace it."""
LONGEST_WAIT_S = 2.5
"""Admission keeps room for each camera that depends on the teacher to get a pass this often."""

_CAMERA_CORES = 0.9
"""A camera's frames go through its first stage in turn, so they would queue behind more."""
_WANTED_GAP_S = 0.5
"""A camera takes smaller passes before it takes them further apart than this."""
_CLAIM_S = 2.0
"""A camera counts as sharing for this long after its next pass was due."""
_UNEXPLAINED_WEIGHT = 2.0
"""A camera with nothing confirmed in view stands to miss a visitor, and not only a step of one."""
_PRESSING_TURNS = 16.0
_PRESSING_EVERY_S = 2 * LONGEST_WAIT_S
"""A camera may go out of turn so many times at once, which covers a few gusts and then a few
visitors, and earns another this often. So a street on which someone is always new gains little."""


class ForegroundBudget:
    """Each camera waits after a pass until its share has paid for it. So all thin out together."""

    def __init__(self, cores: float) -> None:
        self._cores = cores * SITE_SHARE
        self._claims: dict[str, tuple[float, float]] = {}
        """By camera: when it may have its next pass, and its weight."""
        self._repaid_s: dict[str, float] = {}
        """By camera: when it will have earned back all the times that it went out of turn."""

    def may_press(self, camera: str, now_s: float) -> bool:
        """Whether it may go out of turn, for someone whose alert waits on that."""
        owed_s = self._repaid_s.get(camera, now_s) - now_s
        return owed_s <= (_PRESSING_TURNS - 1) * _PRESSING_EVERY_S

    def note_pressed(self, camera: str, now_s: float) -> None:
        self._repaid_s = {name: at_s for name, at_s in self._repaid_s.items() if at_s > now_s}
        self._repaid_s[camera] = self._repaid_s.get(camera, now_s) + _PRESSING_EVERY_S

    def allowance_s(self, camera: str, now_s: float, *, is_pressing: bool = False) -> float | None:
        """What a pass should cost at most, unless it is the smallest. None if it must wait."""
        due_s, weight = self._claims.get(camera, (-math.inf, _UNEXPLAINED_WEIGHT))
        if now_s < due_s and not is_pressing:
            return None
        return self._share(camera, weight, now_s) * _WANTED_GAP_S

    def spend(self, camera: str, cost_s: float, end_s: float, *, is_unexplained: bool) -> None:
        self._claims = {n: c for n, c in self._claims.items() if c[0] + _CLAIM_S > end_s}
        weight = _UNEXPLAINED_WEIGHT if is_unexplained else 1.0
        self._claims[camera] = end_s - cost_s + cost_s / self._share(camera, weight, end_s), weight

    def _share(self, camera: str, weight: float, now_s: float) -> float:
        others = sum(
            theirs
            for name, (due_s, theirs) in self._claims.items()
            if name != camera and due_s + _CLAIM_S > now_s
        )
        return min(self._cores * weight / (weight + others), _CAMERA_CORES)
