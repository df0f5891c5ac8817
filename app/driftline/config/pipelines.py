"""Pipeline files, checked and put in running order."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field, JsonValue

from driftline.config.catalogue import bundled_names, is_path, locate
from driftline.config.manifests import ModelKind, read_model
from driftline.config.names import quoted, suggestion
from driftline.config.schema import ANY_CASE, ClassName, Schema, named
from driftline.config.yaml_file import YamlFile
from driftline.domain.detector_classes import find_class
from driftline.domain.manifests import ClassifierManifest, DetectorManifest
from driftline.domain.pipeline import REGIONS, ClassifyStage, DetectStage, ObjectSpec, Pipeline

MAX_STAGES = 32

M = TypeVar("M", DetectorManifest, ClassifierManifest)

_KEYS_OF = {"detect": ("objects",), "classify": ("input", "select", "classes", "teacher")}
_OR_AUTO = BeforeValidator(lambda given: None if str(given).strip().lower() == "auto" else given)


class _Object(Schema):
    classes: tuple[Annotated[str, named("class")], ...] = ()
    threshold: Annotated[Annotated[float, Field(gt=0, lt=1)] | None, _OR_AUTO] = 0.5
    teacher: bool = True


class _Stage(Schema):
    kind: Annotated[Literal["detect", "classify"], ANY_CASE]
    model: JsonValue
    objects: dict[ClassName, _Object | None] = Field(default_factory=dict)
    input: Annotated[str, named("stage")] | None = None
    select: Annotated[str, named("class")] | None = None
    classes: tuple[ClassName, ...] = ()
    teacher: bool | None = None


class _Pipeline(Schema):
    name: Annotated[str, named("pipeline")] | None = None
    description: str = ""
    accuracy_floor: float = Field(default=0.95, gt=0, le=1)
    stages: dict[Annotated[str, named("stage")], _Stage] = Field(
        min_length=1, max_length=MAX_STAGES
    )


def bundled_pipelines() -> tuple[str, ...]:
    """Their names, sorted."""
    return bundled_names("pipelines")


def pipeline_reference(name_or_path: str) -> str:
    """What to keep in `CameraSpec.pipeline`: a bundled name, or the file's absolute path."""
    path = locate("pipelines", name_or_path)
    return str(path.absolute()) if is_path(name_or_path) else name_or_path


def load_pipeline(name_or_path: str | Path) -> Pipeline:
    """A bundled pipeline by name, or a pipeline file. Raises `ConfigError`."""
    file = YamlFile(locate("pipelines", name_or_path))
    written = file.validate(_Pipeline)
    _check_stages(file, written.stages)
    built: dict[str, DetectStage | ClassifyStage] = {}
    for name in _running_order(file, written.stages):
        stage = written.stages[name]
        is_detect = stage.kind == "detect"
        built[name] = (
            _detect(file, name, stage) if is_detect else _classify(file, name, stage, built)
        )
    return Pipeline(
        name=written.name or file.path.stem,
        detect=next((s for s in built.values() if isinstance(s, DetectStage)), None),
        classifiers=tuple(s for s in built.values() if isinstance(s, ClassifyStage)),
        accuracy_floor=written.accuracy_floor,
        description=written.description,
    )


def _check_stages(file: YamlFile, stages: Mapping[str, _Stage]) -> None:
    detectors = [name for name, stage in stages.items() if stage.kind == "detect"]
    if len(detectors) > 1:
        raise file.mistake(
            ("stages", detectors[1]),
            f"a pipeline has at most one detect stage, and {detectors[0]!r} is one already. "
            "List all the objects there.",
        )
    for name, stage in stages.items():
        place = ("stages", name)
        if name == REGIONS:
            raise file.mistake(place, "this name is kept for a camera's regions. Choose another.")
        for kind, keys in _KEYS_OF.items():
            for key in keys:
                if kind != stage.kind and key in stage.model_fields_set:
                    raise file.mistake((*place, key), f"only a {kind} stage has this. Remove it.")
        inputs = [*stages, REGIONS]
        if stage.kind == "classify" and stage.input not in inputs:
            typed = stage.input or ""
            cause = f"unknown input {quoted(typed)}." if typed else "the key 'input' is missing."
            others = [other for other in inputs if other != name]
            raise file.mistake((*place, "input"), f"{cause} {suggestion(typed, others)}")


