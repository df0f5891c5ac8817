"""A model's metadata, config and statistics, as Triton's JSON has them."""

from collections.abc import Iterable
from typing import Any

from driftline.domain.manifests import Batching, InstanceGroup
from driftline.domain.serving import BYTES, ServedConfig, TensorSpec
from driftline.serving.model import Model

_PLATFORMS = {"onnxruntime": "onnxruntime_onnx"}
_PRECISIONS = {"f32": "FP32", "f16": "FP16", "int8": "INT8"}


def metadata(model: Model, versions: Iterable[int]) -> dict[str, Any]:
    config = model.config
    batch = [-1] if config.max_batch else []

    def tensor(spec: TensorSpec) -> dict[str, Any]:
        return {"name": spec.name, "datatype": spec.datatype, "shape": [*batch, *spec.dims]}

    return {
        "name": config.name,
        "versions": [str(number) for number in sorted(versions)],
        "platform": _PLATFORMS.get(model.backend, model.backend),
        "inputs": [tensor(spec) for spec in config.inputs],
        "outputs": [tensor(spec) for spec in config.outputs],
    }


def statistics(models: Iterable[Model]) -> dict[str, Any]:
    return {
        "model_stats": [
            {"name": each.config.name, "version": str(each.version), **each.statistics.to_json()}
            for each in models
        ]
    }


def configuration(model: Model) -> dict[str, Any]:
    """What is in force, and the `parameters`, in which authors leave notes for their clients."""
    config = model.config
    described: dict[str, Any] = {
        "name": config.name,
        "platform": _PLATFORMS.get(model.backend, model.backend),
        "backend": model.backend,
        "version_policy": {"specific": {"versions": sorted(config.versions)}},
        "max_batch_size": config.max_batch,
        "input": [
            _tensor(spec) | {"format": f"FORMAT_{spec.layout or 'NONE'}"} for spec in config.inputs
        ],
        "output": [_tensor(spec) for spec in config.outputs],
        "instance_group": [_group(config, n, group) for n, group in enumerate(config.instances)],
    }
    if config.parameters:
        described["parameters"] = {
            key: {"string_value": text} for key, text in config.parameters.items()
        }
    if config.batching:
        described["dynamic_batching"] = _batching(config.batching)
    if config.precision:
        is_cpu = model.backend == "openvino"
        accelerator = {
            "name": "openvino" if is_cpu else "tensorrt",
            "parameters": {"precision_mode": _PRECISIONS[config.precision]},
        }
        key = f"{'cpu' if is_cpu else 'gpu'}_execution_accelerator"
        described["optimization"] = {"execution_accelerators": {key: [accelerator]}}
    return described


def _tensor(spec: TensorSpec) -> dict[str, Any]:
    data_type = f"TYPE_{spec.datatype.replace(BYTES, 'STRING')}"
    described = {"name": spec.name, "data_type": data_type, "dims": list(spec.dims)}
    return (
        described if spec.reshape is None else described | {"reshape": {"shape": [*spec.reshape]}}
    )


def _group(config: ServedConfig, index: int, group: InstanceGroup) -> dict[str, Any]:
    kind, _, gpu = group.device.partition(":")
    resources = [{"name": r.name, "count": r.count, "global": r.is_global} for r in group.resources]
    return {
        "name": f"{config.name}_{index}",
        "kind": f"KIND_{kind.replace('cuda', 'gpu').upper()}",
        "count": group.count,
        "gpus": [int(gpu)] if gpu else [],
        "rate_limiter": {"priority": group.priority, "resources": resources},
    }


def _batching(batching: Batching) -> dict[str, Any]:
    return {
        "preferred_batch_size": list(batching.preferred),
        "max_queue_delay_microseconds": batching.max_delay_us,
        "priority_levels": batching.priority_levels,
        "default_priority_level": batching.default_priority,
        "default_queue_policy": {
            "timeout_action": "DELAY" if batching.lingers else "REJECT",
            "default_timeout_microseconds": batching.timeout_us,
            "allow_timeout_override": batching.may_override_timeout,
            "max_queue_size": batching.max_queue,
        },
    }
