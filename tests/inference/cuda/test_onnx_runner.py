import numpy as np
from torch import nn

from driftline.inference.backends.export import trace
from driftline.inference.cuda.onnx_runner import CUDA, TENSORRT, providers, shape_profile
from tests.support.small_net import SmallNet, small_inputs


def test_one_engine_covers_every_shape_and_fixed_axes_stay_fixed(tmp_path):
    path, example = tmp_path / "net.onnx", [np.zeros((1, 3, 64, 96), np.float32)]
    path.write_bytes(trace(nn.ReLU(), example, {0: "batch", 2: "height"}))
    assert shape_profile(path, (8, 3, 1280, 1280)) == {
        "trt_profile_min_shapes": "input_0:1x3x32x96",
        "trt_profile_opt_shapes": "input_0:4x3x640x96",
        "trt_profile_max_shapes": "input_0:8x3x1280x96",
    }
    path.write_bytes(trace(nn.ReLU(), example, {}))
    assert shape_profile(path, (8, 3, 1280, 1280)) == {}


def test_tensorrt_and_its_fallback_share_the_partitions_device_and_stream(driver):
    chain = providers(driver.cards[1], 48, {})
    assert [name for name, _ in chain] == [TENSORRT, CUDA, "CPUExecutionProvider"]
    assert {(o["device_id"], o["user_compute_stream"]) for _, o in chain[:2]} == {("1", "48")}
    assert "has_user_compute_stream" not in chain[0][1]


def test_a_model_with_a_second_free_input_gets_no_profile_that_tensorrt_would_refuse(tmp_path):
    path = tmp_path / "net.onnx"
    path.write_bytes(trace(SmallNet(), small_inputs(), {0: "batch"}))
    assert shape_profile(path, (8, 3, 16, 16)) == {}
