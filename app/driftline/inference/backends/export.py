"""Turns a torch module into an ONNX model."""

import io
import threading
import warnings
from collections.abc import Mapping, Sequence

import torch
from torch import nn

from driftline.inference.backends.interface import OPSET, Array
from driftline.inference.backends.pytorch import as_tensor

# The exporter keeps its state in torch's own globals.
_EXPORTING = threading.Lock()


def trace(
    module: nn.Module,
    examples: Sequence[Array],
    free_axes: Mapping[int, str],
    *,
    keep_weights_apart: bool = False,
) -> bytes:
    """Export a module that no other thread is using. Inputs may vary along `free_axes`.

    With `keep_weights_apart` nothing is folded or merged: each entry of the state dict that the
    module reads becomes an initializer, and an input, of the same name.
    """
    names = [f"input_{index}" for index in range(len(examples))]
    buffer = io.BytesIO()
    with _EXPORTING, warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            tuple(map(as_tensor, examples)),
            buffer,  # type: ignore[arg-type]
            input_names=names,
            dynamic_axes={name: dict(free_axes) for name in names},
            opset_version=OPSET,
            do_constant_folding=not keep_weights_apart,
            keep_initializers_as_inputs=keep_weights_apart,
            # The tracer starts in a fraction of the time that torch.export takes.
            dynamo=False,
        )
    return buffer.getvalue()
