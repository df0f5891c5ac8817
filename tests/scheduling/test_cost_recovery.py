import pytest

from driftline.scheduling.costs import CostCurve, LiveCost

S = 1_000_000_000


@pytest.mark.parametrize(
    ("is_last_resort", "after_s", "is_back"),
    [(True, 1, False), (True, 3, True), (False, 3, False), (False, 30, True)],
)
def test_work_that_a_slow_spell_priced_out_is_tried_again(is_last_resort, after_s, is_back):
    cost = LiveCost(CostCurve(item_ns=S / 10))
    for _ in range(20):
        cost.observe(S, 1, 1.0, 0)
    cost.recover(after_s * S, is_last_resort=is_last_resort)
    assert (cost.worst_ns() <= S / 10) == is_back
