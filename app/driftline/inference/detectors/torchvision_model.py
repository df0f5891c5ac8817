"""torchvision's detectors. Their graphs depend on the data, so they run in torch alone."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn
from torchvision import models

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.interface import summarise

_SLOTS = 300


class TorchvisionModel(nn.Module):
    """From N × H × W × 3 bytes to scores and boxes in fixed slots, as `QueryCodec` expects."""

    def __init__(self, manifest: DetectorManifest) -> None:
        super().__init__()
        known = models.list_models(models.detection)
        if manifest.source not in known:
            raise ModelError(
                f"torchvision has no detector {manifest.source!r}. "
                f"Set `source` in the manifest to one of: {', '.join(known)}."
            )
        published = models.get_model_weights(manifest.source).DEFAULT
        own_classes = manifest.classes if manifest.weights else ()
        # SSD ends in a softmax too, but its scores are as low as a YOLO's.
        self.has_softmax = "rcnn" in manifest.source
        # Label 0 is the background.
        self.classes: tuple[str, ...] = own_classes or tuple(published.meta["categories"][1:])
        self.model = (
            _from_file(manifest.source, manifest.weights, len(self.classes) + 1)
            if manifest.weights
            else _downloaded(manifest.source, published)
        ).eval()
        if self.model.transform.fixed_size is None:
            # It would blow every picture, however small, up to 800 pixels.
            self.model.transform.resize = _keep_size

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = images.permute(0, 3, 1, 2) / 255
        count, _, height, width = pixels.shape
        scores = pixels.new_zeros(count, _SLOTS, len(self.classes) + 1)
        boxes = pixels.new_zeros(count, _SLOTS, 4)
        for row, found in enumerate(self.model(list(pixels))):
            slots = torch.arange(min(len(found["boxes"]), _SLOTS), device=pixels.device)
            scores[row, slots, found["labels"][slots]] = found["scores"][slots].float()
            starts, ends = found["boxes"][slots].float().split(2, dim=1)
            boxes[row, slots] = torch.cat([(starts + ends) / 2, ends - starts], dim=1)
        return scores[..., 1:], boxes / boxes.new_tensor([width, height, width, height])

    def takes_any_shape(self) -> bool:
        return True


def _keep_size(image: torch.Tensor, target: None = None) -> tuple[torch.Tensor, None]:
    return image, target


def _from_file(name: str, path: str, labels: int) -> Any:
    model = models.get_model(name, weights=None, weights_backbone=None, num_classes=labels)
    try:
        model.load_state_dict(load_file(path))
    except Exception as error:  # safetensors and torch raise unrelated kinds.
        raise ModelError(
            f"{path} does not hold safetensors weights of {name} with {labels - 1} classes "
            f"({summarise(error)}). Check `weights` and `classes` in the manifest."
        ) from error
    return model


def _downloaded(name: str, published: Any) -> Any:
    try:
        return models.get_model(name, weights=published)
    except OSError as error:
        raise ModelError(
            f"Cannot download torchvision's weights for {name}: {summarise(error)}. "
            "Check the network, or set `weights` in the manifest to a safetensors file."
        ) from error
    except (RuntimeError, EOFError, UnpicklingError) as error:
        path = Path(torch.hub.get_dir(), "checkpoints", Path(published.url).name)
        path.unlink(missing_ok=True)
        raise ModelError(
            f"The file {path} was damaged ({summarise(error)}). The next try downloads it again."
        ) from error
