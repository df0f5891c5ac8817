"""ONNX Runtime: runs wherever Python does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime as ort

from driftline.domain.errors import ModelError
from driftline.domain.manifests import BackendName
from driftline.inference.backends.interface import Array, OnnxModel, Runner, describe, summarise

Provider: TypeAlias = tuple[str, Mapping[str, str]]
CPU: Provider = ("CPUExecutionProvider", {})
_FATAL_ONLY = 4


class OnnxRuntimeRunner:
    """One session, which any number of threads may run at once.

    Without `optimise` it loads sooner and runs slower, which suits a model that is run once.
    """

    def __init__(
        self, model: OnnxModel, providers: Sequence[Provider] = (CPU,), *, optimise: bool = True
    ) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        # An arena for each of fifty cameras would keep fifty sets of activations for ever.
        options.enable_cpu_mem_arena = False
        if not optimise:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.add_session_config_entry("session.disable_prepacking", "1")
        source = str(model) if isinstance(model, Path) else model
        try:
            self.session = ort.InferenceSession(source, options, providers=list(providers))
        except Exception as error:  # Its exceptions share no narrower base class.
            raise ModelError(
                f"ONNX Runtime cannot load {describe(model)}: {summarise(error)}. "
                "Check that it is a whole ONNX file, or export it again."
            ) from error
        self._names = [value.name for value in self.session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        feeds = dict(zip(self._names, map(np.ascontiguousarray, inputs), strict=True))
        return list(self.session.run(None, feeds))


class OnnxRuntimeBackend:
    name: BackendName = "onnxruntime"

    def compile_onnx(self, model: OnnxModel, *, callers: int = 1) -> Runner:
        return OnnxRuntimeRunner(model)
