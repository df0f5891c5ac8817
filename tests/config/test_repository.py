import pytest

from driftline.config.manifests import load_manifest
from driftline.config.repository import model_folders, parse_resources, read_model
from driftline.domain.errors import ConfigError
from driftline.domain.manifests import Batching, InstanceGroup, Resource
from driftline.domain.serving import TensorSpec, WarmInput, WarmUp
from tests.support.model_repository import CONV, add_model

PBTXT = """
name: "m"  # Comments are allowed.
platform: "onnxruntime_onnx"
max_batch_size: 16
input [ { name: "pixels", data_type: TYPE_FP32, dims: [ 3, -1, -1 ] } ]
instance_group [ {
  count: 2, kind: KIND_GPU, gpus: [ 0, 1 ]
  rate_limiter { priority: 2, resources [ { name: "memory", count: 4, global: true } ] }
} ]
dynamic_batching {
  preferred_batch_size: [ 8, 4 ]
  max_queue_delay_microseconds: 100
  default_queue_policy {
    timeout_action: DELAY, default_timeout_microseconds: 5000, max_queue_size: 9
  }
}
optimization { execution_accelerators { gpu_execution_accelerator: [ {
  name: "tensorrt", parameters { key: "precision_mode", value: "FP16" }
} ] } }
model_warmup [ { name: "dark", batch_size: 2, inputs {
  key: "pixels", value { data_type: TYPE_FP32, dims: [ 3, 8, 8 ], zero_data: true }
} } ]
"""
SHARED_YAML = """
max_batch_size: 16
instance_group:
  - count: 2
    kind: gpu
    gpus: [0, 1]
    rate_limiter: {priority: 2, resources: [{name: memory, count: 4, global: true}]}
dynamic_batching:
  preferred_batch_size: [8, 4]
  max_queue_delay_microseconds: 100
  default_queue_policy:
    {timeout_action: delay, default_timeout_microseconds: 5000, max_queue_size: 9}
optimization:
  execution_accelerators:
    gpu_execution_accelerator: [{name: tensorrt, parameters: {precision_mode: FP16}}]
model_warmup:
  - name: dark
    batch_size: 2
    inputs: {pixels: {data_type: FP32, dims: [3, 8, 8], zero_data: true}}
"""
INSTANCES = tuple(
    InstanceGroup(2, device, 2, (Resource("memory", 4, True),)) for device in ("cuda:0", "cuda:1")
)
BATCHING = Batching((4, 8), 100, 9, 5000, lingers=True)


def test_pbtxt_and_yaml_say_the_same(tmp_path):
    folder = add_model(tmp_path, "m", CONV, PBTXT)
    config = read_model(folder)
    assert (config.max_batch, config.instances, config.batching) == (16, INSTANCES, BATCHING)
    assert (config.backend, config.precision, config.notes) == ("onnxruntime", "f16", ())
    assert config.inputs == (TensorSpec("pixels", "FP32", (3, -1, -1)),)
    assert config.warm_ups == (
        WarmUp("dark", 2, 1, {"pixels": WarmInput("FP32", (3, 8, 8), "zero")}),
    )

    inputs = "input: [{name: pixels, data_type: FP32, dims: [3, -1, -1]}]"
    (folder / "config.yaml").write_text(SHARED_YAML + inputs)
    with pytest.raises(ConfigError, match="Keep one"):
        read_model(folder)
    (folder / "config.pbtxt").unlink()
    assert read_model(folder) == config


def test_a_pipelines_manifest_takes_the_same_settings(write, caplog):
    manifest = load_manifest(write("m.yaml", "kind: classifier\nsource: a/b" + SHARED_YAML))
    assert (manifest.instances, manifest.batching, manifest.precision) == (
        INSTANCES,
        BATCHING,
        "f16",
    )
    assert "model_warmup: this has no effect" in caplog.text


@pytest.mark.parametrize(
    ("policy", "versions"),
    [
        ("", [10]),
        ("version_policy { latest { num_versions: 2 } }", [2, 10]),
        ("version_policy { all { } }", [1, 2, 10]),
        ("version_policy { specific { versions: [ 1 ] } }", [1]),
    ],
)
def test_the_version_policy_chooses_among_the_numbered_folders(tmp_path, policy, versions):
    folder = add_model(tmp_path, "m", CONV, policy, (1, 2, 10, "011", "old"))
    assert list(read_model(folder).versions) == versions


