"""What all the work on one GPU shares within a process: its memory, and its streams' graphs."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property

import torch

from driftline.inference.backends.interface import summarise
from driftline.inference.cuda.card_memory import CardMemory
from driftline.inference.cuda.device import CPU, Device
from driftline.inference.cuda.driver import Driver, Gpu
from driftline.inference.cuda.graphs import StreamGraphs, free_cached_memory
from driftline.inference.cuda.partitions import (
    GpuPartition,
    Need,
    current_partition,
    open_partitions,
)
from driftline.inference.cuda.recovery import GpuMemoryError
from driftline.inference.cuda.stand_in import StandInDriver

DEFAULT_SHARE = 0.5
"""Of a card's memory, for weights. The rest is for activations, graphs, training and decoding."""
_RETIRED_S = 300.0
"""A stream that is unused for so long has most likely been replaced in a new split."""
_OUT_OF_MEMORY = ("out of memory", "Failed to allocate", "ALLOC", "unable to find an engine")
"""Only the text tells, for cuBLAS, cuDNN and ONNX Runtime. The last is what torch says of a
convolution once it has found no room for any algorithm's workspace."""


@dataclass(slots=True, eq=False)
class StreamState:
    handle: int
    graphs: StreamGraphs = field(default_factory=StreamGraphs)
    lock: threading.RLock = field(default_factory=threading.RLock)
    used_s: float = 0.0


class Card:
    """Safe on any thread."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.device = CPU if gpu.is_stand_in else Device(torch.device(gpu.device))
        self.memory = CardMemory(self.device, round(gpu.memory_bytes * DEFAULT_SHARE))
        self._streams: dict[int, StreamState] = {}

    @contextmanager
    def working(self) -> Iterator[StreamState]:
        """In the caller's partition, or else in one of the whole card. Raises `GpuMemoryError`."""
        entered = current_partition(self.gpu)
        partition = entered or self._whole
        stream = self._streams.get(partition.stream) or self._streams.setdefault(
            partition.stream, StreamState(partition.stream)
        )
        with nullcontext() if entered else partition.enter(), stream.lock:
            stream.used_s = time.monotonic()
            self._drop_graphs(self.retired_streams(), and_rest=False)
            try:
                yield stream
            except Exception as error:
                if isinstance(error, torch.OutOfMemoryError) or any(
                    sign in str(error) for sign in _OUT_OF_MEMORY
                ):
                    raise GpuMemoryError(summarise(error)) from error
                raise

    def retired_streams(self) -> list[int]:
        since_s = time.monotonic() - _RETIRED_S
        return [each.handle for each in list(self._streams.values()) if each.used_s < since_s]

    def release(self) -> None:
        """Give up the graphs, weights and cached blocks that nothing is using at this moment."""
        self._drop_graphs(list(self._streams), and_rest=True)
        self.memory.vacate()
        free_cached_memory()

    @cached_property
    def _whole(self) -> GpuPartition:
        driver = StandInDriver() if self.gpu.is_stand_in else Driver()
        return open_partitions(self.gpu, [Need(f"{self.gpu.device}/whole", 1)], driver)[0]

    def _drop_graphs(self, handles: list[int], *, and_rest: bool) -> None:
        for stream in (self._streams[handle] for handle in handles):
            if stream.graphs and stream.lock.acquire(blocking=False):
                try:
                    stream.graphs.drop(and_rest=and_rest)
                finally:
                    stream.lock.release()


# One for each GPU in a process, like the allocator and the context that they stand on.
_CARDS: dict[Gpu, Card] = {}


def card_of(gpu: Gpu) -> Card:
    return _CARDS.get(gpu) or _CARDS.setdefault(gpu, Card(gpu))


def current_card() -> Card | None:
    """The one whose partition this thread has entered."""
    partition = current_partition()
    return card_of(partition.gpu) if partition else None
