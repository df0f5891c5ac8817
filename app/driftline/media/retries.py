"""How long to wait before connecting to a camera again."""

import random

from driftline.domain.errors import SourceError
from driftline.media.failures import LoginDoubtedError, LoginRefusedError

RETRY_S = (0.5, 10.0)
"""The first wait before a reconnection, and the longest that doubling it may reach."""
REFUSED_WAIT_S = 900.0
"""Cameras commonly lock an address out after about five bad logins. This allows four in 30 min."""
DOUBTED_WAIT_S = 180.0
"""Shorter, since it also delays a stream that is published late."""

_MOST_REFUSALS = 2
"""A camera that is still starting may refuse a right password, so one is not enough."""
_STEADY_S = 10.0


class Retries:
    def __init__(self, retry_s: tuple[float, float]) -> None:
        self._first_s, self._longest_s = retry_s
        self._wait_s = self._first_s
        self._refusals = 0
        self._has_streamed = False
        self._held_s = 0.0

    @property
    def is_hopeless(self) -> bool:
        """The login has never worked, and the camera has said more than once that it is wrong."""
        return self._held_s == REFUSED_WAIT_S and not self._has_streamed

    @property
    def notice(self) -> str:
        """What to add to the camera's error."""
        if not self._held_s:
            return ""
        return (
            " So that the camera does not lock this machine out, Driftline now tries only every "
            f"{self._held_s / 60:.0f} minutes, or when you edit the camera."
        )

    def after(self, failure: SourceError | None, streamed_s: float | None) -> float:
        """The wait after an attempt. `streamed_s` is None if that gave no frame."""
        if streamed_s is not None:
            self._refusals = 0
            self._has_streamed = True
            if streamed_s > _STEADY_S:
                self._wait_s = self._first_s
        is_refused = isinstance(failure, LoginRefusedError)
        self._held_s = 0.0
        if is_refused or (isinstance(failure, LoginDoubtedError) and not self._has_streamed):
            self._refusals += 1
            if self._refusals >= _MOST_REFUSALS:
                self._held_s = REFUSED_WAIT_S if is_refused else DOUBTED_WAIT_S
                return self._held_s
        wait_s = self._wait_s
        self._wait_s = min(2 * wait_s, self._longest_s)
        # The jitter keeps a recorder's cameras from all coming back in the same instant.
        return wait_s * random.uniform(0.8, 1.0)
