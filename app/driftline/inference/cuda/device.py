"""Where torch computes, behind the few calls that differ between a GPU and the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from driftline.inference.backends.interface import Array
from driftline.inference.backends.pytorch import as_tensor


@dataclass(frozen=True, slots=True)
class Device:
    """On a GPU, each call is on the thread's current stream."""

    where: torch.device

    @property
    def is_cuda(self) -> bool:
        return self.where.type == "cuda"

    def pinned(self, tensor: Tensor) -> Tensor:
        """torch keeps a pool of pinned blocks, so this costs a copy and seldom an allocation."""
        return tensor.pin_memory() if self.is_cuda else tensor

    def put(self, array: Array) -> Tensor:
        """Does not wait for the copy. On the CPU, it shares the array's memory."""
        return self.pinned(as_tensor(array)).to(self.where, non_blocking=True)

    def take(self, tensors: Sequence[Tensor]) -> list[Array]:
        """Waits for them, once."""
        fetched = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
        self.wait()
        return [tensor.numpy().copy() for tensor in fetched]

    def wait(self) -> None:
        """Only for this stream: waiting for the whole card is illegal while another captures."""
        if self.is_cuda:
            # A blocking event puts the thread to sleep, whatever the context's flags.
            done = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
            done.record(torch.cuda.current_stream(self.where))
            done.synchronize()


CPU = Device(torch.device("cpu"))
