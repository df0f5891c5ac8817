from dataclasses import replace
from itertools import pairwise

from driftline.benchmarks import soak_figures
from driftline.benchmarks.soak_figures import SoakPoint
from driftline.benchmarks.soak_plan import Disruption, Disturbance, disturbances


def reading(second):
    """`a` is live from 10 s and drops a frame a second from 200 s. `b` is down for 104-130 s."""
    a = {"warming": 5 * min(second, 10), "dropped": max(second - 200, 0)}
    a["on_time"] = 5 * second - sum(a.values())
    b = {"on_time": second - min(max(second - 100, 0), 30)}
    states = {"a": "live" if second >= 10 else "warming"}
    states["b"] = "offline" if 104 <= second <= 130 else "live"
    leak = 10**6 * max(second - 200, 0)
    return SoakPoint(second, states, {"a": a, "b": b}, 10**7 * min(second, 50), leak, 9, 9, 0)


READINGS = [reading(second) for second in range(301)]


def test_the_plan_follows_its_seed_and_disruptions_come_one_at_a_time():
    plan = list(disturbances("abc", 1800, seed=0))
    assert plan == list(disturbances("abc", 1800, seed=0)) != list(disturbances("abc", 1800, 1))
    assert {each.kind for each in plan[:3]} == set(Disruption)
    assert all(one.end_s + 10 < following.start_s for one, following in pairwise(plan))
    assert 1700 < plan[-1].end_s < 1790


def test_misses_count_from_when_a_camera_went_live():
    [row] = soak_figures.service(READINGS, ["a"])
    assert (row["live_after_s"], row["dropped"]) == (10, 100)
    assert row["on_time"] == round(1350 / 1450, 4)
    assert soak_figures.service(READINGS[:5], ["a"])[0]["on_time"] is None
    assert [row["on_time"] for row in soak_figures.by_minute(READINGS, ["a"])][1:5:3] == [1, 0.8]


def test_growth_leaves_out_the_warm_up_and_sees_a_leak_in_a_child():
    memory = soak_figures.growth(READINGS, lambda r: r.memory_mb)
    assert memory == {"after_warm_up": 500, "at_end": 580.5, "peak": 600, "growth": 0.161}


def test_a_failure_that_went_unseen_is_counted():
    plan = [
        Disturbance(Disruption.STALL, ("b",), 100, 125),
        Disturbance(Disruption.CUT, ("b",), 20, 40),
    ]
    cut, stall, _ = soak_figures.recoveries(READINGS, plan)
    assert (stall["offline_within_s"], stall["back_within_s"], stall["never_offline"]) == (4, 6, 0)
    assert cut["never_offline"] == 1


def test_memory_is_level_only_if_it_stops_growing_and_no_process_is_replaced():
    leaking = soak_figures.second_half_memory(READINGS)
    assert not leaking["is_level"]
    assert 40 < leaking["trend_a_minute"] < 60
    assert soak_figures.second_half_memory(READINGS[:200])["is_level"]
    restarted = [replace(r, pids=frozenset({1, 2 + (r.at_s > 150)})) for r in READINGS[:200]]
    figures = soak_figures.second_half_memory(restarted)
    assert (figures["growth"], figures["processes_ended"], figures["is_level"]) == (0, 1, False)
