from driftline.inference.cuda.capture_policy import MAX_GRAPHS, WARM_RUNS, CapturePolicy


def test_only_a_shape_that_keeps_coming_is_captured():
    policy = CapturePolicy()
    assert not any(policy.should_capture(shape) for shape in range(5000))
    assert [policy.should_capture("frame") for _ in range(WARM_RUNS)] == [False, False, True]


def test_graphs_are_bounded_and_end_once_they_have_failed():
    shapes = [shape for shape in range(100) for _ in range(WARM_RUNS)]
    assert sum(map(CapturePolicy().should_capture, shapes)) == MAX_GRAPHS
    failed = CapturePolicy()
    failed.give_up()
    assert not any(map(failed.should_capture, shapes))
