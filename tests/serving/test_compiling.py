import numpy as np
import pytest

from driftline.config.repository import read_model
from driftline.domain.errors import ModelError
from driftline.serving.compiling import compile_model
from driftline.serving.tensor_model import Batcher
from tests.support.model_repository import CONV, LOOKUP, SPIN, add_model, onnx_runtime_says

INT8 = """optimization { execution_accelerators { cpu_execution_accelerator {
    name: "openvino" parameters { key: "precision" value: "INT8" } } } }
"""
QUEUE_OF_TWO = "default_queue_policy { max_queue_size: 2 }"


def compiled(folder, cache):
    model = compile_model(read_model(folder), 1, cache, callers=1)
    Batcher(model).warm_up()
    return model


def tensor(role, name, data_type="FP32", dims="3, -1, -1"):
    return f'{role} {{ name: "{name}" data_type: TYPE_{data_type} dims: [ {dims} ] }}\n'


def warm_up(name, data_type, dims, data):
    value = f"data_type: TYPE_{data_type} dims: [ {dims} ] {data}"
    return f'model_warmup {{ name: "first" inputs {{ key: "{name}" value {{ {value} }} }} }}'


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (tensor("input", "image"), "'image' is not in the model, which has pixels"),
        (tensor("input", "pixels"), r"\[-1, 3, -1, -1\] in the model, but \[3, -1, -1\]"),
        ("max_batch_size: 2 " + tensor("input", "pixels", "FP16"), "is FP32, not FP16"),
        ("max_batch_size: 2 " + tensor("output", "scores", dims="5"), r"but \[-1, 5\]"),
        (warm_up("pixels", "FP32", "4, 8, 8", "zero_data: true"), "model_warmup 'first'"),
        (warm_up("pixels", "FP32", "3, 8, 8", 'input_data_file: "none"'), "No such file"),
        (INT8, "typical data"),
        ("instance_group { kind: KIND_GPU gpus: 99 }", "cuda:99"),
        ("instance_group { kind: KIND_GPU gpus: 99 }", "`instance_group` to KIND_AUTO"),
    ],
)
def test_a_config_that_does_not_suit_its_model_is_refused(tmp_path, config, message):
    with pytest.raises(ModelError, match=message):
        compiled(add_model(tmp_path, "m", CONV, config), tmp_path)


def test_a_model_that_fails_its_warm_up_is_not_loaded(tmp_path):
    config = warm_up("index", "INT64", "", 'input_data_file: "beyond"')
    folder = add_model(tmp_path, "m", LOOKUP, config)
    (folder / "warmup").mkdir()
    (folder / "warmup/beyond").write_bytes(np.int64(99).tobytes())
    with pytest.raises(ModelError, match="failed on its model_warmup 'first'"):
        compiled(folder, tmp_path)


@pytest.mark.parametrize(
    ("setting", "notes"), [("preferred_batch_size: 4", 1), ("", 1), (QUEUE_OF_TWO, 0)]
)
def test_batching_that_can_form_no_batch_is_named(tmp_path, setting, notes):
    model = compiled(add_model(tmp_path, "m", SPIN, f"dynamic_batching {{ {setting} }}"), tmp_path)
    assert ["forms no batches" in note for note in model.config.notes] == [True] * notes


def test_int8_takes_its_ranges_from_the_warm_up(tmp_path):
    config = INT8 + warm_up("pixels", "FP32", "3, 32, 32", "random_data: true")
    model = compiled(add_model(tmp_path, "m", CONV, config), tmp_path)
    pixels = np.random.default_rng(1).random((1, 3, 16, 16), np.float32)
    expected = onnx_runtime_says(CONV, pixels=pixels)["maps"]
    assert (
        1e-4 < np.linalg.norm(model.runner(pixels)[0] - expected) / np.linalg.norm(expected) < 0.05
    )


def test_a_timm_classifier_gives_timms_logits_on_every_backend(tmp_path, model_cache):
    pixels = np.random.default_rng(0).normal(size=(2, 3, 64, 64)).astype(np.float32)
    logits = {}
    for backend in ("torch", "onnxruntime", "openvino"):
        config = (
            f"{{kind: classifier, source: timm/resnet18.a1_in1k, size: 64, backend: {backend}}}"
        )
        (tmp_path / "config.yaml").write_text(config)
        (logits[backend],) = compiled(tmp_path, model_cache).runner(pixels)
        np.testing.assert_allclose(logits[backend], logits["torch"], atol=1e-3)
    assert logits["torch"].shape == (2, 1000)
