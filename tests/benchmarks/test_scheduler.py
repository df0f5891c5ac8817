import json

from driftline.benchmarks import scheduler as bench
from driftline.benchmarks.scheduler_gpu import BY_NEED, EQUAL, LAYOUTS, compare_on_gpu, gpu_site
from driftline.simulation.simulate import POLICIES, run_ours
from driftline.simulation.traffic import draw_traffic
from tests.support.stated_costs import COSTS


def test_the_comparison_covers_nine_workloads_and_sums_their_misses():
    report = json.loads(json.dumps(bench.compare(COSTS, seconds=0.15, seed=1)))
    assert len({(row["kind"], row["load"]) for row in report["workloads"]}) == 9
    for name in POLICIES:
        rows = [row["policies"][name] for row in report["workloads"]]
        assert report["misses"][name] == sum(row["misses"] for row in rows)
        assert all(row["goodput"] > 0 for row in rows)


def test_adapting_removes_most_of_the_misses_that_overruns_cause():
    assert bench.overruns(COSTS, seconds=5, seed=1)["misses_removed"] >= 0.6


def test_the_simulated_gpu_is_reported_for_every_layout_as_assumed():
    report = json.loads(json.dumps(compare_on_gpu(0.4, seeds=(1, 2), sizes=(1,))))
    assert "every cost is assumed" in report["method"]
    assert [row["shares"] for row in report["sites"]] == [x for x in LAYOUTS for _ in range(2)]
    assert all(0 < row["goodput"] <= 1 for row in report["sites"])


def test_shares_by_need_carry_and_train_a_site_that_equal_shares_cannot():
    sites = (gpu_site(5, layout, seconds=3, seed=0) for layout in (BY_NEED, EQUAL))
    by_need, equal = (run_ours(site, draw_traffic(site)) for site in sites)
    assert by_need.misses == 0 < equal.misses
    assert by_need.steps > equal.steps


def test_decisions_are_timed():
    figures = bench.decisions(COSTS, cameras=50, seed=1)
    assert 0 < figures["median_us"] <= figures["p99_us"]
