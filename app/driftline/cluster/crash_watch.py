"""Finds the camera that keeps ending one engine. Reads no clock, and calls nothing."""

import math
from collections import Counter
from collections.abc import Collection, Hashable

_MOST_STRIKES = 6
_STRIKES_A_CRASH = 3
"""So two crashes are enough. A kill or a freeze, which more often comes from outside, is one."""
_CALM_S = 120.0
"""After so long without an end, earlier ones no longer count."""
_SHORT_LIFE_S = 30.0
"""An engine that lasts longer serves its cameras more by restarting than by trying each alone."""
_TRIAL_LIVES = 1.5
_TRIAL_MARGIN_S = 5.0
"""A trial outlasts what the engine survived, with time for the camera's next keyframe."""
_FIRST_HOLD_S = 60.0
_LONGEST_HOLD_S = 900.0


class CrashWatch:
    """Once an engine keeps ending soon after its cameras start, they start one at a time.

    The one during whose trial it ends is held back, for twice as long each time.
    """

    def __init__(self) -> None:
        self._strikes = 0
        self._started_s = self._ended_s = self._trial_ends_s = -math.inf
        self._trial_s = 0.0
        self._on_trial: Hashable = None
        self._untried: set[Hashable] = set()
        self._held_until_s: dict[Hashable, float] = {}
        self._blames: Counter[Hashable] = Counter()

    def note_start(self, camera: Hashable, now_s: float) -> None:
        self._started_s = now_s
        if self._is_suspect(camera):
            self._untried.discard(camera)
            self._held_until_s.pop(camera, None)
            self._on_trial = camera
            self._trial_ends_s = now_s + self._trial_s

    def note_end(self, cameras: Collection[Hashable], now_s: float, *, is_crash: bool) -> None:
        """`cameras` are those that it was running."""
        earlier = self._strikes if now_s - self._ended_s < _CALM_S else 0
        self._strikes = earlier + (_STRIKES_A_CRASH if is_crash else 1)
        self._ended_s = now_s
        lasted_s = now_s - self._started_s
        if now_s < self._trial_ends_s:
            hold_s = _FIRST_HOLD_S * 2 ** self._blames[self._on_trial]
            self._held_until_s[self._on_trial] = now_s + min(hold_s, _LONGEST_HOLD_S)
            self._blames[self._on_trial] += hold_s < _LONGEST_HOLD_S
            self._trial_ends_s = -math.inf
            self._untried.clear()
            self._strikes = 0
        elif self._strikes >= _MOST_STRIKES and lasted_s < _SHORT_LIFE_S:
            self._untried = set(cameras)
            self._trial_s = _TRIAL_LIVES * lasted_s + _TRIAL_MARGIN_S

    def is_held(self, camera: Hashable, now_s: float) -> bool:
        return now_s < self._held_until_s.get(camera, -math.inf)

    def awaits_trial(self, camera: Hashable, now_s: float) -> bool:
        return self._is_suspect(camera) and now_s < self._trial_ends_s

    def _is_suspect(self, camera: Hashable) -> bool:
        return camera in self._untried or camera in self._held_until_s
