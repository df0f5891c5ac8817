from dataclasses import replace

import pytest

from driftline.benchmarks.scheduler_workloads import loaded
from driftline.scheduling.memory import MemoryManager
from driftline.simulation.paging import LruManager, draw_site, page
from driftline.simulation.simulate import run_ours
from driftline.simulation.traffic import draw_traffic
from tests.support.random_sites import admitted_site
from tests.support.stated_costs import COSTS


def run(workload):
    return run_ours(workload, draw_traffic(workload))


# The last seeds drew sites with no time to spare: long chains, tight SLOs, very unequal needs.
@pytest.mark.parametrize("seed", [*range(12), 13, 45, 50, 80, 84, 138])
def test_an_admitted_site_misses_nothing_when_costs_hold_and_training_adds_no_miss(seed):
    for training in (False, True):
        score = run(admitted_site(seed, training=training))
        assert score.count("on_time") == score.frames > 0


def test_an_admitted_site_does_get_to_train():
    assert sum(run(admitted_site(seed, training=True)).steps > 0 for seed in range(6)) >= 5


@pytest.mark.parametrize("kind", ["steady", "mixed-slo"])
@pytest.mark.parametrize("factor", [10, 50])
def test_a_flooded_camera_leaves_the_others_on_time(kind, factor):
    workload = loaded(COSTS, kind, 0.9, seconds=8, seed=3)
    *others, last = workload.cameras
    flooded = replace(last, mean_items={"type": factor * last.mean_items["type"]})
    score = run(replace(workload, cameras=(*others, flooded)))
    frames = [score.cameras[camera.stream.id] for camera in others]
    assert min(each["on_time"] / each.total() for each in frames) >= 0.99


def test_learning_gets_its_reserve_even_when_the_best_variants_would_fill_the_machine():
    workload = loaded(COSTS, "steady", 1.2, seconds=8, seed=3)
    first, *others = workload.cameras
    hungry = replace(first, drift=replace(first.drift, at_ns=0, steps=10_000))
    score = run(replace(workload, cameras=(hungry, *others)))
    assert sum(usage.training_ns for usage in score.usage.values()) >= 0.15 * 2 * 8e9
    assert score.misses == 0


def test_with_models_three_times_the_budget_it_holds_and_less_moves_than_under_lru():
    blocks, uses = draw_site(12, seconds=5, seed=3)
    budget = sum(block.size_bytes for block in blocks) // 3
    ours, lru = page(MemoryManager(budget), blocks, uses), page(LruManager(budget), blocks, uses)
    assert ours.peak_bytes <= budget
    assert ours.moved_bytes < lru.moved_bytes
