"""The CPU in the part of a GPU, so that all but the calls to CUDA can be run without one.

Work in its partitions takes the same path as on a card, less CUDA graphs and pinning.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count

from driftline.inference.cuda.driver import Driver, Gpu, GpuReading, GreenStream, SmGroup


class StandInDriver(Driver):
    def __init__(self, memory_bytes: int = 8 << 30) -> None:
        self._gpu = Gpu(0, "CPU standing in", 64, (9, 0), memory_bytes, "", 0, is_stand_in=True)
        self._handles = count(1)

    def gpus(self) -> list[Gpu]:
        return [self._gpu]

    def split(self, gpu: Gpu, sms_each: int) -> tuple[list[SmGroup], SmGroup]:
        groups, rest = divmod(gpu.sm_count, sms_each)
        return [SmGroup(sms_each, None) for _ in range(groups)], SmGroup(rest, None)

    def green_stream(self, gpu: Gpu, groups: Sequence[SmGroup], priority: int) -> GreenStream:
        return GreenStream(next(self._handles), None)

    def destroy(self, stream: GreenStream) -> None:
        """There is nothing behind its handles."""

    def plain_stream(self, gpu: Gpu, priority: int) -> int:
        return next(self._handles)

    def use_stream(self, gpu: Gpu, handle: int) -> AbstractContextManager[object]:
        return nullcontext()

    def read(self, gpu: Gpu) -> GpuReading:
        return GpuReading(None, None, None, None)
