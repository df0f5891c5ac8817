"""A model as it runs: live costs, overrun debt, and the variants that a stage may choose from."""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from driftline.scheduling.costs import CostCurve, LiveCost
from driftline.scheduling.regression import fit_shares
from driftline.scheduling.specs import ModelSpec, Quality


class ModelState:
    """In one pool. Its costs are for that pool's share of the device."""

    def __init__(self, spec: ModelSpec, share: float = 1.0) -> None:
        self.costs: dict[str, LiveCost] = {}
        self.debt_ns = 0
        """Time by which its batches overran, and which cheaper variants have yet to save."""
        self.debt_epoch = 0
        self.requests_waiting = 0
        self.batch_items = 0.0
        """On a GPU, the size of batch that its frames are counted on to share."""
        self._share = share
        self._profiles: dict[str, CostCurve] = {}
        self._slowdowns: dict[str, dict[float, float]] = {}
        """For each variant and each share that it has had: its time over its profile's."""
        self.replace(spec)

    def replace(self, spec: ModelSpec) -> None:
        self.spec = spec
        before, self.costs = self.costs, {}
        for variant in spec.variants:
            if self._profiles.get(variant.name) == variant.cost:
                self.costs[variant.name] = before[variant.name]
            else:
                self.costs[variant.name] = LiveCost(variant.cost.at_share(self._share))
                self._slowdowns[variant.name] = {}
        self._profiles = {variant.name: variant.cost for variant in spec.variants}

    def fitted(self, variant: str) -> CostCurve:
        """Its cost at any share of the device, by its profile and all its live timings."""
        profile = self._profiles[variant]
        slowdowns = self._slowdowns[variant]
        if slowdown := self.costs[variant].slowdown(profile):
            slowdowns[self._share] = slowdown
        return fit_shares(profile, slowdowns) if slowdowns else profile

    def resize(self, share: float) -> None:
        """A batch that is running keeps the old cost, so its time is not taken for the new."""
        self.costs = {name: LiveCost(self.fitted(name).at_share(share)) for name in self.costs}
        self._share = share
        self.spec = copy(self.spec)  # Stages build their ladders again for another spec.

    def batched_part(self, cost: LiveCost, items: float) -> float:
        """What these items cost in a batch of the planned size, over what they cost alone."""
        if items >= self.batch_items or not (alone_ns := cost.curve.worst_ns(items)):
            return 1.0
        return min(cost.curve.worst_ns(self.batch_items) * items / self.batch_items / alone_ns, 1.0)


@dataclass(frozen=True, slots=True)
class Rung:
    name: str
    accuracy: float
    cost: LiveCost


@dataclass(frozen=True, slots=True)
class Ladder:
    """The variants worth serving, from the cheapest up. Each is more accurate than the last."""

    model: ModelState
    spec: ModelSpec
    rungs: tuple[Rung, ...]
    floor: Rung
    """The cheapest that keeps the accuracy floor."""
    preferred: Rung
    """What is served when there is time: the top rung, or the floor during retraining."""

    def parts(self, items: float) -> int:
        """How many batches this many items of a divisible stage need at least."""
        return max(math.ceil(items / self.spec.max_batch), 1)


def build_ladder(model: ModelState, quality: Quality, items: int) -> Ladder | None:
    """None if no variant is offered."""
    rungs: list[Rung] = []
    by_cost = sorted(
        _offered(model, quality), key=lambda rung: (rung.cost.curve.worst_ns(items), -rung.accuracy)
    )
    for rung in by_cost:
        if not rungs or rung.accuracy > rungs[-1].accuracy:
            rungs.append(rung)
    if not rungs:
        return None
    least = quality.floor * rungs[-1].accuracy
    floor = next((rung for rung in rungs if rung.accuracy >= least), rungs[-1])
    preferred = floor if quality.retraining else rungs[-1]
    return Ladder(model, model.spec, tuple(rungs), floor, preferred)


def _offered(model: ModelState, quality: Quality) -> Iterable[Rung]:
    for variant in model.spec.variants:
        if quality.accuracies is None:
            yield Rung(variant.name, variant.accuracy, model.costs[variant.name])
        elif variant.name in quality.accuracies:
            yield Rung(variant.name, quality.accuracies[variant.name], model.costs[variant.name])
