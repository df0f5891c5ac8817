"""Finds the settings at which a baseline does best on a workload."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from types import MappingProxyType
from typing import Any

from driftline.scheduling.scheduler import Scheduler
from driftline.simulation import baselines
from driftline.simulation.baselines import BaselineSettings
from driftline.simulation.driver import Simulator
from driftline.simulation.score import SimScore
from driftline.simulation.traffic import Arrival
from driftline.simulation.workload import Workload

_BATCHES = (1, 2, 4, 16)


@dataclass(frozen=True, slots=True)
class Baseline:
    policy: type[baselines.UnbatchedEdf]
    knobs: Mapping[str, Sequence[Any]]
    """Its own settings, with the values to try."""
    gpu_knobs: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Wider ranges for a GPU, where larger batches pay."""


BASELINES = MappingProxyType(
    {
        "edf": Baseline(baselines.UnbatchedEdf, {}),
        "fixed-batch": Baseline(
            baselines.FixedBatch, {"batch": _BATCHES}, {"batch": (*_BATCHES, 8)}
        ),
        "triton": Baseline(
            baselines.DelayedBatch,
            {"batch": _BATCHES[::-1], "delay_ms": (0, 5, 25)},
            {"delay_ms": (0, 5, 25, 50, 100, 200)},
        ),
        "clipper": Baseline(baselines.Aimd, {"latency_target": (0.25, 0.1, 0.5, 1.0)}),
        "ekya": Baseline(
            baselines.FixedShare,
            {"training_share": (0.1, 0.25, 0.5), "period_s": (1.0, 5.0), "batch": (16, 1)},
        ),
    }
)


def tune(
    name: str, workload: Workload, traffic: Sequence[Arrival]
) -> tuple[dict[str, Any], SimScore]:
    """The settings with the highest goodput, and then the fewest misses, with their score.

    It tries every variant with every amount of idle training, as those two trade against each
    other. Then it changes one setting at a time until none helps. All of this is on the very
    frames that are scored, which can only favour the baseline.
    """
    baseline = BASELINES[name]
    scores: dict[str, SimScore] = {}

    def merit(settings: BaselineSettings) -> tuple[float, int]:
        if repr(settings) not in scores:
            scheduler = Scheduler(baseline.policy(settings))
            scores[repr(settings)] = Simulator(workload, scheduler).run(traffic)
        return scores[repr(settings)].goodput, -scores[repr(settings)].misses

    knobs = {"idle_trainers": _trainers(workload), **baseline.knobs}
    if any(partition.pool for partition in workload.partitions):
        knobs.update(baseline.gpu_knobs)
    accurate = {m.id: max(m.variants, key=lambda v: v.accuracy).name for m in workload.models}
    best = BaselineSettings(accurate, **{knob: values[0] for knob, values in knobs.items()})
    pairs = product(_other_variants(best, workload), knobs["idle_trainers"])
    best = max((replace(each, idle_trainers=count) for each, count in pairs), key=merit)
    while True:
        turned = [replace(best, **{knob: value}) for knob in knobs for value in knobs[knob]]
        better = max([best, *_other_variants(best, workload), *turned], key=merit)
        if better is best:
            chosen = {knob: getattr(best, knob) for knob in ("variants", *knobs)}
            return chosen, scores[repr(best)]
        best = better


def _trainers(workload: Workload) -> list[int]:
    if not any(camera.drift for camera in workload.cameras):
        return [0]
    count = max(Counter(partition.pool for partition in workload.partitions).values())
    return sorted({0, 1, count // 2, count - 1, count})


def _other_variants(settings: BaselineSettings, workload: Workload) -> Iterator[BaselineSettings]:
    for model in workload.models:
        for variant in model.variants:
            yield replace(settings, variants={**settings.variants, model.id: variant.name})
