"""A workload's frames, drawn from its seed so that every policy meets the same ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from driftline.simulation.workload import Camera, Workload


@dataclass(frozen=True, slots=True)
class Arrival:
    camera: str
    number: int
    arrived_ns: int
    deadline_ns: int
    items: Mapping[str, int]


def draw_traffic(workload: Workload) -> list[Arrival]:
    """In order of arrival."""
    arrivals = [
        arrival
        for index, camera in enumerate(workload.cameras)
        for arrival in _arrivals(camera, workload, np.random.default_rng([workload.seed, index]))
    ]
    return sorted(arrivals, key=lambda arrival: arrival.arrived_ns)


def _arrivals(camera: Camera, workload: Workload, rng: np.random.Generator) -> Iterator[Arrival]:
    stream = camera.stream
    assert stream.slo_ns is not None
    phase, burst_phase = rng.random(2).tolist()
    first_ns = int((phase if camera.phase is None else camera.phase) * stream.period_ns)
    arrived_ns = 0
    for number, due_ns in enumerate(range(first_ns, workload.duration_ns, stream.period_ns)):
        arrived_ns = max(arrived_ns, due_ns + int(rng.random() * camera.jitter_ns))
        factor = camera.bursts.factor_at(due_ns, burst_phase) if camera.bursts else 1.0
        items = {}
        for stage in stream.stages:
            scale = factor if stage.upstream else 1.0
            mean = camera.mean_items.get(stage.name)
            count = round(stage.items * scale) if mean is None else int(rng.poisson(mean * scale))
            items[stage.name] = count if stage.upstream else max(count, 1)
        yield Arrival(stream.id, number, arrived_ns, arrived_ns + stream.slo_ns, items)
