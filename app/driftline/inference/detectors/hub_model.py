"""Any transformers object-detection model, as a torch module and as a traced ONNX graph."""

import logging
from pathlib import Path

import torch
import transformers
from torch import nn

from driftline.domain.errors import ModelError
from driftline.inference.backends.export import trace
from driftline.inference.backends.interface import Array, summarise
from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.conversion import Conversion
from driftline.inference.detectors.codecs import STRIDE, queries_agree
from driftline.inference.detectors.hub_config import (
    InputSize,
    class_names,
    has_softmax,
    normalisation,
)
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import cost_ms

log = logging.getLogger(__name__)


class HubModel(nn.Module):
    """From N × H × W × 3 bytes to each query's scores and box, as `QueryCodec` expects."""

    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model = _load(folder)
        self.classes = class_names(folder, self.model.config.num_labels)
        self.has_softmax = has_softmax(folder)
        for name, values in zip(("gain", "offset"), normalisation(folder), strict=True):
            self.register_buffer(name, torch.from_numpy(values).view(1, 3, 1, 1))

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = images.float().permute(0, 3, 1, 2).contiguous() * self.gain + self.offset
        outputs = self.model(pixel_values=pixels)
        logits = outputs.logits.float()
        # A softmax head has one more column, for "no object".
        has_background = logits.shape[-1] > len(self.classes)
        scores = logits.softmax(-1)[..., :-1] if has_background else logits.sigmoid()
        return scores, outputs.pred_boxes.float()

    def takes_any_shape(self) -> bool:
        """Two-stage models pick their queries from the feature map, and a small one has too few."""
        try:
            TorchRunner(self)(dead_leaves(1, 2 * STRIDE, 2 * STRIDE))
        except (RuntimeError, ValueError, IndexError):
            return False
        return True


def _load(folder: Path) -> transformers.PreTrainedModel:
    transformers.logging.set_verbosity_error()
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            folder,
            local_files_only=True,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:  # It raises half a dozen kinds, depending on what is wrong.
        raise ModelError(
            f"{folder} is not an object detector that transformers can load: {summarise(error)}. "
            "Check `source` in the manifest."
        ) from error
    finally:
        # The same switch hides the progress of every later download.
        if had_bars:
            transformers.logging.enable_progress_bar()
    if missing := sorted(report["missing_keys"]):
        raise ModelError(
            f"The weights in {folder} lack {missing[0]}, so part of the detector would be random. "
            "Use a checkpoint that was trained for object detection."
        )
    return model.eval()


def convert_hub_model(folder: Path, size: InputSize, path: Path) -> Conversion:
    model = HubModel(folder)
    reference = TorchRunner(model)
    shape = size.shape or (size.longer_side, size.longer_side)
    pixels = dead_leaves(1, *shape)
    expected = reference(pixels)
    torch_ms = cost_ms(lambda: reference(pixels))
    flexible = size.shape is None and model.takes_any_shape()
    batched = True
    try:
        # A trace can bake in the shape that it saw, and only another shape shows whether it did.
        other = dead_leaves(2, *((3 * STRIDE, 5 * STRIDE) if flexible else shape), seed=1)
        free_axes = {0: "batch", 1: "height", 2: "width"} if flexible else {0: "batch"}
        graph = trace(model, [pixels], free_axes)
        if not _generalises(graph, reference, other):
            graph = trace(model, [pixels], {})
            flexible = batched = False
    except Exception as error:  # torch can still run what it cannot export.
        log.warning("%s will run in torch: it cannot be exported (%s)", folder, summarise(error))
    else:
        path.write_bytes(graph)
    facts = {"classes": model.classes, "flexible": flexible, "batched": batched}
    facts |= {"softmax": model.has_softmax, "size": size}
    return Conversion(facts, pixels, expected, torch_ms)


def _generalises(graph: bytes, reference: TorchRunner, pixels: Array) -> bool:
    from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner

    try:
        return queries_agree(OnnxRuntimeRunner(graph, optimise=False)(pixels), reference(pixels))
    except Exception:  # ONNX Runtime's errors share no narrower base class.
        return False
