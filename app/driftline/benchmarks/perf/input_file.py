"""perf_analyzer's JSON file of input data."""

import base64
import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from driftline.benchmarks.perf.model import (
    BF16,
    DTYPES,
    InputTensor,
    ModelInfo,
    Port,
    Shape,
    Step,
    holds_strings,
    pack_numbers,
    pack_strings,
)
from driftline.config.names import quoted, suggestion
from driftline.config.text_file import MIB, mistake, read_text
from driftline.domain.errors import ConfigError
from driftline.domain.serving import BYTES

log = logging.getLogger(__name__)

MAX_BYTES = 1024 * MIB


def read_input_file(
    path: Path, model: ModelInfo, shapes: Mapping[str, Shape]
) -> tuple[list[list[Step]], bool]:
    """Its streams of steps, and whether they are sequences. A plain list is one stream."""
    text = read_text(path, MAX_BYTES)
    try:
        return _streams(json.loads(text, object_pairs_hook=_without_repeats), model, shapes)
    except json.JSONDecodeError as error:
        cause = f"this is not valid JSON: {error.msg}. Check the commas, brackets and quotes."
        raise mistake(path, error.lineno, cause) from None
    except (RecursionError, ValueError):
        cause = "it is nested too deeply, or holds an impossible value. Write it again."
        raise mistake(path, None, cause) from None
    except ConfigError as error:
        raise mistake(path, None, str(error)) from None


def chosen_shape(port: Port, shapes: Mapping[str, Shape]) -> Shape:
    shape = shapes.get(port.name, port.shape)
    if -1 in shape:
        example = ",".join("N" if size < 0 else str(size) for size in shape)
        raise ConfigError(
            f"The size of input {quoted(port.name)} may vary. "
            f"Choose one with --shape {port.name}:{example}."
        )
    return shape


def from_bytes(port: Port, shape: Shape, data: bytes) -> InputTensor:
    """One string may come without the length that the protocol puts before it."""
    count = math.prod(shape)
    if port.datatype == BYTES and not holds_strings(data, count):
        if count != 1:
            raise ConfigError(
                f"the bytes are not {count} strings. Put its length, in 4 bytes, before each."
            )
        data = pack_strings([data])
    if port.size_bytes(shape) not in (None, len(data)):
        raise ConfigError(
            f"there are {len(data)} bytes, and {port.datatype} {list(shape)} needs "
            f"{port.size_bytes(shape)}. Give one item's raw little-endian values."
        )
    return InputTensor(port.datatype, shape, data)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ConfigError(f"the key {quoted(key)} is given twice. Keep one of them.")
        found[key] = value
    return found


def _streams(
    document: Any, model: ModelInfo, shapes: Mapping[str, Shape]
) -> tuple[list[list[Step]], bool]:
    if isinstance(document, dict):
        _check_keys(document, ("data", "validation_data"))
    data = document.get("data") if isinstance(document, dict) else None
    if not isinstance(data, list) or not data:
        example = json.dumps({"data": [dict.fromkeys(model.inputs, ())]}).replace("[]", "[...]")
        raise ConfigError(f'it needs a list named "data", with at least one entry: {example}.')
    if "validation_data" in document:
        log.warning("Outputs are not compared with validation_data.")
    if not isinstance(data[0], list):
        return [[_step(each, f"data[{n}]", model, shapes) for n, each in enumerate(data)]], False
    streams = []
    for n, steps in enumerate(data):
        if not isinstance(steps, list) or not steps:
            raise ConfigError(f"data[{n}] must be a sequence like data[0]: a list of entries.")
        streams.append([_step(s, f"data[{n}][{m}]", model, shapes) for m, s in enumerate(steps)])
    return streams, True


def _step(entry: Any, where: str, model: ModelInfo, shapes: Mapping[str, Shape]) -> Step:
    if not isinstance(entry, dict):
        raise ConfigError(f"{where} must be an object, with a key for each input.")
    step = {}
    for name in entry:
        if name not in model.inputs:
            advice = suggestion(name, model.inputs)
            raise ConfigError(f"{where}: the model has no input {quoted(name)}. {advice}")
    for name, port in model.inputs.items():
        if name in entry:
            try:
                step[name] = _tensor(entry[name], port, shapes)
            except ConfigError as error:
                raise ConfigError(f"{where}, input {quoted(name)}: {error}") from None
        elif not port.optional:
            raise ConfigError(f"{where} lacks the input {quoted(name)}. Add it.")
    return step


def _tensor(given: Any, port: Port, shapes: Mapping[str, Shape]) -> InputTensor:
    if isinstance(given, dict):
        _check_keys(given, ("content", "shape", "b64"))
        if ("content" in given) == ("b64" in given):
            raise ConfigError('give it either "content" or "b64".')
        if "shape" in given:
            shapes = {port.name: _shape(given["shape"], port)}
        given = given["content"] if "content" in given else {"b64": given["b64"]}
    shape = chosen_shape(port, shapes)
    if isinstance(given, dict):
        _check_keys(given, ("b64",))
        return from_bytes(port, shape, _decode(given.get("b64")))
    if not isinstance(given, list):
        raise ConfigError('give it a list of values, or {"b64": "..."}.')
    while given and all(isinstance(each, list) for each in given):
        given = [value for row in given for value in row]
    if len(given) != math.prod(shape):
        raise ConfigError(
            f"there are {len(given)} values, and the shape {list(shape)} needs "
            f"{math.prod(shape)}. Give one item's values, with no batch dimension."
        )
    return InputTensor(port.datatype, shape, _pack(given, port.datatype))


def _shape(given: Any, port: Port) -> Shape:
    if not isinstance(given, list) or any(type(n) not in (int, float) or n % 1 for n in given):
        raise ConfigError('"shape" must be a list of whole numbers.')
    shape = tuple(map(int, given))
    if not port.accepts(shape):
        raise ConfigError(
            f"the shape {given} does not fit the model's {list(port.shape)}. "
            "Give one item's shape, with no batch dimension."
        )
    return shape


def _decode(text: Any) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (AttributeError, ValueError):
        raise ConfigError('"b64" is not base64 text. Encode the raw bytes again.') from None


def _pack(values: list[Any], datatype: str) -> bytes:
    if datatype == BYTES:
        _refuse([value for value in values if not isinstance(value, str)], "text in quotes")
        return pack_strings(value.encode() for value in values)
    if datatype == "BOOL":
        _refuse([value for value in values if value not in (0, 1)], "true or false")
        return pack_numbers(values, datatype)
    _refuse([value for value in values if type(value) not in (int, float)], "numbers, unquoted")
    dtype = DTYPES["FP32" if datatype == BF16 else datatype]
    if dtype.kind == "f":
        most = float(np.finfo(dtype).max)
        _refuse([v for v in values if most < abs(v) < math.inf], f"numbers within ±{most:g}")
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        wrong = [value for value in values if not low <= value <= high or value % 1]
        _refuse(wrong, f"whole numbers from {low} to {high}")
    return pack_numbers(np.array(values, dtype), datatype)


def _refuse(wrong: list[Any], wanted: str) -> None:
    if wrong:
        raise ConfigError(f"it cannot hold {json.dumps(wrong[0])[:40]}. Give it {wanted}.")


def _check_keys(given: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in given:
        if key not in known:
            raise ConfigError(f"unknown key {quoted(key)}. {suggestion(key, known)}")
