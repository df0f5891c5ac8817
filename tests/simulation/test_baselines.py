from dataclasses import replace

import pytest

from driftline.benchmarks.scheduler_workloads import loaded
from driftline.scheduling.scheduler import Scheduler
from driftline.simulation.baselines import BaselineSettings
from driftline.simulation.driver import Simulator
from driftline.simulation.traffic import draw_traffic
from driftline.simulation.tuning import BASELINES, tune
from tests.support.stated_costs import COSTS

ACCURATE = {"student": "student", "trunk": "exit3"}


def run(name, workload, **settings):
    scheduler = Scheduler(BASELINES[name].policy(BaselineSettings(ACCURATE, **settings)))
    return Simulator(workload, scheduler).run(draw_traffic(workload))


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_ends_every_frame_under_overload(name):
    workload = loaded(COSTS, "mixed-slo", 2.0, seconds=2, seed=1)
    score = run(name, workload, batch=2, delay_ms=5, idle_trainers=1)
    assert score.frames == len(draw_traffic(workload))
    assert 0 < score.misses < score.frames
    assert (score.requests == score.batches) == (name == "edf")


def test_a_delay_bounds_the_wait_for_a_batch_that_does_not_fill():
    workload = loaded(COSTS, "steady", 0.05, seconds=6, seed=1)
    workload = replace(workload, cameras=workload.cameras[1:2])
    assert run("fixed-batch", workload, batch=4).count("on_time") == 0
    delayed = run("triton", workload, batch=4, delay_ms=200)
    assert delayed.misses == 0
    assert min(delayed.latencies_ns) > 200e6


def test_a_fixed_share_trains_for_that_share_of_the_time():
    workload = loaded(COSTS, "steady", 0.3, seconds=5, seed=1)
    first = workload.cameras[0]
    hungry = replace(first, drift=replace(first.drift, at_ns=0, steps=10_000))
    workload = replace(workload, cameras=(hungry, *workload.cameras[1:3]))
    usage = run("ekya", workload, training_share=0.25).usage.values()
    assert sum(each.training_ns for each in usage) / 10e9 == pytest.approx(0.25, abs=0.06)


def test_tuning_moves_an_overloaded_baseline_to_a_variant_that_keeps_up():
    workload = loaded(COSTS, "steady", 1.5, seconds=3, seed=1)
    settings, score = tune("edf", workload, draw_traffic(workload))
    assert settings["variants"]["trunk"] == "exit2"
    assert score.goodput > run("edf", workload).goodput
