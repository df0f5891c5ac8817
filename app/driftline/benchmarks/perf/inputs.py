"""The data that requests carry: random, zero, a folder's, or JSON files'."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from driftline.benchmarks.perf.input_file import (
    MAX_BYTES,
    chosen_shape,
    from_bytes,
    read_input_file,
)
from driftline.benchmarks.perf.model import (
    InputTensor,
    ModelInfo,
    PerfRequest,
    Port,
    Shape,
    Step,
    pack_numbers,
    pack_strings,
)
from driftline.config.names import quoted, suggestion
from driftline.config.text_file import MIB, mistake, read_text
from driftline.domain.errors import ConfigError
from driftline.domain.serving import BYTES

_SEQUENCE_LENGTH = 20


@dataclass(frozen=True, slots=True)
class InputOptions:
    batch_size: int = 1
    sources: Sequence[str] = ("random",)
    shapes: Sequence[str] = ()
    """Each as NAME:SIZE,SIZE."""
    string_length: int = 128
    string_data: str | None = None


@dataclass(frozen=True, slots=True)
class InputData:
    streams: Sequence[Sequence[PerfRequest]]
    are_sequences: bool
    """Otherwise there is one stream, whose requests stand alone."""


def make_workload(model: ModelInfo, options: InputOptions) -> InputData:
    size = options.batch_size
    if size > max(model.max_batch, 1):
        raise ConfigError(
            f"{model.name} has a max_batch_size of {model.max_batch}. "
            f"Give -b at most {max(model.max_batch, 1)}."
        )
    streams, are_sequences = _read(model, options)
    are_sequences |= model.wants_sequences
    if not are_sequences:
        streams = [[step for stream in streams for step in stream]]
    elif size > 1:
        raise ConfigError("A sequence is sent one step at a time. Leave out -b.")
    return InputData([_batches(stream, size, model) for stream in streams], are_sequences)


def _read(model: ModelInfo, options: InputOptions) -> tuple[list[list[Step]], bool]:
    shapes = dict(_parse_shape(text, model) for text in options.shapes)
    source, *others = options.sources
    if not any(each in ("random", "zero") or Path(each).is_dir() for each in options.sources):
        files = [read_input_file(Path(each), model, shapes) for each in options.sources]
        if len({are_sequences for _, are_sequences in files}) > 1:
            raise ConfigError("Only some --input-data files hold sequences. Use one kind.")
        return [stream for streams, _ in files for stream in streams], files[0][1]
    if others:
        raise ConfigError("Only JSON files can be combined. Give --input-data once.")
    step = {}
    for name, port in model.inputs.items():
        if source in ("random", "zero"):
            step[name] = _made_up(port, chosen_shape(port, shapes), source == "zero", options)
        elif not port.optional or Path(source, name).exists():
            step[name] = _from_file(Path(source, name), port, chosen_shape(port, shapes))
    return [[step] * (_SEQUENCE_LENGTH if model.wants_sequences else 1)], False


def _parse_shape(text: str, model: ModelInfo) -> tuple[str, Shape]:
    name, colon, sizes = text.rpartition(":")
    try:
        shape = tuple(int(size) for size in sizes.strip("[] ").split(","))
    except ValueError:
        shape = ()
    if not colon or not shape:
        raise ConfigError(f"Cannot read --shape {quoted(text)}. Write it as NAME:3,224,224.")
    if name not in model.inputs:
        advice = suggestion(name, model.inputs)
        raise ConfigError(f"{model.name} has no input {quoted(name)}. {advice}")
    if not model.inputs[name].accepts(shape):
        raise ConfigError(
            f"--shape {text} does not fit the model's {list(model.inputs[name].shape)}. "
            "Give one item's shape: -b adds the batch dimension."
        )
    return name, shape


def _made_up(port: Port, shape: Shape, is_zero: bool, options: InputOptions) -> InputTensor:
    count = math.prod(shape)
    rng = np.random.default_rng(0)
    size = port.size_bytes(shape) or count * (options.string_length + 4)
    if size * options.batch_size > MAX_BYTES:
        raise ConfigError(
            f"Input {quoted(port.name)} would be over {MAX_BYTES // MIB} MiB. "
            "Choose a smaller --shape or -b."
        )
    if port.datatype != BYTES:
        # Integers are often indices, and 0 and 1 are in range for any table.
        values = rng.random(count, np.float32) * (not is_zero)
        data = pack_numbers(values if "F" in port.datatype else values.round(), port.datatype)
    elif options.string_data is not None:
        data = pack_strings([options.string_data.encode(errors="surrogateescape")] * count)
    else:
        letters = rng.integers(ord("a"), ord("z") + 1, (count, options.string_length), np.uint8)
        data = pack_strings(b"" if is_zero else row.tobytes() for row in letters)
    return InputTensor(port.datatype, shape, data)


def _from_file(path: Path, port: Port, shape: Shape) -> InputTensor:
    """Raw values, or a line for each string. A lone string, such as an image, is the whole file."""
    count = math.prod(shape)
    if port.datatype == BYTES and count != 1:
        lines = read_text(path, MAX_BYTES).removesuffix("\n").split("\n")
        if len(lines) != count:
            raise mistake(path, None, f"it has {len(lines)} lines. Give it {count}, one a string.")
        return InputTensor(BYTES, shape, pack_strings(line.encode() for line in lines))
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES)
        if port.datatype == BYTES and data.isascii() and len(data.splitlines()) == 1:
            data = data.splitlines()[0]
        return from_bytes(port, shape, data)
    except OSError as error:
        cause = f"cannot read it: {error.strerror}. Name a file after each of the model's inputs."
        raise mistake(path, None, cause) from None
    except ConfigError as error:
        raise mistake(path, None, str(error)) from None


def _batches(steps: Sequence[Step], size: int, model: ModelInfo) -> list[PerfRequest]:
    """Consecutive steps make a batch, and the last batch is filled from the start."""
    if not model.max_batch:
        return [PerfRequest(step) for step in steps]
    requests = []
    for first in range(0, len(steps), size):
        items = [steps[(first + offset) % len(steps)] for offset in range(size)]
        if any(_shapes(item) != _shapes(items[0]) for item in items):
            raise ConfigError(
                f"The {size} entries from data[{first}] on differ in shape, so they cannot share "
                "a batch. Leave out -b, or make them alike."
            )
        joined = {
            name: InputTensor(
                tensor.datatype, (size, *tensor.shape), b"".join(each[name].data for each in items)
            )
            for name, tensor in items[0].items()
        }
        requests.append(PerfRequest(joined))
    return requests


def _shapes(step: Step) -> Mapping[str, Shape]:
    return {name: tensor.shape for name, tensor in step.items()}
