"""Whether a request suits its model. One that does not never reaches a batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from driftline.config.names import quoted
from driftline.domain.serving import DATATYPES, RequestError, ServedConfig, Tensor, shape_fits


class Declared(NamedTuple):
    name: str
    datatype: str
    shape: Sequence[int]


def check_inputs(config: ServedConfig, inputs: Mapping[str, Tensor]) -> None:
    declared = [Declared(name, DATATYPES[each.dtype], each.shape) for name, each in inputs.items()]
    check_declared(config, declared)


def check_declared(config: ServedConfig, inputs: Sequence[Declared]) -> None:
    """Needs no data, so that none is read for a request that is wrong."""
    specs = {spec.name: spec for spec in config.inputs}
    if sorted(each.name for each in inputs) != sorted(specs):
        given = ", ".join(quoted(each.name) for each in inputs[:20]) or "none"
        raise RequestError(
            f"Model {config.name} takes the inputs {', '.join(map(repr, specs))}, but got {given}. "
            "Send each of them once."
        )
    batch = (-1,) if config.max_batch else ()
    for name, datatype, shape in inputs:
        spec = specs[name]
        if datatype != spec.datatype:
            raise RequestError(
                f"The input {name!r} has the datatype {quoted(datatype)}, but model {config.name} "
                f"expects {spec.datatype}. Convert it."
            )
        if not shape_fits(shape, (*batch, *spec.dims)) or not all(0 <= n < 1 << 31 for n in shape):
            raise RequestError(
                f"The input {name!r} has the unexpected shape {list(shape[:20])}. "
                f"Model {config.name} expects {[*batch, *spec.dims]}."
            )
    if config.max_batch:
        sizes = {each.shape[0] for each in inputs}
        if len(sizes) > 1:
            raise RequestError(
                "The inputs' batch sizes differ. Give each the same first dimension."
            )
        if not 1 <= min(sizes) <= config.max_batch:
            raise RequestError(
                f"The batch size is {min(sizes)}, but model {config.name} takes from 1 to "
                f"{config.max_batch}, its max_batch_size."
            )
