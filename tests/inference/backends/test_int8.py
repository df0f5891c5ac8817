import numpy as np
import pytest
import torch
from torch import nn

from driftline.domain.errors import ModelError
from driftline.inference.backends.int8 import quantise
from driftline.inference.backends.open_vino import OpenVinoBackend
from driftline.inference.profiler import outputs_close
from tests.support.tiny_models import to_onnx


def integer_weights(graph):
    constants = [node for node in graph.get_ordered_ops() if node.get_type_name() == "Constant"]
    return [node.data for node in constants if node.data.dtype == np.int8]


@pytest.fixture(scope="module")
def quantised():
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, padding=1),
        nn.Flatten(2),
        nn.Linear(1024, 512),
    )
    inputs = np.random.default_rng(0).uniform(-1, 1, (3, 1, 3, 32, 32)).astype(np.float32)
    graph = OpenVinoBackend().read(to_onnx(module, [inputs[0]]))
    before = quantise(graph, inputs[:2])
    with torch.no_grad():
        expected = [[module(torch.from_numpy(batch)).numpy()] for batch in inputs]
    return module, graph, inputs, before, expected


def test_calibration_hands_back_the_unrounded_answers(quantised):
    *_, before, expected = quantised
    assert all(outputs_close(*pair) for pair in zip(before, expected[:2], strict=True))


def test_it_stays_close_on_input_that_it_was_not_calibrated_on(quantised):
    _, graph, inputs, _, expected = quantised
    (answer,) = OpenVinoBackend().compile_graph(graph)(inputs[2])
    assert 0 < np.linalg.norm(answer - expected[2][0]) < 0.05 * np.linalg.norm(expected[2][0])


def test_weights_fit_seven_bits_so_that_processors_without_vnni_cannot_overflow(quantised):
    weights = integer_weights(quantised[1])
    assert [np.abs(array).max() for array in weights] == [63, 63, 63]


def test_each_kernel_keeps_its_sum(quantised):
    module, graph, *_ = quantised
    exact = module[2].weight.detach().numpy()
    steps = exact / np.abs(exact).max(axis=(1, 2, 3), keepdims=True) * 63
    (rounded,) = (array for array in integer_weights(graph) if array.shape == exact.shape)
    assert np.abs(rounded.sum(axis=(2, 3)) - steps.sum(axis=(2, 3))).max() <= 0.501


def test_a_model_with_nothing_to_round_is_refused():
    batch = np.ones((1, 4), np.float32)
    with pytest.raises(ModelError, match="no layer"):
        quantise(OpenVinoBackend().read(to_onnx(nn.Linear(4, 4), [batch])), [batch])
