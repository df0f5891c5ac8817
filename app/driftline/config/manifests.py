"""Model manifests, in files of their own or inline in a pipeline."""

import logging
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, JsonValue

from driftline.config.catalogue import bundled_names, locate
from driftline.config.model_settings import RunSettings, SettingsReader
from driftline.config.names import quoted, suggestion
from driftline.config.schema import ANY_CASE, named
from driftline.config.yaml_file import Place, YamlFile
from driftline.domain.detector_classes import COCO
from driftline.domain.errors import ConfigError
from driftline.domain.manifests import (
    BackendName,
    ClassifierManifest,
    DetectorManifest,
    PixelFormat,
)

log = logging.getLogger(__name__)

Manifest: TypeAlias = DetectorManifest | ClassifierManifest
ModelKind: TypeAlias = Literal["detector", "classifier"]

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_DETECTOR_KEYS = ("family", "pixels", "classes", "weights", "serve", "teacher")
_OR_COCO = BeforeValidator(lambda given: COCO if str(given).strip().lower() == "coco" else given)


class _Manifest(RunSettings):
    name: Annotated[str, named("model")] | None = None
    kind: Annotated[ModelKind, ANY_CASE] | None = None
    family: Annotated[Literal["transformers", "torchvision", "onnx"], ANY_CASE] | None = None
    source: str = Field(min_length=1)
    size: int | None = Field(default=None, ge=32, le=4096)
    classes: Annotated[tuple[Annotated[str, named("class")], ...], _OR_COCO] = ()
    pixels: Annotated[PixelFormat, ANY_CASE] | None = None
    weights: str | None = None
    backend: Annotated[BackendName, ANY_CASE] | None = None
    serve: Annotated[Literal["auto", "direct", "student"], ANY_CASE] = "auto"
    teacher: JsonValue = None
    max_batch_size: int | None = Field(default=None, ge=1, le=1024)
    model_warmup: tuple[Any, ...] = ()


def load_manifest(name_or_path: str | Path) -> Manifest:
    """A bundled manifest by name, or a manifest file. Raises `ConfigError`."""
    return read_manifest(YamlFile(locate("models", name_or_path)))


def read_model(
    file: YamlFile, place: Place, written: JsonValue, kind: ModelKind, *, is_teacher: bool = False
) -> Manifest:
    """The model that is `written` at that place: a bundled name, a path or a manifest itself."""
    if isinstance(written, str):
        file, place = _manifest_file(file, place, written), ()
    return read_manifest(file, place, kind, is_teacher=is_teacher)


def read_manifest(
    file: YamlFile, place: Place = (), wanted: ModelKind | None = None, *, is_teacher: bool = False
) -> Manifest:
    """The manifest at that place. It may leave out `kind` where a stage says what is `wanted`."""
    reader = SettingsReader(file, place)
    written: _Manifest = reader.validate(_Manifest)
    kind = written.kind or wanted
    if kind is None:
        raise file.mistake(place, "the key 'kind' is missing. Set it to detector or classifier.")
    name = written.name or (Path(written.source).name if place else file.path.stem)
    build = _detector if kind == "detector" else _classifier
    manifest = build(file, place, written, name)
    if isinstance(manifest, DetectorManifest) and written.teacher is not None and not is_teacher:
        manifest = replace(manifest, teacher=_teacher(file, (*place, "teacher"), written.teacher))
    backend, precision = reader.acceleration(written, written.backend)
    if written.model_warmup:
        reader.note(
            ("model_warmup",), "this has no effect: the profiler warms a pipeline's models."
        )
    for note in reader.notes:
        log.warning("%s", note)
    return replace(
        manifest,
        backend=backend,
        precision=precision,
        instances=reader.instances(written),
        batching=reader.batching(written, manifest.max_batch),
    )


def _teacher(file: YamlFile, place: Place, written: JsonValue) -> DetectorManifest:
    if not isinstance(written, str | dict):
        raise file.mistake(
            place,
            "this must name a detector, such as detr-resnet-50, or be a manifest. "
            "Remove it for the detector to be its own teacher.",
        )
    teacher = read_model(file, place, written, "detector", is_teacher=True)
    if not isinstance(teacher, DetectorManifest):
        raise file.mistake(place, f"{teacher.name!r} is no detector. Choose another teacher.")
    return teacher


def _manifest_file(file: YamlFile, place: Place, reference: str) -> YamlFile:
    if Path(reference).suffix.lower() in (".yaml", ".yml", ".json"):
        try:
            return YamlFile(file.resolve(reference))
        except ConfigError as error:
            raise file.mistake(place, str(error)) from None
    known = bundled_names("models")
    if reference not in known:
        raise file.mistake(
            place,
            f"there is no bundled model {quoted(reference)}. {suggestion(reference, known)} "
            "For another, give a manifest's .yaml path, "
            f"or write `{place[-1]}: {{source: ID_OR_PATH}}`.",
        )
    return YamlFile(locate("models", reference))


def _classifier(file: YamlFile, place: Place, written: _Manifest, name: str) -> Manifest:
    for key in _DETECTOR_KEYS:
        if key in written.model_fields_set:
            raise file.mistake((*place, key), "only a detector's manifest has this. Remove it.")
    return ClassifierManifest(
        name=name,
        source=find_model(file, (*place, "source"), written.source),
        size=written.size or 64,
        max_batch=written.max_batch_size or 32,
    )


def _detector(file: YamlFile, place: Place, written: _Manifest, name: str) -> Manifest:
    is_onnx = written.source.lower().endswith(".onnx")
    family = written.family or ("onnx" if is_onnx else "transformers")
    if written.weights and family != "torchvision":
        raise file.mistake((*place, "weights"), "only the torchvision family has this. Remove it.")
    if written.pixels and family != "onnx":
        raise file.mistake((*place, "pixels"), "only an ONNX file has this. Remove it.")
    if family == "onnx" and written.backend == "torch":
        raise file.mistake(
            (*place, "backend"), "torch cannot run an ONNX file. Use onnxruntime or openvino."
        )
    find_source = find_file if family == "onnx" else find_model
    return DetectorManifest(
        name=name,
        family=family,
        source=find_source(file, (*place, "source"), written.source),
        size=written.size or 640,
        is_size_given=written.size is not None or family != "transformers",
        classes=written.classes,
        pixels=written.pixels,
        weights=find_file(file, (*place, "weights"), written.weights) if written.weights else None,
        serve=written.serve,
        max_batch=written.max_batch_size or 8,
    )


def find_model(file: YamlFile, place: Place, written: str) -> str:
    """A hub id, unless it cannot be one or there is such a folder beside the file."""
    if _HUB_ID.fullmatch(written) and not os.access(file.resolve(written), os.F_OK):
        return written
    return find_file(file, place, written)


def find_file(file: YamlFile, place: Place, written: str) -> str:
    path = os.path.normpath(file.resolve(written))
    if "\0" in path or not os.access(path, os.R_OK):
        raise file.mistake(
            place, f"there is nothing to read at {path!r}. Paths are relative to this file."
        )
    return path
