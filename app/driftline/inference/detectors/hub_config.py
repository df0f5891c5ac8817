"""What a transformers detector's settings files say, read without importing transformers."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open

from driftline.domain.arrays import Floats
from driftline.domain.manifests import DetectorManifest
from driftline.inference.hub import CONFIG, PLAIN_RESNETS, PREPROCESSOR, WEIGHTS, read_json

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
DETR_BACKBONE = "model.backbone.conv_encoder.model"
# These share an image processor which, unless told otherwise, only divides by 255.
_UNNORMALISED = ("rt_detr", "rt_detr_v2", "d_fine", "deimv2")
_SOFTMAX_HEADS = ("detr", "table-transformer", "yolos")


class InputSize(NamedTuple):
    longer_side: int
    shape: tuple[int, int] | None = None
    """The height and width that every picture is stretched to, if there is one."""


def normalisation(folder: Path) -> tuple[Floats, Floats]:
    """The gain and offset, for each of R, G and B, that turn bytes into the model's input."""
    settings = _processor_settings(folder)
    usual = read_json(folder / CONFIG).get("model_type") not in _UNNORMALISED
    rescale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    mean = np.zeros(3)
    std = np.ones(3)
    if settings.get("do_normalize", usual):
        mean += settings.get("image_mean") or IMAGENET_MEAN
        std *= settings.get("image_std") or IMAGENET_STD
    return (rescale / std).astype(np.float32), (-mean / std).astype(np.float32)


def input_size(manifest: DetectorManifest, folder: Path) -> InputSize:
    """The manifest's size if it gives one, and otherwise what the model was trained on.

    A limit on the longer side only ever lowers the default: DETR's is 1,333 pixels.
    """
    settings = _processor_settings(folder)
    own = settings.get("size")
    if manifest.is_size_given or not settings.get("do_resize", True) or not isinstance(own, dict):
        return InputSize(manifest.size)
    if own.get("height") and own.get("width"):
        return InputSize(max(own["height"], own["width"]), (own["height"], own["width"]))
    longest = max(own.get(key) or 0 for key in ("longest_edge", "max_height", "max_width"))
    return InputSize(min(longest or manifest.size, manifest.size))


def has_softmax(folder: Path) -> bool:
    return read_json(folder / CONFIG).get("model_type") in _SOFTMAX_HEADS


def _processor_settings(folder: Path) -> dict[str, Any]:
    return read_json(folder / PREPROCESSOR) if (folder / PREPROCESSOR).is_file() else {}


def is_plain_detr(folder: Path) -> bool:
    """Whether this is the original architecture on a timm ResNet, under the original names."""
    config = read_json(folder / CONFIG)
    backbone = config.get("backbone_config") or {}
    options = (config.get("backbone_kwargs") or {}) | backbone
    if not (
        config.get("model_type") == "detr"
        and (backbone.get("backbone") or config.get("backbone")) in PLAIN_RESNETS
        and config.get("position_embedding_type", "sine") == "sine"
        and config.get("activation_function", "relu") == "relu"
        and not config.get("dilation")
        and options.get("output_stride") in (None, 32)
        and (options.get("out_indices") or [4])[-1] == 4
        and (folder / WEIGHTS).is_file()
    ):
        return False
    with safe_open(folder / WEIGHTS, "numpy") as weights:
        landmarks = (
            f"{DETR_BACKBONE}.conv1.weight",
            "model.encoder.layers.0.self_attn.out_proj.weight",
            "model.decoder.layers.0.fc1.weight",
            "class_labels_classifier.weight",
        )
        return set(landmarks) <= set(weights.keys()) and all(
            weights.get_slice(name).get_dtype() == "F32" for name in landmarks
        )


def class_names(folder: Path, count: int | None = None) -> tuple[str, ...]:
    """Names by column. transformers leaves them out of the file when they are its defaults."""
    names = read_json(folder / CONFIG).get("id2label") or {}
    return tuple(str(names.get(str(i), f"LABEL_{i}")) for i in range(count or len(names) or 2))
