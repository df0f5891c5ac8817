import json

from driftline.benchmarks import scheduler as bench
from driftline.simulation.simulate import POLICIES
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


def test_decisions_are_timed():
    figures = bench.decisions(COSTS, cameras=50, seed=1)
    assert 0 < figures["median_us"] <= figures["p99_us"]
