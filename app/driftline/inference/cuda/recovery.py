"""Keeps a model answering when its GPU runs out of memory."""

import logging
from typing import Protocol

from driftline.inference.backends.interface import Array, Runner, in_parts

log = logging.getLogger(__name__)

CAUTIOUS_CALLS = 200


class GpuMemoryError(Exception):
    """An allocation on the device failed. The device itself is still sound."""


class GpuRunner(Runner, Protocol):
    def release(self) -> None:
        """Give up whatever device memory can be had again later."""


class Recovering:
    """First frees memory, then halves the batch, and at last answers on the CPU.

    The batch size that fitted stands for the next `CAUTIOUS_CALLS` calls, so that a full GPU does
    not fail every one of them first. Threads may race on that limit, which costs only a retry.
    """

    def __init__(self, runner: GpuRunner, on_cpu: Runner) -> None:
        self._runner = runner
        self._on_cpu = on_cpu
        self._limit = 0
        self._cautious_calls = 0

    def __call__(self, *inputs: Array) -> list[Array]:
        self._cautious_calls = max(0, self._cautious_calls - 1)
        limit = self._limit if self._cautious_calls else len(inputs[0])
        limit = min(limit, len(inputs[0]))
        released = False
        while limit:
            try:
                return in_parts(self._runner, inputs, limit)
            except GpuMemoryError:
                pass  # Its traceback holds tensors, so memory is freed outside this block.
            if released:
                limit //= 2
                self._limit = limit
                self._cautious_calls = CAUTIOUS_CALLS
                fallback = f"batches of {limit}" if limit else "the CPU"
                log.warning("The GPU is out of memory. Using %s for a while.", fallback)
            self._runner.release()
            released = True
        return self._on_cpu(*inputs)
