"""A model repository in Triton's layout: a folder for each model, with its config and versions."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from driftline.config.manifests import find_file, find_model
from driftline.config.model_settings import RunSettings, SettingsReader, without_prefix
from driftline.config.names import quoted
from driftline.config.pipelines import load_pipeline
from driftline.config.repository_files import read_override, read_pbtxt
from driftline.config.schema import ANY_CASE, Schema
from driftline.config.text_file import MIB, mistake, read_text
from driftline.config.yaml_file import Place, YamlFile
from driftline.domain.errors import ConfigError
from driftline.domain.manifests import BackendName, ClassifierManifest
from driftline.domain.serving import BYTES, DTYPES, ServedConfig, TensorSpec, WarmInput, WarmUp

_CONFIGS = ("config.pbtxt", "config.yaml", "config.yml", "pipeline.yaml", "pipeline.yml")
_VERSION = re.compile(r"[1-9]\d{0,17}|0", re.ASCII)
_BACKENDS: Mapping[str, BackendName] = {
    "onnxruntime": "onnxruntime",
    "onnxruntime_onnx": "onnxruntime",
    "openvino": "openvino",
    "torch": "torch",
}


def _datatype(written: object) -> str:
    name = str(written).strip().upper().removeprefix("TYPE_").replace("STRING", BYTES)
    if name not in DTYPES:
        raise ValueError(f"Driftline does not support {quoted(name)}. Use {', '.join(DTYPES)}.")
    return name


_Datatype = Annotated[str, BeforeValidator(_datatype)]
_Dims = tuple[Annotated[int, Field(ge=-1)], ...]


class _Reshape(Schema):
    shape: _Dims = ()


class _Tensor(Schema):
    name: str = Field(min_length=1)
    data_type: _Datatype
    dims: _Dims = ()
    reshape: _Reshape | None = None


class _Input(_Tensor):
    format: Annotated[Literal["none", "nhwc", "nchw"], without_prefix("format_")] = "none"


class _Output(_Tensor):
    label_filename: str = ""


class _WarmInput(Schema):
    data_type: _Datatype
    dims: tuple[Annotated[int, Field(ge=1)], ...] = ()
    zero_data: bool = False
    random_data: bool = False
    input_data_file: str = ""


class _WarmUp(Schema):
    name: str = ""
    batch_size: int = Field(default=1, ge=0)
    count: int = Field(default=1, ge=0, le=1000)
    inputs: dict[str, _WarmInput]


class _Latest(Schema):
    num_versions: int = Field(default=1, ge=1)


class _Specific(Schema):
    versions: tuple[int, ...] = Field(min_length=1)


class _VersionPolicy(Schema):
    latest: _Latest = _Latest()
    all: Schema | None = None
    specific: _Specific | None = None


class _Model(RunSettings):
    name: str = ""
    kind: Annotated[Literal["onnx", "classifier", "detector"], ANY_CASE] = "onnx"
    source: str = ""
    size: int | None = Field(default=None, ge=32, le=4096)
    platform: Annotated[str, ANY_CASE] = ""
    backend: Annotated[str, ANY_CASE] = ""
    max_batch_size: int | None = Field(default=None, ge=0, le=65536)
    input: tuple[_Input, ...] = ()
    output: tuple[_Output, ...] = ()
    version_policy: _VersionPolicy = _VersionPolicy()
    default_model_filename: str = ""
    model_warmup: tuple[_WarmUp, ...] = ()


def model_folders(repository: Path) -> dict[str, Path]:
    """Each model's folder, by its name."""
    try:
        folders = sorted(path for path in repository.iterdir() if path.is_dir())
    except OSError as error:
        raise ConfigError(
            f"Cannot read the model repository {repository}: {error.strerror}. "
            "Give --model-repository a folder that holds a folder for each model."
        ) from None
    if any((repository / name).is_file() for name in _CONFIGS):
        raise ConfigError(
            f"{repository} is one model's folder. Give --model-repository the folder that holds it."
        )
    return {path.name: path for path in folders if not path.name.startswith((".", "__"))}


def parse_resources(written: Iterable[str]) -> dict[str, int]:
    """The values of `--rate-limit-resource`."""
    counts = {}
    for text in written:
        if not (found := re.fullmatch(r"([^:]+):([1-9][0-9]{0,8})", text)):
            raise ConfigError(f"--rate-limit-resource needs NAME:COUNT, not {quoted(text)}.")
        counts[found[1]] = int(found[2])
    return counts


def read_model(folder: Path, override: str | None = None) -> ServedConfig:
    """`override` is JSON text that stands in for the folder's config. Raises `ConfigError`."""
    found = [folder / name for name in _CONFIGS if (folder / name).exists()]
    if override is not None or not found:
        file = read_override(folder, override or "{}")
        for key in ("source", "kind"):
            if file.value((key,)) is not None:
                raise file.mistake((key,), "only a config in the repository may set this.")
    elif len(found) > 1:
        raise mistake(folder, None, f"it has {found[0].name} and {found[1].name}. Keep one.")
    elif found[0].stem == "pipeline":
        return ServedConfig(folder.name, {1: load_pipeline(found[0])})
    else:
        file = read_pbtxt(found[0]) if found[0].suffix == ".pbtxt" else YamlFile(found[0])
    return _read_config(folder, file)


