"""An ONNX model on a GPU, through ONNX Runtime: TensorRT for FP16, and its CUDA kernels for f32."""

import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import onnx
import onnxruntime as ort

from driftline.domain.errors import ModelError
from driftline.inference.backends.interface import Array, Precision
from driftline.inference.backends.onnx_runtime import CPU, OnnxRuntimeRunner, Provider
from driftline.inference.cuda.driver import Gpu

TENSORRT = "TensorrtExecutionProvider"
CUDA = "CUDAExecutionProvider"
_SMALLEST_SIDE = 32


def gpu_precisions() -> list[Precision]:
    """What this build of ONNX Runtime offers on a GPU. The plain `onnxruntime` wheel has none."""
    offers: dict[str, Precision] = {TENSORRT: "f16", CUDA: "f32"}
    return [offers[name] for name in offers if name in ort.get_available_providers()]


@cache
def _load_libraries() -> None:
    """CUDA and cuDNN come in NVIDIA's wheels, where the system's loader does not look."""
    ort.preload_dlls()


def shape_profile(model: Path, largest: Sequence[int]) -> dict[str, str]:
    """The range of input shapes for one engine. Without it, each new shape rebuilds the engine."""
    value, *others = onnx.load(model, load_external_data=False).graph.input
    fixed = _lengths(value)
    # Only the first input's range is known, and TensorRT refuses a profile that leaves one out.
    if all(fixed) or not all(all(_lengths(other)) for other in others):
        return {}
    shapes = {
        "min": [1, *(min(n, _SMALLEST_SIDE) for n in largest[1:])],
        "opt": [
            max(1, largest[0] // 2),
            *(max(n // 2, min(n, _SMALLEST_SIDE)) for n in largest[1:]),
        ],
        "max": largest,
    }
    return {
        f"trt_profile_{bound}_shapes": f"{value.name}:"
        + "x".join(str(given or free) for given, free in zip(fixed, shape, strict=True))
        for bound, shape in shapes.items()
    }


def _lengths(value: onnx.ValueInfoProto) -> list[int]:
    """0 for a free axis."""
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim]


def providers(gpu: Gpu, stream: int, tensorrt: dict[str, str] | None) -> list[Provider]:
    """Best first. Each takes the operators that those before it cannot."""
    # Both infer `has_user_compute_stream`, and TensorRT's refuses to be given it.
    common = {"device_id": str(gpu.index), "user_compute_stream": str(stream)}
    # The default search tries every convolution algorithm anew for each shape.
    cuda: Provider = (CUDA, common | {"cudnn_conv_algo_search": "HEURISTIC"})
    return [cuda, CPU] if tensorrt is None else [(TENSORRT, common | tensorrt), cuda, CPU]


class OnnxGpuRunner:
    """A session is tied to one stream, so each partition that calls gets its own, on first use.

    A call from outside runs in a partition too, so a self-test takes the path that frames will.
    """

    def __init__(
        self, model: Path, gpu: Gpu, precision: Precision, largest: Sequence[int], engines: Path
    ) -> None:
        # It imports torch, which a process that only asks for `gpu_precisions` has no use for.
        from driftline.inference.cuda.card import card_of

        self._card = card_of(gpu)
        self._model = model
        self._gpu = gpu
        self._tensorrt = None
        if precision == "f16":
            self._tensorrt = shape_profile(model, largest) | {
                "trt_fp16_enable": "True",
                "trt_engine_cache_enable": "True",
                "trt_engine_cache_path": str(engines),
            }
        self._sessions: dict[int, OnnxRuntimeRunner] = {}
        self._opening = threading.Lock()

    def __call__(self, *inputs: Array) -> list[Array]:
        with self._card.working() as stream:
            for retired in self._card.retired_streams():
                self._sessions.pop(retired, None)
            return self._session(stream.handle)(*inputs)

    def release(self) -> None:
        """A session's arena only shrinks when the session ends."""
        self._sessions.clear()
        self._card.release()

    def _session(self, stream: int) -> OnnxRuntimeRunner:
        if runner := self._sessions.get(stream):
            return runner
        with self._opening:
            _load_libraries()
            wanted = providers(self._gpu, stream, self._tensorrt)
            runner = OnnxRuntimeRunner(self._model, wanted)
            # It falls back to the CPU without a word when a provider's libraries are missing.
            if runner.session.get_providers()[0] != wanted[0][0]:
                raise ModelError(
                    f"ONNX Runtime cannot start {wanted[0][0]}. Install its libraries."
                )
            runner.session.disable_fallback()
            return self._sessions.setdefault(stream, runner)
