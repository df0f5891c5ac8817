"""The scheduler benchmark's seeded sites, built round a machine's profiled costs."""

import random
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Partition, StageSpec, StreamSpec, Variant
from driftline.simulation.workload import Camera, Drift, Episodes, Workload

Kind: TypeAlias = Literal["steady", "bursty", "mixed-slo"]
KINDS: tuple[Kind, ...] = ("steady", "bursty", "mixed-slo")

MS = 1_000_000
S = 1_000_000_000
PARTITIONS = (Partition("0"), Partition("1"))
MEAN_CROPS = 8
BUSY_CROPS = 14
BURSTS = Episodes(every_ns=5 * S, length_ns=1 * S, factor=4)
EXIT_ACCURACIES = (0.80, 0.88, 0.92)
"""Assumed, from the shallowest exit to the deepest: real ones depend on the camera."""

_CAMERAS = 12
_MIXED_SLOS_MS = (100, 250, 500, 1000)
_DRIFTING_EVERY = 3


@dataclass(frozen=True, slots=True)
class Costs:
    """Worst-case costs on one core."""

    student: CostCurve
    exits: tuple[CostCurve, CostCurve, CostCurve]
    step_ns: int


def site(costs: Costs, cameras: int, fps: float, seconds: float, seed: int) -> Workload:
    """Like cameras with a 500 ms SLO. Each has its own student, and they share one trunk."""
    exits = tuple(
        Variant(f"exit{index + 1}", accuracy, cost)
        for index, (accuracy, cost) in enumerate(zip(EXIT_ACCURACIES, costs.exits, strict=True))
    )
    stages = (
        StageSpec("detect", "student"),
        StageSpec("type", "trunk", "detect", BUSY_CROPS, True),
    )
    period_ns = round(S / fps)
    return Workload(
        duration_ns=round(seconds * S),
        partitions=PARTITIONS,
        models=(
            ModelSpec("student", (Variant("student", 1.0, costs.student),)),
            ModelSpec("trunk", exits, max_batch=32),
        ),
        cameras=tuple(
            Camera(
                StreamSpec(f"camera-{index + 1}", period_ns, 500 * MS, stages),
                mean_items={"type": MEAN_CROPS},
                jitter_ns=period_ns // 10,
            )
            for index in range(cameras)
        ),
        per_camera=frozenset({"student"}),
        seed=seed,
    )


def frame_ns(costs: Costs, crops: float = MEAN_CROPS, exit: int = -1) -> float:
    """A typical frame, unbatched."""
    return costs.student.typical_ns() + costs.exits[exit].typical_ns(crops)


def loaded(
    costs: Costs, kind: Kind, load: float, seconds: float, seed: int, *, exit: int = -1
) -> Workload:
    """Twelve cameras, at the rate at which typical frames on `exit` fill `load` of two cores.

    Every third camera drifts, and then wants retraining: 10% of the machine's time in all.
    """
    crops = MEAN_CROPS * (BURSTS.mean_factor if kind == "bursty" else 1)
    fps = load * len(PARTITIONS) * S / frame_ns(costs, crops, exit) / _CAMERAS
    workload = site(costs, _CAMERAS, fps, seconds, seed)
    wanted_ns = 0.1 * len(PARTITIONS) * seconds * S * _DRIFTING_EVERY / _CAMERAS
    rng = random.Random(seed)
    cameras = []
    for index, camera in enumerate(workload.cameras):
        if kind == "bursty":
            camera = replace(camera, bursts=BURSTS)
        elif kind == "mixed-slo":
            slo_ns = _MIXED_SLOS_MS[index % len(_MIXED_SLOS_MS)] * MS
            camera = replace(camera, stream=replace(camera.stream, slo_ns=slo_ns))
        if index % _DRIFTING_EVERY == 0:
            at_ns = round(rng.uniform(0.1, 0.5) * seconds * S)
            impact = rng.uniform(0.2, 0.5)
            steps = max(round(wanted_ns / costs.step_ns), 1)
            camera = replace(camera, drift=Drift(at_ns, impact, steps, costs.step_ns))
        cameras.append(camera)
    return replace(workload, cameras=tuple(cameras))


def cheapened(costs: Costs, factor: float) -> Costs:
    """The same models on a machine that is `factor` times as fast."""

    def scaled(curve: CostCurve) -> CostCurve:
        return replace(curve, fixed_ns=curve.fixed_ns / factor, item_ns=curve.item_ns / factor)

    first, second, third = map(scaled, costs.exits)
    return Costs(scaled(costs.student), (first, second, third), round(costs.step_ns / factor))
