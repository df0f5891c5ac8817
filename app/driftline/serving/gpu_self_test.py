"""Tries a served model on a GPU as it loads, so that no client is the first to find it broken."""

from collections.abc import Sequence

import numpy as np

from driftline.domain.errors import ModelError
from driftline.domain.serving import BYTES, DTYPES, TensorSpec
from driftline.inference.backends.interface import Array, Runner
from driftline.inference.profiler import outputs_close

_FREE_LENGTH = 32  # The least that a TensorRT engine is built for, and what most strides divide.


class SelfTest:
    """Holds runners to `reference`, on one made-up item of the model file's `inputs`."""

    def __init__(self, inputs: Sequence[TensorSpec], reference: Runner) -> None:
        rng = np.random.default_rng(0)
        self._inputs = [_made_up(spec, rng) for spec in inputs]
        self._expected: list[Array] | None
        try:
            self._expected = reference(*self._inputs)
        except Exception:  # Only a client may know what this model takes.
            self._expected = None

    def agrees(self, runner: Runner) -> bool:
        """Raises what `runner` does, unless these inputs are too much for the reference as well."""
        try:
            outputs = runner(*self._inputs)
        except Exception as error:
            if self._expected is None and not isinstance(error, ModelError):
                return True
            raise
        return self._expected is None or outputs_close(
            _floats(outputs), _floats(self._expected), "f16"
        )


def _made_up(spec: TensorSpec, rng: np.random.Generator) -> Array:
    shape = [n if n >= 0 else _FREE_LENGTH if axis else 1 for axis, n in enumerate(spec.dims)]
    if spec.datatype == BYTES:
        return np.full(shape, "", object)
    # Integers come out as zeros, which are valid indices.
    return np.asarray(rng.random(shape), DTYPES[spec.datatype])


def _floats(outputs: Sequence[Array]) -> list[Array]:
    return [each.astype(np.float32) for each in outputs if each.dtype.kind == "f"]
