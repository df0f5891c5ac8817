"""A torch module on a GPU, with FP16, pinned asynchronous copies and CUDA graphs."""

import logging
import threading
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from driftline.inference.backends.interface import Array, Precision, summarise
from driftline.inference.backends.pytorch import as_tensor, as_tensors
from driftline.inference.cuda.capture_policy import CapturePolicy
from driftline.inference.cuda.driver import Gpu
from driftline.inference.cuda.partitions import current_partition
from driftline.inference.cuda.recovery import GpuMemoryError

log = logging.getLogger(__name__)

# torch allows one capture at a time in a process.
_CAPTURING = threading.Lock()


@dataclass(frozen=True, slots=True, eq=False)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]


class TorchGpuRunner:
    """Runs on the partition that the calling thread has entered, else on a stream of its own.

    Partitions share the weights. Each has its own graphs, since a graph keeps to the
    multiprocessors of the stream that it was captured on.
    """

    def __init__(self, module: nn.Module, gpu: Gpu, precision: Precision, *, capture: bool) -> None:
        self._gpu = gpu
        self._half = precision == "f16"
        self._module = deepcopy(module).eval().to(gpu.device)
        torch.cuda.synchronize(gpu.index)
        self._own_stream = torch.cuda.Stream(gpu.index)  # type: ignore[no-untyped-call]
        self._own_stream_busy = threading.Lock()
        self._policy = CapturePolicy(enabled=capture)
        self._recordings: dict[Hashable, _Recording] = {}

    def __call__(self, *inputs: Array) -> list[Array]:
        entered = current_partition(self._gpu) is not None
        try:
            with (
                nullcontext() if entered else self._own_stream_busy,
                nullcontext() if entered else torch.cuda.stream(self._own_stream),
                torch.no_grad(),
            ):
                return self._run(inputs, torch.cuda.current_stream(self._gpu.index))
        except RuntimeError as error:
            # cuBLAS and cuDNN report their own failed allocations as plain errors.
            if "out of memory" in str(error) or "ALLOC" in str(error):
                raise GpuMemoryError(summarise(error)) from error
            raise

    def release(self) -> None:
        self._policy.give_up()
        with _CAPTURING:
            self._recordings.clear()
            torch.cuda.empty_cache()

    def _run(self, inputs: Sequence[Array], stream: torch.cuda.Stream) -> list[Array]:
        # torch keeps a pool of pinned blocks, so these cost a copy and no allocation.
        pinned = [as_tensor(array).pin_memory() for array in inputs]
        key = (stream.cuda_stream, *((array.shape, array.dtype) for array in inputs))
        if recording := self._recordings.get(key):
            for fixed, tensor in zip(recording.inputs, pinned, strict=True):
                fixed.copy_(tensor, non_blocking=True)
            recording.graph.replay()
            outputs = recording.outputs
        else:
            on_device = [tensor.to(self._gpu.device, non_blocking=True) for tensor in pinned]
            outputs = self._forward(on_device)
            if self._policy.should_capture(key):
                self._capture(key, on_device, outputs)
        results = [
            torch.empty(o.shape, dtype=o.dtype, pin_memory=True).copy_(o, non_blocking=True)
            for o in outputs
        ]
        # A blocking event puts the thread to sleep, where waiting on the stream would spin a core.
        done = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
        done.record(stream)
        done.synchronize()
        return [result.numpy().copy() for result in results]

    def _forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # Autocast's cache of cast weights is freed on leaving, and a graph would still point at it.
        with torch.autocast("cuda", torch.float16, enabled=self._half, cache_enabled=False):
            outputs = as_tensors(self._module(*inputs))
        return [output.float() if output.dtype == torch.float16 else output for output in outputs]

    def _capture(self, key: Hashable, inputs: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            with _CAPTURING:
                # Other partitions go on launching and allocating meanwhile.
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    outputs = self._forward(inputs)
                finally:
                    graph.capture_end()
            graph.replay()
            torch.testing.assert_close(outputs, list(expected), rtol=0.01, atol=0.01)
        except (RuntimeError, AssertionError) as error:
            log.info("This model runs without CUDA graphs: %s", summarise(error))
            self._policy.give_up()
        else:
            self._recordings[key] = _Recording(graph, inputs, outputs)
