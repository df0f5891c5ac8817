"""State that follows its work from one device to another, such as a trainer's."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from torch import Tensor

from driftline.inference.cuda.card import current_card
from driftline.inference.cuda.device import CPU, Device
from driftline.inference.cuda.recovery import CAUTIOUS_CALLS, GpuMemoryError

log = logging.getLogger(__name__)

T = TypeVar("T")


class MovableState:
    """Tensors that start on the CPU, and move in place. For one thread at a time."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors = tensors
        self._device: Device | None = CPU
        self._cautious_calls = 0

    def run(self, work: Callable[[Device], T]) -> T:
        """On the device of the caller's partition. It has ended there when this returns.

        If the card is full, `work` starts again on the CPU, which also gets the next
        `CAUTIOUS_CALLS`. It has no deadline, so it takes no memory from the models that serve.
        """
        self._cautious_calls = max(0, self._cautious_calls - 1)
        if not self._cautious_calls and (card := current_card()):
            try:
                with card.working():
                    return self._run_on(card.device, work)
            except GpuMemoryError:
                log.warning("The GPU is out of memory. Training on the CPU for a while.")
                self._cautious_calls = CAUTIOUS_CALLS
                for tensor in self._tensors:
                    tensor.grad = None
        return self._run_on(CPU, work)

    def _run_on(self, device: Device, work: Callable[[Device], T]) -> T:
        try:
            if device != self._device:
                self._device = None  # A move may fail half-way.
                for tensor in self._tensors:
                    tensor.data = tensor.data.to(device.where)
                self._device = device
            return work(device)
        finally:
            # The next step may be on another stream, which would not wait for this one.
            device.wait()