def test_each_setting_that_only_tunes_triton_is_named(tmp_path):
    config = """
    parameters { key: "intra_op_thread_count" value: { string_value: "4" } }
    dynamic_batching { preserve_ordering: true }
    instance_group [ { kind: KIND_CPU } ]
    optimization {
      graph { level: 1 }
      execution_accelerators { gpu_execution_accelerator: [ { name: "tensorrt" } ] }
    }"""
    notes = "\n".join(read_model(add_model(tmp_path, "m", CONV, config)).notes)
    for name in ("intra_op_thread_count", "preserve_ordering", "optimization.graph", "tensorrt"):
        assert name in notes


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("\nmax_batch_sise: 4", "line 2.*max_batch_sise"),
        ("input [ {", r"config\.pbtxt"),
        ('name: "other"', "line 1: name: this must be 'm'"),
        ('platform: "tensorrt_plan"', "does not support 'tensorrt_plan'"),
        ("instance_group { kind: KIND_MODEL }", r"instance_group\[0\]\.kind"),
        (
            "sequence_batching { } model_transaction_policy { decoupled: true }",
            "sequence_batching, model_transaction_policy.decoupled",
        ),
        ('input { name: "x" data_type: TYPE_FP32 optional: true }', "support input.optional"),
        ('input { name: "x" data_type: TYPE_BF16 }', "support 'BF16'"),
        ("max_batch_size: 4 dynamic_batching { preferred_batch_size: 8 }", "above max_batch_size"),
        ("dynamic_batching { priority_levels: 2 }", "default_priority_level"),
        ("version_policy { specific { versions: 7 } }", "no such file"),
        ('default_model_filename: "../../other/1/model.onnx"', "a file inside"),
        (
            "optimization { execution_accelerators { cpu_execution_accelerator { name: 'openvino'"
            " parameters { key: 'precision' value: 'FP16' } } } }",
            "FP32 or INT8",
        ),
    ],
)
def test_a_config_that_cannot_be_served_names_its_setting(tmp_path, config, message):
    with pytest.raises(ConfigError, match=message):
        read_model(add_model(tmp_path, "m", CONV, config))


def test_a_model_with_a_source_takes_no_version_policy(tmp_path):
    config = "{source: 1/model.onnx, version_policy: {all: {}}}"
    with pytest.raises(ConfigError, match="has no versions"):
        read_model(add_model(tmp_path, "m", CONV, config, config_name="config.yaml"))


def test_a_clients_config_cannot_name_a_file_elsewhere(tmp_path):
    folder = add_model(tmp_path, "m", CONV)
    for key in ("source", "Source"):
        with pytest.raises(ConfigError, match="only a config in the repository"):
            read_model(folder, f'{{"{key}": "{folder}/1/model.onnx"}}')


def test_a_wrong_repository_or_resource_is_explained(tmp_path):
    folder = add_model(tmp_path, "m", CONV, "")
    (tmp_path / ".git").mkdir()
    assert model_folders(tmp_path) == {"m": folder}
    assert parse_resources(["memory:8"]) == {"memory": 8}
    for attempt, message in (
        (lambda: model_folders(folder), "one model's folder"),
        (lambda: model_folders(tmp_path / "missing"), "Cannot read"),
        (lambda: parse_resources(["memory"]), "NAME:COUNT"),
    ):
        with pytest.raises(ConfigError, match=message):
            attempt()


def test_the_accelerator_cuda_is_noted_and_leaves_tensorrt_in_force(tmp_path):
    config = """optimization { execution_accelerators { gpu_execution_accelerator: [
      { name: "tensorrt" parameters { key: "precision_mode" value: "FP16" } },
      { name: "cuda" parameters { key: "cudnn_conv_algo_search" value: "1" } } ] } }"""
    read = read_model(add_model(tmp_path, "m", CONV, config))
    assert read.precision == "f16"
    assert "use cuda anyway" in read.notes[0]


def test_parameters_in_yaml_are_text_with_or_without_tritons_wrapping(tmp_path):
    config = "parameters: {Batch-Id: 007, note: {string_value: no}, empty: {}}"
    read = read_model(add_model(tmp_path, "m", CONV, config, config_name="config.yaml"))
    assert read.parameters == {"Batch-Id": "007", "note": "no", "empty": ""}
