"""A model as it runs: live costs, overrun debt, and the variants that a stage may choose from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from driftline.scheduling.costs import LiveCost
from driftline.scheduling.specs import ModelSpec, Quality


class ModelState:
    def __init__(self, spec: ModelSpec) -> None:
        self.costs: dict[str, LiveCost] = {}
        self.debt_ns = 0
        """Time by which its batches overran, and which cheaper variants have yet to save."""
        self.debt_epoch = 0
        self.requests_waiting = 0
        self.replace(spec)

    def replace(self, spec: ModelSpec) -> None:
        self.spec = spec
        before, self.costs = self.costs, {}
        for variant in spec.variants:
            known = before.get(variant.name)
            self.costs[variant.name] = (
                known if known and known.curve == variant.cost else LiveCost(variant.cost)
            )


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
