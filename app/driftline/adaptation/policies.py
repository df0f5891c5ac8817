"""When to learn: Driftline's own policy, and the baselines that it is measured against."""

import math

from driftline.domain.errors import ConfigError

PERIOD_S = 50.0
"""The retraining window of the `periodic` baseline."""


class LearningPolicy:
    """One camera's. All start alike, learning until the models first settle. This stops there."""

    adapts = False
    """Whether it watches for drift, keeps a bank, and goes on learning in between."""
    amends = False
    """Whether a student may change the answers of a detector that is served directly."""

    def retrains(self, time_s: float) -> bool:
        """Asked at each frame after that start: whether to retrain every stage now."""
        return False


class Adaptive(LearningPolicy):
    adapts = amends = True


class Periodic(LearningPolicy):
    """After Ekya (NSDI 2022): on a timer, with no drift test."""

    amends = True

    def __init__(self, phase_s: float = 0.0) -> None:
        self._phase_s = phase_s
        self._period: int | None = None

    def retrains(self, time_s: float) -> bool:
        previous, self._period = self._period, math.floor((time_s - self._phase_s) / PERIOD_S)
        return previous is not None and previous != self._period


def make_policy(name: str) -> LearningPolicy:
    """`adaptive`, `frozen`, `periodic`, or `periodic:17` for a timer that is 17 s later."""
    kind, _, phase = name.partition(":")
    if name == "adaptive":
        return Adaptive()
    if name == "frozen":
        return LearningPolicy()
    if name == "periodic" or (kind == "periodic" and phase.isascii() and phase.isdigit()):
        return Periodic(int(phase or 0))
    raise ConfigError(f"There is no policy named {name!r}. Use adaptive, frozen or periodic.")
