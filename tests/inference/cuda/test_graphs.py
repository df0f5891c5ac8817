"""What follows a capture that fails. The graphs here record nothing, since that takes a GPU."""

import pytest
import torch

from driftline.inference.cuda.capture_policy import REVIEW_RUNS, WARM_RUNS
from driftline.inference.cuda.graphs import CaptureError, StreamGraphs


@pytest.fixture
def made(monkeypatch):
    graphs = []

    class EmptyGraph:
        is_capturing = is_reset = False

        def __init__(self):
            graphs.append(self)

        def capture_begin(self, pool, capture_error_mode):
            self.is_capturing = True

        def capture_end(self):
            self.is_capturing = False

        def reset(self):
            self.is_reset = True

        def replay(self):
            pass

        def pool(self):
            return 1, 0

    monkeypatch.setattr(torch.cuda, "CUDAGraph", EmptyGraph)
    return graphs


def run(graphs, name, forward, times=WARM_RUNS):
    return [graphs.run(name, 0, forward, [torch.ones(2)]) for _ in range(times)][-1]


def fails_in_capture(made, error):
    def forward(inputs):
        if not any(graph.is_capturing for graph in made):
            return [inputs[0] * 2]
        if error:
            raise error
        return [inputs[0] * 3]

    return forward


@pytest.mark.parametrize(
    ("error", "reason"), [(None, "another answer"), (ValueError("it waits"), "it waits")]
)
def test_a_failed_graph_ends_at_once_and_the_streams_others_with_it(made, error, reason):
    graphs = StreamGraphs()
    run(graphs, "sound", list)
    assert len(graphs) == 1
    with pytest.raises(CaptureError, match=reason):
        run(graphs, "unsound", fails_in_capture(made, error))
    assert made[-1].is_reset
    assert len(graphs) == 0


def test_a_capture_without_room_still_answers_and_is_tried_again_after_a_rest(made):
    graphs = StreamGraphs()
    (answer,) = run(graphs, "large", fails_in_capture(made, torch.OutOfMemoryError("no room")))
    assert answer.tolist() == [2, 2]
    run(graphs, "large", list, REVIEW_RUNS - 1)
    assert len(graphs) == 0
    run(graphs, "large", list, 1)
    assert len(graphs) == 1
