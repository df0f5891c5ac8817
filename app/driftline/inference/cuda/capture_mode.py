"""Makes two habits of transformers' detectors safe to record in a CUDA graph."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode


class CaptureMode(TorchFunctionMode):
    """Entered around a capture, on its thread. `weights` is the address of the model's.

    They cache position embeddings for a few shapes, and a graph would go on reading one that the
    cache has freed. And they assign numbers to elements, which copies from the host and waits.
    """

    def __init__(self, weights: int) -> None:
        super().__init__()
        self.borrowed: list[Tensor] = []
        """What was read, but neither made meanwhile nor a weight. It must outlive the graph."""
        self._known = {weights}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        for tensor in _tensors([args, list(kwargs.values())]):
            if _address(tensor) not in self._known:
                self._known.add(_address(tensor))
                self.borrowed.append(tensor)
        if func is Tensor.__setitem__ and _is_number_for_element(*args[1:]):
            args[0][args[1]].fill_(args[2])
            return None
        result = func(*args, **kwargs)
        self._known.update(map(_address, _tensors(result)))
        return result


def _is_number_for_element(index: object, value: object) -> bool:
    indices = index if isinstance(index, tuple) else (index,)
    return isinstance(value, int | float) and all(type(each) is int for each in indices)


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _tensors(each)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
