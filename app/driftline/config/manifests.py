"""Model manifests, in files of their own or inline in a pipeline."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from driftline.config.catalogue import locate
from driftline.config.schema import ANY_CASE, Schema, named
from driftline.config.yaml_file import Place, YamlFile
from driftline.domain.manifests import (
    BackendName,
    ClassifierManifest,
    DetectorManifest,
    InstanceGroup,
    Resource,
)

Manifest: TypeAlias = DetectorManifest | ClassifierManifest
ModelKind: TypeAlias = Literal["detector", "classifier"]

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_WITHOUT_PREFIX = BeforeValidator(lambda kind: str(kind).strip().lower().removeprefix("kind_"))
_DETECTOR_KEYS = ("family", "classes", "weights", "serve")


class _Resource(Schema):
    name: Annotated[str, named("resource")]
    count: int = Field(ge=1)
    is_global: bool = Field(default=False, alias="global")


class _RateLimiter(Schema):
    priority: int = Field(default=1, ge=1)
    resources: tuple[_Resource, ...] = ()


class _InstanceGroup(Schema):
    count: int = Field(default=1, ge=1, le=64)
    kind: Annotated[Literal["auto", "cpu", "gpu"], _WITHOUT_PREFIX] = "auto"
    gpus: tuple[Annotated[int, Field(ge=0)], ...] = ()
    rate_limiter: _RateLimiter = _RateLimiter()


class _Manifest(Schema):
    name: Annotated[str, named("model")] | None = None
    kind: Annotated[ModelKind, ANY_CASE] | None = None
    family: Annotated[Literal["transformers", "torchvision", "onnx"], ANY_CASE] | None = None
    source: str = Field(min_length=1)
    size: int | None = Field(default=None, ge=32, le=4096)
    classes: tuple[Annotated[str, named("class")], ...] = ()
    weights: str | None = None
    backend: Annotated[BackendName, ANY_CASE] | None = None
    serve: Annotated[Literal["auto", "direct", "student"], ANY_CASE] = "auto"
    max_batch_size: int | None = Field(default=None, ge=1, le=1024)
    instance_group: tuple[_InstanceGroup, ...] = ()


def load_manifest(name_or_path: str | Path) -> Manifest:
    """A bundled manifest by name, or a manifest file. Raises `ConfigError`."""
    return read_manifest(YamlFile(locate("models", name_or_path)))


def read_manifest(file: YamlFile, place: Place = (), wanted: ModelKind | None = None) -> Manifest:
    """The manifest at that place. It may leave out `kind` where a stage says what is `wanted`."""
    written = file.validate(_Manifest, place)
    kind = written.kind or wanted
    if kind is None:
        raise file.mistake(place, "the key 'kind' is missing. Set it to detector or classifier.")
    name = written.name or (Path(written.source).name if place else file.path.stem)
    instances = _instances(file, (*place, "instance_group"), written.instance_group)
    if kind == "detector":
        return _detector(file, place, written, name, instances)
    for key in _DETECTOR_KEYS:
        if key in written.model_fields_set:
            raise file.mistake((*place, key), "only a detector's manifest has this. Remove it.")
    return ClassifierManifest(
        name=name,
        source=_source(file, (*place, "source"), written.source),
        size=written.size or 64,
        backend=written.backend,
        max_batch=written.max_batch_size or 32,
        instances=instances,
    )


def _detector(
    file: YamlFile,
    place: Place,
    written: _Manifest,
    name: str,
    instances: tuple[InstanceGroup, ...],
) -> DetectorManifest:
    is_onnx = written.source.lower().endswith(".onnx")
    family = written.family or ("onnx" if is_onnx else "transformers")
    if written.weights and family != "torchvision":
        raise file.mistake((*place, "weights"), "only the torchvision family has this. Remove it.")
    if family == "onnx" and written.backend == "torch":
        raise file.mistake(
            (*place, "backend"), "torch cannot run an ONNX file. Use onnxruntime or openvino."
        )
    find_source = _existing if family == "onnx" else _source
    return DetectorManifest(
        name=name,
        family=family,
        source=find_source(file, (*place, "source"), written.source),
        size=written.size or 640,
        classes=written.classes,
        weights=_existing(file, (*place, "weights"), written.weights) if written.weights else None,
        backend=written.backend,
        serve=written.serve,
        max_batch=written.max_batch_size or 8,
        instances=instances,
    )


def _source(file: YamlFile, place: Place, written: str) -> str:
    """A hub id, unless it cannot be one or there is such a folder beside the file."""
    if _HUB_ID.fullmatch(written) and not os.access(file.resolve(written), os.F_OK):
        return written
    return _existing(file, place, written)


def _existing(file: YamlFile, place: Place, written: str) -> str:
    path = os.path.normpath(file.resolve(written))
    if "\0" in path or not os.access(path, os.R_OK):
        raise file.mistake(
            place, f"there is nothing to read at {path!r}. Paths are relative to this file."
        )
    return path


def _instances(
    file: YamlFile, place: Place, groups: tuple[_InstanceGroup, ...]
) -> tuple[InstanceGroup, ...]:
    instances = []
    for index, group in enumerate(groups):
        if group.gpus and group.kind == "cpu":
            raise file.mistake((*place, index, "gpus"), "a CPU group has no GPUs. Remove this.")
        limiter = group.rate_limiter
        resources = tuple(Resource(r.name, r.count, r.is_global) for r in limiter.resources)
        # As in Triton, `count` instances go on each GPU that is listed.
        devices = [f"cuda:{gpu}" for gpu in dict.fromkeys(group.gpus)]
        for device in devices or ["cuda" if group.kind == "gpu" else group.kind]:
            instances.append(InstanceGroup(group.count, device, limiter.priority, resources))
    return tuple(instances)
