"""Runs a workload under Driftline's policy and the baselines."""

from collections.abc import Sequence
from typing import Any

from driftline.scheduling.adaptive import AdaptivePolicy
from driftline.scheduling.admission import CameraLoad, Compute, admit
from driftline.scheduling.scheduler import Scheduler
from driftline.simulation.driver import Simulator
from driftline.simulation.score import SimScore
from driftline.simulation.traffic import Arrival, draw_traffic
from driftline.simulation.tuning import BASELINES, tune
from driftline.simulation.workload import Workload

OURS = "driftline"
POLICIES = (OURS, *BASELINES)


def simulate(workload: Workload) -> dict[str, Any]:
    """The figures of each of the workload's policies, ready for JSON. A seed fixes them all."""
    traffic = draw_traffic(workload)
    policies = {}
    for name in workload.policies:
        if name == OURS:
            refused = refusals(workload)
            policies[name] = {**run_ours(workload, traffic, refused).summary(), "refusals": refused}
        else:
            settings, score = tune(name, workload, traffic)
            policies[name] = {**score.summary(), "settings": settings}
    return {"seconds": workload.duration_ns / 1e9, "seed": workload.seed, "policies": policies}


def run_ours(
    workload: Workload,
    traffic: Sequence[Arrival],
    refused: dict[str, str] | None = None,
    *,
    adapts: bool = True,
) -> SimScore:
    scheduler = Scheduler(AdaptivePolicy(adapts=adapts))
    return Simulator(workload, scheduler, refused=refused or ()).run(traffic)


def refusals(workload: Workload) -> dict[str, str]:
    """The cameras that admission turns away, taken in order, each with the advice that it gets."""
    if not workload.admission:
        return {}
    machine = Compute(workload.partitions, workload.limits.learning_share)
    models, streams = workload.deployed()
    admitted: list[CameraLoad] = []
    refused = {}
    for camera, stream in zip(workload.cameras, streams, strict=True):
        candidate = CameraLoad(stream, camera.decode)
        advice = admit(machine, models, admitted, candidate)
        if advice.fits:
            admitted.append(candidate)
        else:
            refused[stream.id] = advice.message
    return refused
