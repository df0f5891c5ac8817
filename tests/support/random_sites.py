"""Random simulated sites, filled with cameras until admission refuses more."""

import random
from dataclasses import replace

from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import Limits, ModelSpec, Partition, StageSpec, StreamSpec, Variant
from driftline.simulation.simulate import refusals
from driftline.simulation.workload import Camera, Drift, Workload

MS = 1_000_000
LADDERS = [[(1, 0.9)], [(1, 0.9), (6, 0.92)], [(1, 0.8), (2, 0.9), (3, 0.92)]]
"""Each variant's cost factor and accuracy. The first two leave nothing below the floor."""


def admitted_site(seed, *, training):
    """Its costs hold: no run exceeds its curve, and no frame its declared counts."""
    rng = random.Random(seed)
    tail = rng.choice([1.0, 1.0, 1.3])

    def curve(fixed_ms, item_ms):
        return CostCurve(fixed_ms * MS, item_ms * MS, tail=tail)

    fixed_ms, item_ms = rng.uniform(0, 3), rng.uniform(0.3, 2)
    exits = tuple(
        Variant(f"exit{n}", accuracy, curve(fixed_ms * n, item_ms * n))
        for n, accuracy in rng.choice(LADDERS)
    )
    student = Variant("only", 1.0, curve(rng.uniform(0, 10), rng.uniform(4, 20)))
    slos_ms = rng.choice([[500], [100], [100, 250, 500, 1000], [200, 2000]])
    phase = rng.choice([0.0, None])
    cameras = []
    for index in range(16):
        stages = [StageSpec("detect", "detector")]
        for number in range(rng.choice([0, 1, 1, 2])):
            upstream = rng.choice(stages).name
            items = rng.choice([1, 4, 12, 40])
            stages.append(StageSpec(f"s{number}", "trunk", upstream, items, rng.random() < 0.5))
        period_ns, slo_ns = 1000 * MS // rng.choice([2, 5, 10]), rng.choice(slos_ms) * MS
        drift = Drift(rng.randrange(1000 * MS), 0.3, 10_000, rng.randint(30, 80) * MS)
        stream = StreamSpec(f"camera{index}", period_ns, slo_ns, tuple(stages))
        cameras.append(Camera(stream, phase=phase, drift=drift if training else None))
    workload = Workload(
        duration_ns=3000 * MS,
        partitions=tuple(Partition(str(n)) for n in range(rng.choice([1, 2, 2, 4]))),
        models=(ModelSpec("detector", (student,), 4), ModelSpec("trunk", exits, 32)),
        cameras=tuple(cameras),
        per_camera=frozenset(rng.choice([(), ("detector",)])),
        seed=seed,
        limits=Limits(learning_share=rng.choice([0.0, 0.2])),
        admission=True,
        costs_hold=True,
    )
    refused = refusals(workload)
    kept = tuple(camera for camera in cameras if camera.stream.id not in refused)
    return replace(workload, cameras=kept, admission=False)
