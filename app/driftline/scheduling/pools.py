"""The site's pools of partitions, and what they have in common."""

from dataclasses import replace

from driftline.scheduling.limiter import RateLimiter
from driftline.scheduling.models import ModelState
from driftline.scheduling.specs import CORES, Limits
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Stream


class Pools(dict[str, SiteState]):
    """By name. A pool exists once anything names it.

    Each has its own queues, live costs and slack, so that time which is free in one is never
    promised to work that can only run in another.
    """

    def __init__(self) -> None:
        self.streams: dict[str, Stream] = {}
        self.limiter = RateLimiter()
        self.cores = self[CORES] = SiteState(CORES, self.limiter)

    def __missing__(self, name: str) -> SiteState:
        state = self[name] = SiteState(name, self.limiter)
        state.now_ns = self.cores.now_ns
        state.models.update({key: ModelState(each.spec) for key, each in self.cores.models.items()})
        self.set_limits(self.cores.limits)
        return state

    def set_limits(self, limits: Limits) -> None:
        """What is left free for the teacher's process is left on the cores."""
        for state in self.values():
            state.limits = replace(limits, training_partitions=None, teacher_waits=False)
        self.cores.limits = limits

    def models_of(self, pool: str) -> dict[str, ModelState]:
        return self[pool].models

    def holding(self, partition: str) -> SiteState:
        """The cores, for a partition that no pool has."""
        for state in self.values():
            if partition in state.workers:
                return state
        return self.cores
