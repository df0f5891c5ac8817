"""Made-up inputs, to run a model on before any client does."""

from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from driftline.domain.errors import ModelError
from driftline.domain.serving import (
    BYTES,
    DTYPES,
    RequestError,
    ServedConfig,
    Tensor,
    WarmInput,
    WarmUp,
)
from driftline.domain.tensor_bytes import from_bytes
from driftline.serving.checks import check_inputs

_MOST_VALUES = 1 << 28


def samples(config: ServedConfig) -> Iterator[tuple[WarmUp, dict[str, Tensor]]]:
    """Each of the config's warm-ups, with its inputs."""
    for warm_up in config.warm_ups:
        try:
            inputs = _inputs(config, warm_up)
            check_inputs(config, inputs)
        except (OSError, RequestError) as error:
            cause = f"Model {config.name} cannot use its model_warmup {warm_up.name!r}. {error}"
            raise ModelError(cause) from None
        yield warm_up, inputs


def zeros(config: ServedConfig) -> dict[str, Tensor] | None:
    """One item's inputs, unless only a client can say what shape they have."""
    if any(-1 in spec.dims or prod(spec.dims) > _MOST_VALUES for spec in config.inputs):
        return None
    inputs = {spec.name: WarmInput(spec.datatype, spec.dims, "zero") for spec in config.inputs}
    return _inputs(config, WarmUp("", 1, 1, inputs))


def _inputs(config: ServedConfig, warm_up: WarmUp) -> dict[str, Tensor]:
    rng = np.random.default_rng(0)
    inputs = {}
    for name, each in warm_up.inputs.items():
        if warm_up.batch * prod(each.dims) > _MOST_VALUES:
            raise RequestError(f"The input {name!r} is too large. Lower its dims or batch_size.")
        dtype = DTYPES[each.datatype]
        if isinstance(each.data, Path):
            item = from_bytes(name, each.datatype, each.dims, each.data.read_bytes())
        elif each.datatype == BYTES:
            item = np.full(each.dims, b"", object)
        elif each.data == "zero":
            item = np.zeros(each.dims, dtype)
        elif dtype.kind == "f":
            item = rng.standard_normal(each.dims).astype(dtype)
        else:
            item = rng.integers(256 if each.datatype == "UINT8" else 2, size=each.dims).astype(
                dtype
            )
        inputs[name] = np.stack([item] * warm_up.batch) if config.max_batch else item
    return inputs
