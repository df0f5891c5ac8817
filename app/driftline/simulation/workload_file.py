"""Reads a workload from YAML."""

from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import Field

from driftline.config.names import suggestion
from driftline.config.schema import ANY_CASE, Schema, named
from driftline.config.yaml_file import Place, YamlFile
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import Limits, ModelSpec, Partition, StageSpec, StreamSpec, Variant
from driftline.simulation.simulate import POLICIES
from driftline.simulation.workload import Camera, Drift, Episodes, Workload

_MOST_FRAMES = 2_000_000
_MOST_CAMERAS = 5_000

_Ms: TypeAlias = Annotated[float, Field(ge=0, le=3_600_000)]
_Seconds: TypeAlias = Annotated[float, Field(ge=0.001, le=86_400)]
_Part: TypeAlias = Annotated[float, Field(ge=0, le=1)]


class _SimVariant(Schema):
    name: Annotated[str, named("variant")]
    accuracy: _Part = 1.0
    fixed_ms: _Ms = 0.0
    item_ms: _Ms = 0.0
    exponent: float = Field(default=1.0, gt=0, le=2)
    serial: _Part = 0.0
    tail: float = Field(default=1.0, ge=1, le=10)


class _SimModel(Schema):
    name: Annotated[str, named("model")]
    variants: tuple[_SimVariant, ...] = Field(min_length=1)
    max_batch_size: int = Field(default=1, ge=1, le=1024)
    per_camera: bool = False


class _SimStage(Schema):
    name: Annotated[str, named("stage")]
    model: Annotated[str, named("model")]
    upstream: Annotated[str, named("stage")] | None = None
    items: int = Field(default=1, ge=1, le=1000)
    mean_items: float | None = Field(default=None, ge=0, le=1000)


class _Episodes(Schema):
    every_s: _Seconds
    for_s: _Seconds
    factor: float = Field(gt=0, le=100)


class _Drift(Schema):
    at_s: float = Field(default=0, ge=0, le=86_400)
    impact: _Part
    steps: int = Field(ge=1, le=10_000_000)
    step_ms: float = Field(ge=1, le=3_600_000)


class _SimCamera(Schema):
    name: Annotated[str, named("camera")]
    stages: tuple[_SimStage, ...] = Field(min_length=1, max_length=64)
    count: int = Field(default=1, ge=1, le=_MOST_CAMERAS)
    fps: float = Field(default=5, ge=0.001, le=1000)
    slo_ms: float = Field(default=500, ge=1, le=3_600_000)
    jitter_ms: _Ms = 0.0
    phase: _Part | None = None
    decode_cores: float = Field(default=0, ge=0, le=64)
    bursts: _Episodes | None = None
    drift: _Drift | None = None


class _Workload(Schema):
    models: tuple[_SimModel, ...] = Field(min_length=1)
    cameras: tuple[_SimCamera, ...] = Field(min_length=1)
    seconds: _Seconds = 20
    seed: int = Field(default=0, ge=0)
    partitions: int = Field(default=2, ge=1, le=256)
    partition_share: float = Field(default=1, ge=0.01, le=256)
    learning_share: _Part = Limits().learning_share
    admission: bool = False
    costs_hold: bool = False
    overruns: _Episodes | None = None
    policies: tuple[Annotated[str, ANY_CASE], ...] = Field(default=POLICIES, min_length=1)


def load_workload(path: Path | str) -> Workload:
    """Raises `ConfigError`, which names the line at fault."""
    file = YamlFile(path)
    written = file.validate(_Workload)
    _check_names(file, written)
    _check_size(file, written)
    share = written.partition_share
    return Workload(
        duration_ns=round(written.seconds * 1e9),
        partitions=tuple(Partition(str(index), share=share) for index in range(written.partitions)),
        models=tuple(map(_model, written.models)),
        cameras=tuple(_camera(each, name) for each in written.cameras for name in _names(each)),
        per_camera=frozenset(model.name for model in written.models if model.per_camera),
        seed=written.seed,
        limits=Limits(learning_share=written.learning_share),
        admission=written.admission,
        costs_hold=written.costs_hold,
        overruns=_episodes(written.overruns),
        policies=tuple(dict.fromkeys(written.policies)),
    )