def _read_config(folder: Path, file: YamlFile) -> ServedConfig:
    reader = SettingsReader(file)
    written: _Model = reader.validate(_Model)
    if written.name not in ("", folder.name):
        raise file.mistake(("name",), f"this must be {folder.name!r}, like its folder. Change it.")
    backend, precision = reader.acceleration(written, _backend(file, written))
    max_batch = written.max_batch_size
    if max_batch is None and (written.kind == "classifier" or written.input or written.output):
        max_batch = 32 if written.kind == "classifier" else 0
    return ServedConfig(
        folder.name,
        _versions(folder, file, written),
        max_batch,
        tuple(_tensor(file, ("input", n), each) for n, each in enumerate(written.input)),
        tuple(_tensor(file, ("output", n), each) for n, each in enumerate(written.output)),
        reader.instances(written),
        reader.batching(written, max_batch),
        tuple(_warm_up(file, index, each) for index, each in enumerate(written.model_warmup)),
        backend,
        precision,
        tuple(reader.notes),
        _parameters(file),
    )


def _parameters(file: YamlFile) -> dict[str, str]:
    """Triton wraps each text in a `string_value`, which a config.yaml may leave out."""
    given = file.value(("parameters",))
    return {
        key: str((value.get("string_value") if isinstance(value, dict) else value) or "")
        for key, value in (given.items() if isinstance(given, dict) else ())
    }


def _backend(file: YamlFile, written: _Model) -> BackendName | None:
    backend = None
    for key, name in (("platform", written.platform), ("backend", written.backend)):
        if name and name not in _BACKENDS:
            cause = f"Driftline does not support {quoted(name)}. Export the model to ONNX, "
            raise file.mistake((key,), cause + "and use the backend onnxruntime.")
        backend = _BACKENDS.get(name, backend)
    if backend == "torch" and written.kind == "onnx":
        raise file.mistake(("backend",), "torch cannot run an ONNX file. Use onnxruntime.")
    return backend


def _versions(
    folder: Path, file: YamlFile, written: _Model
) -> Mapping[int, Path | ClassifierManifest]:
    if written.kind == "detector":
        cause = "a detector is served as a pipeline. Name it in a pipeline.yaml in this folder."
        raise file.mistake(("kind",), cause)
    for key in ("version_policy", "default_model_filename"):
        if written.source and key in written.model_fields_set:
            raise file.mistake((key,), "a model with a `source` has no versions. Remove this.")
    if written.kind == "classifier":
        if not written.source:
            raise file.mistake((), "the key 'source' is missing. Set it to a timm model.")
        source = find_model(file, ("source",), written.source)
        return {1: ClassifierManifest(folder.name, source, written.size or 224)}
    if written.size:
        raise file.mistake(("size",), "only a classifier has this. Set `kind`, or remove it.")
    if written.source:
        return {1: Path(find_file(file, ("source",), written.source))}

    policy = written.version_policy
    name = written.default_model_filename or "model.onnx"
    numbers = sorted(int(path.name) for path in folder.iterdir() if _VERSION.fullmatch(path.name))
    if not numbers:
        raise mistake(folder, None, f"it has no version. Put the model in {folder / '1' / name}.")
    if policy.specific:
        numbers = sorted(set(policy.specific.versions))
    elif policy.all is None:
        numbers = numbers[-policy.latest.num_versions :]
    versions = {}
    for number in numbers:
        path = _within(file, ("default_model_filename",), folder / str(number), name)
        # A model with its weights in files of their own is a folder of that name.
        versions[number] = path / "model.onnx" if path.is_dir() else path
        if not versions[number].is_file():
            raise mistake(versions[number], None, "there is no such file. Put the model there.")
    return versions


def _tensor(file: YamlFile, place: Place, written: _Input | _Output) -> TensorSpec:
    reshape = written.reshape.shape if written.reshape else None
    if isinstance(written, _Input):
        layout = "" if written.format == "none" else written.format.upper()
        return TensorSpec(written.name, written.data_type, written.dims, reshape, layout=layout)
    labels: tuple[str, ...] = ()
    if written.label_filename:
        path = _within(file, (*place, "label_filename"), file.path.parent, written.label_filename)
        labels = tuple(read_text(path, 16 * MIB).splitlines())
    return TensorSpec(written.name, written.data_type, written.dims, reshape, labels)


def _warm_up(file: YamlFile, index: int, written: _WarmUp) -> WarmUp:
    inputs = {}
    for name, each in written.inputs.items():
        place = ("model_warmup", index, "inputs", name)
        if each.zero_data + each.random_data + bool(each.input_data_file) != 1:
            raise file.mistake(place, "set one of zero_data, random_data and input_data_file.")
        data: Literal["zero", "random"] | Path = "zero" if each.zero_data else "random"
        if each.input_data_file:
            data = _within(file, place, file.path.parent / "warmup", each.input_data_file)
        inputs[name] = WarmInput(each.data_type, each.dims, data)
    name = written.name or str(index + 1)
    return WarmUp(name, max(written.batch_size, 1), max(written.count, 1), inputs)


def _within(file: YamlFile, place: Place, folder: Path, name: str) -> Path:
    """A config may come from a client, so the files that it names must be the model's own."""
    if Path(name).is_absolute() or ".." in Path(name).parts or "\0" in name:
        raise file.mistake(place, f"this must name a file inside {folder}.")
    return folder / name
