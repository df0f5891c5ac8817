"""Finds backends by name, and imports only the one that is asked for."""

from functools import cache
from importlib.util import find_spec

from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName
from driftline.inference.backends.interface import Backend

_USUALLY_FASTEST_FIRST: tuple[BackendName, ...] = ("openvino", "onnxruntime", "torch")


def available_backends() -> tuple[BackendName, ...]:
    """The installed backends, the one that is usually fastest on a CPU first."""
    return tuple(name for name in _USUALLY_FASTEST_FIRST if find_spec(name) is not None)


def get_backend(name: BackendName | None = None) -> Backend:
    """The named backend, or with None the one that is usually fastest."""
    installed = available_backends()
    name = name or installed[0]
    if name not in installed:
        raise ModelError(
            f"The backend {name} is not installed. Run `pip install {name}`, "
            f"or set the manifest's `backend` to one of: {', '.join(installed)}."
        )
    return _backend(name)


@cache
def _backend(name: BackendName) -> Backend:
    """One of each, since OpenVINO loads its plugin again for every new one."""
    if name == "openvino":
        from driftline.inference.backends.open_vino import OpenVinoBackend

        return OpenVinoBackend()
    if name == "onnxruntime":
        from driftline.inference.backends.onnx_runtime import OnnxRuntimeBackend

        return OnnxRuntimeBackend()
    from driftline.inference.backends.pytorch import TorchBackend

    return TorchBackend()
