"""What a model manifest says: where the weights are, and how to run them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

BackendName: TypeAlias = Literal["torch", "onnxruntime", "openvino"]
Precision: TypeAlias = Literal["f32", "f16", "int8"]
PixelFormat: TypeAlias = Literal["rgb", "bgr", "rgb-255", "bgr-255", "imagenet"]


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
class Batching:
    """Triton's `dynamic_batching`. It governs clients' requests; frames go by their deadlines."""

    preferred: tuple[int, ...] = ()
    max_delay_us: int = 0
    max_queue: int = 0
    """0 leaves the bound to the scheduler."""
    timeout_us: int = 0
    """How long a request may wait. 0 is for ever."""
    lingers: bool = False
    """A request that times out goes behind the others, and is not refused."""
    may_override_timeout: bool = False
    priority_levels: int = 0
    default_priority: int = 0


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
    precision: Precision | None = None
    """None lets the profiler choose."""
    batching: Batching | None = None
    pixels: PixelFormat | None = None
    """For an ONNX file that takes others than its layout usually does."""
    is_size_given: bool = True
    """If not, a hub model's own size goes before `size`."""
    teacher: "DetectorManifest | None" = None
    """A larger or slower detector that labels frames in its place."""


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
    precision: Precision | None = None
    batching: Batching | None = None
