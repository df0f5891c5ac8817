"""Plain torch: the reference that the other backends must agree with."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName
from driftline.inference.backends.interface import Array, OnnxModel, Runner, describe


def as_tensor(array: Array) -> torch.Tensor:
    """Shares the array's memory, unless it is strided or read-only, which torch cannot take."""
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def as_tensors(outputs: torch.Tensor | Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [outputs] if isinstance(outputs, torch.Tensor) else list(outputs)


class TorchRunner:
    """Runs the module itself, not a copy. torch releases the GIL inside each operator."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module.eval()

    def __call__(self, *inputs: Array) -> list[Array]:
        # OpenMP keeps this setting for each thread, and a user's OMP_NUM_THREADS outranks ours.
        if torch.get_num_threads() != 1:
            torch.set_num_threads(1)
        with torch.inference_mode():
            outputs = as_tensors(self._module(*map(as_tensor, inputs)))
            return [output.detach().numpy() for output in outputs]


class TorchBackend:
    name: BackendName = "torch"

    def compile_onnx(self, model: OnnxModel, *, callers: int = 1) -> Runner:
        raise ModelError(
            f"torch cannot run {describe(model)}, which is in ONNX format. "
            "Remove `backend` from the manifest, or set it to onnxruntime or openvino."
        )