def _check_names(file: YamlFile, written: _Workload) -> None:
    def claim(place: Place, name: str, taken: set[str]) -> None:
        if name in taken:
            raise file.mistake(place, f"the name {name!r} is used twice. Rename one.")
        taken.add(name)

    def find(place: Place, what: str, name: str, known: set[str]) -> None:
        if name not in known:
            raise file.mistake(
                place, f"no {what} is named {name!r}. {suggestion(name, sorted(known))}"
            )

    models: set[str] = set()
    for index, model in enumerate(written.models):
        claim(("models", index), model.name, models)
        variants: set[str] = set()
        for number, variant in enumerate(model.variants):
            place: Place = ("models", index, "variants", number)
            claim(place, variant.name, variants)
            if variant.fixed_ms + variant.item_ms < 0.001:
                raise file.mistake(place, "this variant costs nothing. Set fixed_ms or item_ms.")
    cameras: set[str] = set()
    for index, camera in enumerate(written.cameras):
        for name in _names(camera):
            claim(("cameras", index), name, cameras)
        stages: set[str] = set()
        for number, stage in enumerate(camera.stages):
            place = ("cameras", index, "stages", number)
            find((*place, "model"), "model", stage.model, models)
            if stage.upstream is not None and not stages:
                raise file.mistake(place, "the first stage takes the frame. Remove its upstream.")
            if stage.upstream is not None:
                find((*place, "upstream"), "earlier stage", stage.upstream, stages)
            claim(place, stage.name, stages)
    for index, policy in enumerate(written.policies):
        find(("policies", index), "policy", policy, set(POLICIES))


def _check_size(file: YamlFile, written: _Workload) -> None:
    if sum(camera.count for camera in written.cameras) > _MOST_CAMERAS:
        raise file.mistake(("cameras",), f"there are over {_MOST_CAMERAS:,} cameras. Use fewer.")
    frames = written.seconds * sum(camera.count * camera.fps for camera in written.cameras)
    if frames > _MOST_FRAMES:
        cause = f"this makes {frames:,.0f} frames, over the limit of {_MOST_FRAMES:,}. Shorten it."
        raise file.mistake(("seconds",), cause)


def _names(camera: _SimCamera) -> list[str]:
    return [camera.name, *(f"{camera.name}-{number}" for number in range(2, camera.count + 1))]


def _model(model: _SimModel) -> ModelSpec:
    variants = tuple(
        Variant(
            each.name,
            each.accuracy,
            CostCurve(
                each.fixed_ms * 1e6, each.item_ms * 1e6, each.exponent, each.serial, each.tail
            ),
        )
        for each in model.variants
    )
    return ModelSpec(model.name, variants, model.max_batch_size)


def _camera(camera: _SimCamera, name: str) -> Camera:
    root, *rest = camera.stages
    stages = (
        StageSpec(root.name, root.model, items=root.items),
        *(StageSpec(s.name, s.model, s.upstream or root.name, s.items, True) for s in rest),
    )
    return Camera(
        stream=StreamSpec(name, round(1e9 / camera.fps), round(camera.slo_ms * 1e6), stages),
        mean_items={s.name: s.mean_items for s in camera.stages if s.mean_items is not None},
        bursts=_episodes(camera.bursts),
        jitter_ns=round(camera.jitter_ms * 1e6),
        phase=camera.phase,
        decode=camera.decode_cores,
        drift=_drift(camera.drift),
    )


def _episodes(episodes: _Episodes | None) -> Episodes | None:
    if episodes is None:
        return None
    return Episodes(round(episodes.every_s * 1e9), round(episodes.for_s * 1e9), episodes.factor)


def _drift(drift: _Drift | None) -> Drift | None:
    if drift is None:
        return None
    return Drift(round(drift.at_s * 1e9), drift.impact, drift.steps, round(drift.step_ms * 1e6))
