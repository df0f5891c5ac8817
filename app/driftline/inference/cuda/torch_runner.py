"""A torch module on a GPU, with FP16, pinned asynchronous copies and CUDA graphs."""

import logging
import os
from collections.abc import Sequence
from copy import deepcopy
from itertools import accumulate

import torch
from torch import Tensor, nn

from driftline.inference.backends.interface import Array, Precision
from driftline.inference.backends.pytorch import as_tensors
from driftline.inference.cuda.capture_policy import bucket
from driftline.inference.cuda.card import card_of
from driftline.inference.cuda.driver import Gpu
from driftline.inference.cuda.graphs import CaptureError, StreamGraphs

log = logging.getLogger(__name__)

_ALIGNMENT = 256  # As of a tensor that CUDA allocates, which cuDNN's fastest kernels expect.


class TorchGpuRunner:
    """Runs on the partition that the calling thread has entered, else on the whole card.

    Partitions share the weights, which the card's memory may evict between calls. Raises
    `CapacityError` if they are larger than its budget.
    """

    def __init__(
        self, module: nn.Module, gpu: Gpu, precision: Precision, *, capture: bool, name: str = "It"
    ) -> None:
        self._card = card_of(gpu)
        self._module = deepcopy(module).eval().requires_grad_(False)
        packing = _Packing([*self._module.parameters(), *self._module.buffers()])
        self.weights = self._card.memory.add(name, packing.pack(), packing.point_at)
        self._half = precision == "f16" and self._card.device.is_cuda
        self._pads = capture
        self._captures = capture and self._card.device.is_cuda
        if self._captures:
            # transformers' checks of shapes read a value from the card, which ends a capture.
            os.environ.setdefault("TRANSFORMERS_DISABLE_TORCH_CHECK", "1")

    def __call__(self, *inputs: Array) -> list[Array]:
        card = self._card
        count = len(inputs[0])
        size = bucket(count) if self._pads else count
        with card.working() as stream, card.memory.holding([self.weights]) as (held,):
            with torch.no_grad():
                tensors = [_padded(card.device.put(array), size) for array in inputs]
                outputs = self._run(tensors, stream.graphs, held.data_ptr())
            return card.device.take(outputs if size == count else [o[:count] for o in outputs])

    def release(self) -> None:
        self._card.release()

    def _run(self, inputs: Sequence[Tensor], graphs: StreamGraphs, address: int) -> list[Tensor]:
        if self._captures:
            try:
                return graphs.run(self.weights.block.id, address, self._forward, inputs)
            except CaptureError as error:
                log.info("This model runs without CUDA graphs: %s", error)
                self._captures = self._pads = False
        return self._forward(inputs)

    def _forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        kind = self._card.device.where.type
        # Autocast's cache of cast weights is freed on leaving, and a graph would still point at it.
        with torch.autocast(kind, torch.float16, enabled=self._half, cache_enabled=False):
            outputs = as_tensors(self._module(*inputs))
        return [output.float() if output.dtype == torch.float16 else output for output in outputs]


def _padded(batch: Tensor, size: int) -> Tensor:
    """With copies of its last item, which the model is known to take."""
    if len(batch) == size:
        return batch
    return torch.cat([batch, batch[-1:].expand(size - len(batch), *batch.shape[1:])])


class _Packing:
    """Makes a module's tensors views of one tensor of bytes, so that they move in one copy."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors = tensors
        lengths = (-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in tensors)
        *self._starts, self._length = accumulate(lengths, initial=0)

    def pack(self) -> Tensor:
        whole = torch.zeros(self._length, dtype=torch.uint8)
        for tensor, view in zip(self._tensors, self._views(whole), strict=True):
            view.copy_(tensor)
        self.point_at(whole)
        return whole

    def point_at(self, whole: Tensor) -> None:
        for tensor, view in zip(self._tensors, self._views(whole), strict=True):
            tensor.data = view

    def _views(self, whole: Tensor) -> list[Tensor]:
        return [
            whole[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
            for tensor, start in zip(self._tensors, self._starts, strict=True)
        ]
