"""One stream's CUDA graphs, whichever models they are of.

A graph keeps to the multiprocessors of the stream that captured it. A stream's graphs end together,
since ending one frees the cuBLAS workspace that the others point at (PyTorch's issue 193402).
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from driftline.inference.backends.interface import summarise
from driftline.inference.cuda.capture_mode import CaptureMode
from driftline.inference.cuda.capture_policy import CapturePolicy

Forward = Callable[[Sequence[Tensor]], list[Tensor]]

# torch allows one capture at a time in a process.
_CAPTURING = threading.Lock()


class CaptureError(Exception):
    """The model cannot be a graph."""


@dataclass(frozen=True, slots=True, eq=False)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    outputs: list[Tensor]
    borrowed: list[Tensor]


class StreamGraphs:
    """For the thread that has the stream to itself."""

    def __init__(self) -> None:
        self._policy = CapturePolicy()
        self._recordings: dict[Hashable, _Recording] = {}

    def __len__(self) -> int:
        return len(self._recordings)

    def run(
        self, model: str, weights: int, forward: Forward, inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        """The outputs last until the stream's next run. Raises `CaptureError`.

        `weights` is their address. A graph is not replayed once they have come back to another.
        """
        key = (model, weights, *((each.shape, each.dtype) for each in inputs))
        if recording := self._recordings.get(key):
            self._policy.replayed(key)
            for fixed, tensor in zip(recording.inputs, inputs, strict=True):
                fixed.copy_(tensor)
            recording.graph.replay()
            return recording.outputs
        if self._policy.should_start_again():
            self.drop()
        outputs = forward(inputs)
        if not self._policy.should_capture(key):
            return outputs
        graph = torch.cuda.CUDAGraph()
        try:
            self._recordings[key] = self._capture(graph, weights, forward, inputs, outputs)
        except Exception as error:  # A model may raise anything where it cannot be captured.
            # The garbage collector could end it later, and so spoil the graphs made since.
            with _CAPTURING:
                graph.reset()
            is_full = isinstance(error, torch.OutOfMemoryError)
            self.drop(and_rest=is_full)
            if not is_full:
                raise CaptureError(summarise(error)) from None
            # The model is not at fault: during a capture, torch cannot free what it has cached.
            free_cached_memory()
        return outputs

    def drop(self, *, and_rest: bool = False) -> None:
        self._policy.start_again(after_rest=and_rest)
        with _CAPTURING:
            self._recordings.clear()

    def _capture(
        self,
        graph: torch.cuda.CUDAGraph,
        weights: int,
        forward: Forward,
        inputs: Sequence[Tensor],
        expected: list[Tensor],
    ) -> _Recording:
        # They never run at once, so they can share the memory for their activations.
        pool = next((each.graph.pool() for each in self._recordings.values()), None)
        mode = CaptureMode(weights)
        with _CAPTURING:
            # Other partitions go on launching and allocating meanwhile.
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                with mode:
                    outputs = forward(inputs)
            finally:
                graph.capture_end()
        graph.replay()
        pairs = zip(outputs, expected, strict=True)
        if not all(torch.allclose(*pair, rtol=0.01, atol=0.01) for pair in pairs):
            raise CaptureError("its graph gives another answer")
        return _Recording(graph, inputs, outputs, mode.borrowed)


def free_cached_memory() -> None:
    with _CAPTURING:
        torch.cuda.empty_cache()
