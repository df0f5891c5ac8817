"""What a transformers detector's settings files say, read without importing transformers."""

from pathlib import Path

import numpy as np

from driftline.domain.arrays import Floats
from driftline.inference.hub import CONFIG, PREPROCESSOR, read_json

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# These share an image processor which, unless told otherwise, only divides by 255.
_UNNORMALISED = ("rt_detr", "rt_detr_v2", "d_fine", "deimv2")


def normalisation(folder: Path) -> tuple[Floats, Floats]:
    """The gain and offset, for each of R, G and B, that turn bytes into the model's input."""
    settings = read_json(folder / PREPROCESSOR) if (folder / PREPROCESSOR).is_file() else {}
    usual = read_json(folder / CONFIG).get("model_type") not in _UNNORMALISED
    rescale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    mean, std = np.zeros(3), np.ones(3)
    if settings.get("do_normalize", usual):
        mean += settings.get("image_mean") or IMAGENET_MEAN
        std *= settings.get("image_std") or IMAGENET_STD
    return (rescale / std).astype(np.float32), (-mean / std).astype(np.float32)


def class_names(folder: Path, count: int | None = None) -> tuple[str, ...]:
    """Names by column. transformers leaves them out of the file when they are its defaults."""
    names = read_json(folder / CONFIG).get("id2label") or {}
    return tuple(str(names.get(str(i), f"LABEL_{i}")) for i in range(count or len(names) or 2))
