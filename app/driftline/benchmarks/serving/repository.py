"""The settings that are compared, as models in a repository."""

from pathlib import Path
from typing import Any

import yaml

SOURCE = "timm/resnet18.a1_in1k"
BASELINE = "baseline"
ACCELERATED = "openvino"
MAX_BATCH = 8

_BATCHING: dict[str, Any] = {"dynamic_batching": {}}
_TWO = {"instance_group": [{"count": 2}]}


def _openvino(precision: str) -> dict[str, Any]:
    accelerator = {"name": "openvino", "parameters": {"precision": precision}}
    accelerators = {"execution_accelerators": {"cpu_execution_accelerator": [accelerator]}}
    return {"backend": "onnxruntime", "optimization": accelerators, **_TWO, **_BATCHING}


SETTINGS: dict[str, dict[str, Any]] = {
    BASELINE: {},
    "dynamic-batching": _BATCHING,
    "two-instances": _TWO,
    ACCELERATED: _openvino("FP32"),
    "openvino-int8": _openvino("INT8"),
}


def model_name(setting: str, size: int) -> str:
    return f"{setting}-{size}"


def write_model(folder: Path, size: int, changes: dict[str, Any]) -> None:
    """The baseline, with these changes."""
    config = {
        "kind": "classifier",
        "source": SOURCE,
        "size": size,
        "backend": "torch",
        "max_batch_size": MAX_BATCH,
        "instance_group": [{"count": 1}],
    }
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config | changes), encoding="utf-8")
