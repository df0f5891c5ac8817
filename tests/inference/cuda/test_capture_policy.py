import torch

from driftline.inference.cuda.capture_mode import CaptureMode
from driftline.inference.cuda.capture_policy import (
    MAX_GRAPHS,
    REVIEW_RUNS,
    WARM_RUNS,
    CapturePolicy,
    bucket,
)

SHAPES = [shape for shape in range(100) for _ in range(WARM_RUNS)]


def test_only_a_shape_that_keeps_coming_is_captured():
    policy = CapturePolicy()
    assert not any(policy.should_capture(shape) for shape in range(5000))
    assert [policy.should_capture("frame") for _ in range(WARM_RUNS)] == [False, False, True]


def test_batches_of_up_to_64_need_twelve_graphs_and_are_never_half_padding():
    assert len({bucket(batch) for batch in range(1, 65)}) == 12
    assert all(batch <= bucket(batch) < 1.5 * batch for batch in range(1, 500))


def test_graphs_are_bounded_and_begin_again_once_most_are_no_longer_used():
    for in_use, starts_again in ((MAX_GRAPHS, False), (5, True)):
        policy = CapturePolicy()
        assert sum(map(policy.should_capture, SHAPES)) == MAX_GRAPHS
        for run in range(REVIEW_RUNS):
            policy.replayed(run % in_use)
        assert policy.should_start_again() == starts_again


def test_after_memory_ran_out_graphs_rest_and_then_come_back():
    policy = CapturePolicy()
    policy.start_again(after_rest=True)
    answers = [policy.should_capture("frame") for _ in range(REVIEW_RUNS)]
    assert answers.index(True) == REVIEW_RUNS - 1


def test_a_capture_keeps_what_it_borrows_but_not_weights_or_what_it_made():
    weights, cached = torch.ones(4), torch.ones(2)
    mode = CaptureMode(weights.data_ptr())
    with mode:
        made = torch.cat([weights[2:] * 2, cached])
        made[1] = 7
    assert made.tolist() == [2, 7, 1, 1]
    assert [id(each) for each in mode.borrowed] == [id(cached)]
