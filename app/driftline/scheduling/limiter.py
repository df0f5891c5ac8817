"""Model instances and the rate limiter, after Triton: who may run now, and whose turn it is."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from driftline.domain.manifests import InstanceGroup
from driftline.scheduling.specs import ModelSpec


class Permit(NamedTuple):
    """One instance of a model, and the resources that it holds while it runs."""

    instance: tuple[str, int, str]
    """The model, the index of its instance group, and the device."""
    priority: int
    resources: tuple[tuple[tuple[str, str], int], ...]


class RateLimiter:
    """Counts instances and named resources, each per device unless it is global.

    Turns go by stride scheduling: a run moves its instance group back by its priority, so
    priority 2 gets half the turns of priority 1.
    """

    def __init__(self) -> None:
        self._configured: Mapping[str, int] = {}
        self._largest: dict[str, int] = {}
        self._running: Counter[tuple[str, int, str]] = Counter()
        self._held: Counter[tuple[str, str]] = Counter()
        self._turns: dict[str, dict[int, int]] = {}
        self._clock = 0

    def configure(self, counts: Mapping[str, int], models: Iterable[ModelSpec]) -> None:
        self._configured = counts
        self._largest = {}
        for model in models:
            self.add(model)

    def add(self, model: ModelSpec) -> None:
        for group in model.instances:
            for need in group.resources:
                self._largest[need.name] = max(need.count, self._largest.get(need.name, 0))

    def forget(self, model: str) -> None:
        self._turns.pop(model, None)

    def offer(self, model: ModelSpec, device: str) -> Permit | None:
        """The instance that would run a batch on this device now. It is not taken yet."""
        # A core has such work only from a camera that has just moved, and must finish it.
        if model.devices and device not in (*model.devices, "cpu"):
            return None
        if not model.instances:
            return Permit((model.id, 0, device), 1, ())
        leases = (
            self._lease(model.id, index, group, device)
            for index, group in enumerate(model.instances)
        )
        return min(filter(None, leases), key=self.turn, default=None)

    def turn(self, permit: Permit) -> int:
        """Lower goes first. Time spent with nothing to run earns no credit."""
        model, group, _ = permit.instance
        return max(self._turns.get(model, {}).get(group, 0), self._clock)

    def take(self, permit: Permit, *, in_turn: bool) -> None:
        """`in_turn` is False for work that went by its deadline, and so used no turn."""
        if in_turn:
            model, group, _ = permit.instance
            self._clock = self.turn(permit)
            self._turns.setdefault(model, {})[group] = self._clock + permit.priority
        self._running[permit.instance] += 1
        for key, count in permit.resources:
            self._held[key] += count

    def release(self, permit: Permit) -> None:
        self._running[permit.instance] -= 1
        if not self._running[permit.instance]:
            del self._running[permit.instance]
        for key, count in permit.resources:
            self._held[key] -= count

    def _lease(self, model: str, index: int, group: InstanceGroup, device: str) -> Permit | None:
        if group.device not in ("auto", device, device.partition(":")[0]):
            return None
        if self._running[model, index, device] >= group.count:
            return None
        resources = tuple(
            ((need.name, "" if need.is_global else device), need.count) for need in group.resources
        )
        for key, count in resources:
            name = key[0]
            if self._held[key] + count > self._configured.get(name, self._largest[name]):
                return None
        return Permit((model, index, device), group.priority, resources)
