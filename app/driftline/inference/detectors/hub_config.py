"""What a transformers detector's settings files say, read without importing transformers."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from driftline.domain.arrays import Floats
from driftline.inference.hub import CONFIG, PLAIN_RESNETS, PREPROCESSOR, WEIGHTS, read_json

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
DETR_BACKBONE = "model.backbone.conv_encoder.model"
# These share an image processor which, unless told otherwise, only divides by 255.
_UNNORMALISED = ("rt_detr", "rt_detr_v2", "d_fine", "deimv2")


def normalisation(folder: Path) -> tuple[Floats, Floats]:
    """The gain and offset, for each of R, G and B, that turn bytes into the model's input."""
    settings = read_json(folder / PREPROCESSOR) if (folder / PREPROCESSOR).is_file() else {}
    usual = read_json(folder / CONFIG).get("model_type") not in _UNNORMALISED
    rescale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    mean = np.zeros(3)
    std = np.ones(3)
    if settings.get("do_normalize", usual):
        mean += settings.get("image_mean") or IMAGENET_MEAN
        std *= settings.get("image_std") or IMAGENET_STD
    return (rescale / std).astype(np.float32), (-mean / std).astype(np.float32)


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
