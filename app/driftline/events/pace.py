"""Lets the first few through at once, and a steady stream only at a steady rate."""


class Pace:
    """A token bucket, kept as the time at which it will be full again."""

    def __init__(self, every_s: float, burst: int) -> None:
        self._every_s = every_s
        self._slack_s = (burst - 1) * every_s
        self._full_s = float("-inf")

    def wait_s(self, now_s: float) -> float:
        return max(self._full_s - self._slack_s - now_s, 0.0)

    def take(self, now_s: float) -> None:
        self._full_s = max(self._full_s, now_s) + self._every_s
