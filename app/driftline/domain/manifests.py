"""What a model manifest says: where the weights are, and how to run them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

BackendName: TypeAlias = Literal["torch", "onnxruntime", "openvino"]


@dataclass(frozen=True, slots=True)
class InstanceGroup:
    """Copies of a model that may run at once, with Triton's rate-limiter settings."""

    count: int = 1
    device: str = "auto"
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    priority: int = 1
    """Priority 2 gets half the turns of priority 1."""
    resources: tuple["Resource", ...] = ()


@dataclass(frozen=True, slots=True)
class Resource:
    name: str
    count: int
    is_global: bool = False


@dataclass(frozen=True, slots=True)
class DetectorManifest:
    name: str
    family: Literal["transformers", "torchvision", "onnx"]
    source: str
    """A hub id, a torchvision model name, or the absolute path of a folder or file."""
    size: int = 640
    """The longer side of the model's input, in pixels."""
    classes: tuple[str, ...] = ()
    """For an ONNX file that does not name its own."""
    weights: str | None = None
    """For torchvision: the absolute path of a safetensors file to use instead of its download."""
    backend: BackendName | None = None
    """None lets the profiler choose."""
    serve: Literal["auto", "direct", "student"] = "auto"
    """`auto` serves the detector itself where the machine can afford it, else students."""
    max_batch: int = 8
    instances: tuple[InstanceGroup, ...] = ()
    """Empty means one instance on each partition."""


@dataclass(frozen=True, slots=True)
class ClassifierManifest:
    name: str
    source: str
    """A timm hub id, or the absolute path of a folder in that layout."""
    size: int = 64
    """The side of the square that crops are scaled to."""
    backend: BackendName | None = None
    max_batch: int = 32
    instances: tuple[InstanceGroup, ...] = ()
