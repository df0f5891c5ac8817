import pytest

from driftline.scheduling.costs import CostCurve, LiveCost
from driftline.scheduling.regression import CostPoint, fit_curve

MS = 1_000_000


@pytest.mark.parametrize(
    "curve",
    [
        CostCurve(2 * MS, 1 * MS, exponent=0.8, serial=0.3, tail=1.2),
        CostCurve(0, 5 * MS, exponent=1.2, serial=0.0, tail=1.0),
    ],
)
def test_the_regression_predicts_sizes_and_shares_that_it_was_not_shown(curve):
    fitted = fit_curve(
        [
            CostPoint(items, curve.typical_ns(items, share), curve.worst_ns(items, share), share)
            for items in (1, 2, 4, 8, 16)
            for share in (0.25, 1.0)
        ]
    )
    assert fitted.worst_ns(32, 0.5) == pytest.approx(curve.worst_ns(32, 0.5), rel=0.01)


def test_a_stall_in_the_profile_does_not_bend_the_curve():
    timings = [CostPoint(n, n * MS, n * MS * (100 if n == 2 else 1.1)) for n in (1, 2, 4, 8)]
    assert fit_curve(timings).worst_ns(2) == pytest.approx(2.2 * MS)


def test_noisy_timings_never_give_a_cost_that_falls_with_the_batch_size():
    curve = fit_curve([CostPoint(1, 5 * MS, 5 * MS), CostPoint(2, 4 * MS, 4 * MS)])
    assert curve.worst_ns(100) >= curve.worst_ns(1) > 0


def test_a_curve_needs_measurements():
    with pytest.raises(ValueError, match="positive"):
        fit_curve([])


def after(times_ms):
    cost = LiveCost(CostCurve(item_ns=5 * MS))
    for time_ms in times_ms:
        cost.observe(time_ms * MS, 1, 1.0, 0)
    return cost


def test_one_stall_barely_moves_the_live_estimate():
    assert after([5] * 20 + [105]).worst_ns() < 6 * MS


@pytest.mark.parametrize("time_ms", [1, 20])
def test_the_live_estimate_follows_a_lasting_change(time_ms):
    assert after([time_ms] * 30).typical_ns() == pytest.approx(time_ms * MS, rel=0.05)


def test_the_worst_case_covers_slow_runs_that_keep_coming():
    assert after([5, 5, 5, 5, 9] * 20).worst_ns() >= 9 * MS