def _running_order(file: YamlFile, stages: Mapping[str, _Stage]) -> list[str]:
    graph = {name: [stage.input] if stage.input else [] for name, stage in stages.items()}
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name != REGIONS]
    except CycleError as error:
        cycle = error.args[1]
        raise file.mistake(
            ("stages", cycle[0], "input"),
            f"the stages form a cycle: {' -> '.join(cycle)}. "
            f"Give one of them the detect stage or {REGIONS!r} as its input.",
        ) from None


def _detect(file: YamlFile, name: str, stage: _Stage) -> DetectStage:
    place = ("stages", name, "objects")
    if not stage.objects:
        raise file.mistake(place, "a detect stage needs 'objects', such as `objects: {person:}`.")
    model = _model(file, name, stage, DetectorManifest)
    objects = []
    for label, given in stage.objects.items():
        if label == REGIONS:
            raise file.mistake((*place, label), "this label is reserved. Choose another.")
        written = given or _Object()
        if written.classes and not written.teacher:
            cause = (
                "these are the teacher's classes, and 'teacher' is false. Remove one of the two."
            )
            raise file.mistake((*place, label, "classes"), cause)
        sources = tuple(dict.fromkeys(written.classes or (label,))) if written.teacher else ()
        for source in sources:
            for role, each in (("model", model), ("model's teacher", model.teacher)):
                if each and each.classes and find_class(source, each.classes) is None:
                    cause = (
                        f"the {role} has no class {source!r}. {suggestion(source, each.classes)}"
                    )
                    cause += " To teach it yourself, write `teacher: false`."
                    raise file.mistake((*place, label, "classes"), cause)
        objects.append(ObjectSpec(label, sources, written.threshold))
    return DetectStage(name, model, tuple(objects))


def _classify(
    file: YamlFile, name: str, stage: _Stage, built: Mapping[str, DetectStage | ClassifyStage]
) -> ClassifyStage:
    place = ("stages", name)
    upstream = built.get(stage.input or REGIONS)
    if stage.select is not None:
        if upstream is None:
            raise file.mistake((*place, "select"), "regions have no labels to select. Remove this.")
        labels = upstream.labels if isinstance(upstream, DetectStage) else upstream.classes
        # A stage with no classes gets them from people later, so any label may come to exist.
        if labels and stage.select not in labels:
            cause = f"the stage {upstream.name!r} gives no label {quoted(stage.select)}."
            raise file.mistake((*place, "select"), f"{cause} {suggestion(stage.select, labels)}")
    for index, label in enumerate(stage.classes):
        if label in stage.classes[:index]:
            raise file.mistake((*place, "classes", index), f"{label!r} is listed twice. Keep one.")
    known = _detector_classes(stage.select, upstream, built)
    if stage.teacher and not (known and stage.classes):
        cause = "a teacher needs a detect stage upstream, and 'classes' that its model knows."
        raise file.mistake((*place, "teacher"), f"{cause} Add those, or remove this.")
    teachable = bool(stage.classes) and known.issuperset(stage.classes)
    return ClassifyStage(
        name=name,
        model=_model(file, name, stage, ClassifierManifest),
        upstream=upstream.name if upstream else REGIONS,
        select=stage.select,
        classes=stage.classes,
        taught=teachable if stage.teacher is None else stage.teacher,
    )


def _detector_classes(
    select: str | None,
    upstream: DetectStage | ClassifyStage | None,
    built: Mapping[str, DetectStage | ClassifyStage],
) -> set[str]:
    """The detector's own classes that make up the objects which reach a stage."""
    while isinstance(upstream, ClassifyStage):
        select = upstream.select
        upstream = built.get(upstream.upstream)
    objects = upstream.objects if upstream else ()
    return {source for spec in objects if select in (None, spec.label) for source in spec.sources}


def _model(file: YamlFile, name: str, stage: _Stage, wanted: type[M]) -> M:
    place = ("stages", name, "model")
    kind: ModelKind = "detector" if stage.kind == "detect" else "classifier"
    manifest = read_model(file, place, stage.model, kind)
    if not isinstance(manifest, wanted):
        cause = f"a {stage.kind} stage needs a {kind}, and {manifest.name!r} is not one."
        raise file.mistake(place, f"{cause} Choose another model.")
    return manifest
