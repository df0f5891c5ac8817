"""The CPU's ONNX Runtime stands in for the GPU's, with the faults that one might have."""

import pytest

from driftline.config.repository import read_model
from driftline.domain.errors import ModelError
from driftline.inference.backends.interface import Target
from driftline.inference.cuda import onnx_runner
from driftline.inference.cuda.stand_in import StandInDriver
from driftline.serving import compiling
from tests.support.model_repository import CONV, add_model


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "find_gpus", StandInDriver().gpus)
    monkeypatch.setattr(onnx_runner, "gpu_precisions", lambda: ["f32"])
    monkeypatch.setattr(onnx_runner, "CUDA", "AbsentExecutionProvider")  # Even beside a real GPU.

    def load(config="", gain=None):
        def build(network, gpu, target):
            exact = network.compile(Target("onnxruntime"))
            return lambda *inputs: [gain * output for output in exact(*inputs)]

        if gain:
            monkeypatch.setattr(compiling, "build_on_gpu", build)
        folder = add_model(tmp_path, "m", CONV, config)
        return compiling.compile_model(read_model(folder), 1, tmp_path, callers=1)

    return load


@pytest.mark.parametrize(("gain", "notes"), [(1, 0), (2, 1)])
def test_a_model_that_answers_otherwise_on_the_gpu_says_so(load, gain, notes):
    model = load(gain=gain)
    assert model.target.device == "cuda:0"
    assert ["answers otherwise" in note for note in model.config.notes] == [True] * notes


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_model_whose_provider_does_not_start_stays_on_the_cpu(load, caplog):
    assert load().gpus == ()
    assert "cannot start Absent" in caplog.text


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_it_is_refused_instead_if_it_asked_for_the_gpu(load):
    with pytest.raises(ModelError, match=r"fails on cuda:0 .*cannot start Absent"):
        load("instance_group { kind: KIND_GPU }")
