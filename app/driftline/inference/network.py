"""One converted network, and how to compile it for each target on the CPU."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftline.inference.backends.interface import Array, Runner, Target
from driftline.inference.backends.registry import get_backend
from driftline.inference.cache import drafting, keep_if_whole

if TYPE_CHECKING:
    from torch import nn

INT8 = Target("openvino", "int8")


@dataclass(frozen=True, slots=True)
class Network:
    name: str
    entry: Path
    """Its model's folder in the cache."""
    onnx: Path | None
    """None if it could not be exported."""
    module: "Callable[[], nn.Module] | None"
    """Loads it into torch. None for a user's ONNX file."""
    largest_input: tuple[int, ...]
    calibration: Callable[[], Iterable[Array]] | None = None
    """Input batches to set int8 ranges by, where those can be had without a camera."""
    by_item: bool = False
    """Its inputs are small and of one shape, so that in int8 a batch is best run as a loop."""

    def compile(self, target: Target, callers: int = 1) -> Runner:
        if target.backend == "torch" and self.module is not None:
            from driftline.inference.backends.pytorch import TorchRunner

            return TorchRunner(self.module())
        assert self.onnx is not None
        if target != INT8:
            return get_backend(target.backend).compile_onnx(self.onnx, callers=callers)
        if self.calibration is not None and not self.has_int8():
            self.keep_int8(self.quantise(self.calibration())[0])
        from driftline.inference.backends.open_vino import OpenVinoBackend

        backend = OpenVinoBackend()
        graph = backend.read(self._int8_path)
        return backend.compile_graph(graph, callers=callers, by_item=self.by_item)

    def quantise(self, batches: Iterable[Array]) -> tuple[Any, list[list[Array]]]:
        """An int8 OpenVINO graph calibrated on `batches`, and the f32 outputs for each of them."""
        from driftline.inference.backends import int8
        from driftline.inference.backends.open_vino import OpenVinoBackend

        assert self.onnx is not None
        graph = OpenVinoBackend().read(self.onnx)
        return graph, int8.quantise(graph, batches)

    def has_int8(self) -> bool:
        """Whether the cache holds its int8 graph, whole."""
        return keep_if_whole(self._int8_path.parent)

    def keep_int8(self, graph: Any) -> None:
        from driftline.inference.backends import int8

        with drafting(self._int8_path.parent) as draft:
            int8.save(graph, draft / self._int8_path.name)

    @property
    def _int8_path(self) -> Path:
        return self.entry / f"{self.name}-int8" / "model.xml"
