from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.inference.cuda.partitions import Need, current_partition, open_partitions
from driftline.scheduling.shares import apportion

NEEDS = [Need("serving", 3), Need("learning", 1, urgent=False)]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0.001, 100), min_size=1, max_size=8), st.integers(0, 60))
def test_every_group_is_dealt_and_nobody_gets_none_or_much_too_many(amounts, spare):
    groups = len(amounts) + spare
    counts = apportion(groups, amounts)
    assert sum(counts) == groups
    for count, amount in zip(counts, amounts, strict=True):
        assert 1 <= count <= groups * amount / sum(amounts) + 1


def test_one_split_gives_disjoint_partitions_that_use_the_whole_gpu(driver):
    serving, learning = open_partitions(driver.cards[0], NEEDS, driver)
    assert driver.splits == 1
    assert sorted(driver.green[serving.stream] + driver.green[learning.stream]) == list(range(132))
    assert (serving.kind, serving.share, learning.share) == (
        "CUDA green context",
        100 / 132,
        32 / 132,
    )


def test_leftovers_that_the_driver_will_not_join_stay_out_of_the_shares(driver):
    driver.takes_leftovers = False
    shares = [partition.share for partition in open_partitions(driver.cards[0], NEEDS, driver)]
    assert shares == [96 / 132, 32 / 132]


@pytest.mark.parametrize("fault", [{"can_split": False}, {"max_contexts": 1}])
def test_without_green_contexts_there_are_prioritised_streams_and_nothing_leaks(driver, fault):
    vars(driver).update(fault)
    partitions = open_partitions(driver.cards[0], NEEDS, driver)
    assert [(p.kind, p.share) for p in partitions] == [("CUDA stream", 1.0)] * 2
    assert (driver.priorities[-2:], driver.green) == ([-1, 0], {})


def test_more_needs_than_groups_share_the_gpu_through_streams(driver):
    partitions = open_partitions(driver.cards[0], [Need(str(n), 1) for n in range(17)], driver)
    assert {partition.kind for partition in partitions} == {"CUDA stream"}


def test_a_partition_is_current_only_for_the_thread_inside_it(driver):
    serving, _ = open_partitions(driver.cards[0], NEEDS, driver)
    with ThreadPoolExecutor(1) as pool, serving.enter():
        assert current_partition() is current_partition(driver.cards[0]) is serving
        assert current_partition(driver.cards[1]) is None
        assert pool.submit(current_partition).result() is None
    assert current_partition() is None
