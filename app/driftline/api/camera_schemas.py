"""Cameras, as requests give them and replies show them."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from driftline.api.fields import Body, BoxIn, Name, ScoreOut, Text, score_out
from driftline.config.layout import LayoutSchema
from driftline.domain.cameras import CameraState, Region
from driftline.domain.layout import Layout
from driftline.domain.results import Status
from driftline.domain.status import CameraStatus, StageStatus
from driftline.media.credentials import mask_secrets

Side = Annotated[int, Field(ge=1, le=100_000)]


class RegionIn(Body):
    name: Text
    box: BoxIn
    image: Text | None = None
    frame_size: tuple[Side, Side] | None = None


class Credentials(Body):
    """Literal text, put into the source's address. It needs no percent-encoding."""

    username: Text | None = None
    password: Text | None = None


class CameraChange(Credentials):
    """What is left out stays as it is, or takes the server's default."""

    source: Text | None = None
    pipeline: Text | None = None
    fps: float | None = None
    slo_ms: float | None = None
    paused: bool | None = None
    regions: list[RegionIn] | None = None
    layout: LayoutSchema | None = None
    approve_first: bool | None = None
    slow_to_learn: bool | None = None


class NewCamera(CameraChange):
    name: Name
    source: Text


class AdviceIn(NewCamera):
    replacing: Text | None = None


class ProbeIn(Credentials):
    source: Text
    replacing: Text | None = None


class ProbeOut(BaseModel):
    """`error`, or else all the rest. `snapshot` is a data URL."""

    error: str | None = None
    snapshot: str | None = None
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None


class PipelineOut(BaseModel):
    name: str
    description: str


class Defaults(BaseModel):
    """What a new camera gets unless it says otherwise, and the pipelines that it may choose."""

    pipeline: str
    fps: float
    slo_ms: float
    pipelines: list[PipelineOut]


class StageOut(BaseModel):
    name: str
    kind: Literal["detect", "classify"]
    upstream: str | None
    classes: tuple[str, ...]
    served_by: str | None
    latency_ms: float | None
    agreement: ScoreOut | None
    impact: float | None
    activity: str


class CameraOut(BaseModel):
    name: str
    source: str
    state: CameraState
    error: str | None
    frames: dict[Status, int]
    pipeline: str
    fps: float
    slo_ms: float
    paused: bool
    regions: tuple[Region, ...]
    layout: Layout
    approve_first: bool
    slow_to_learn: bool
    frame_age_s: float | None
    size: tuple[int, int] | None
    shown_size: tuple[int, int] | None
    measured_fps: float | None
    synthetic: bool
    progress: float
    note: str
    stages: list[StageOut]
    node: str | None


def camera_out(camera: CameraStatus) -> CameraOut:
    spec = camera.spec
    return CameraOut(
        name=spec.name,
        source=mask_secrets(spec.source),
        state=camera.state,
        error=camera.error and mask_secrets(camera.error),
        frames={status: camera.frames.get(status, 0) for status in Status},
        pipeline=spec.pipeline,
        fps=spec.fps,
        slo_ms=spec.slo_ms,
        paused=spec.paused,
        regions=spec.regions,
        layout=spec.layout,
        approve_first=spec.approve_first,
        slow_to_learn=spec.slow_to_learn,
        frame_age_s=camera.frame_age_s,
        size=camera.size,
        shown_size=camera.shown_size,
        measured_fps=camera.measured_fps,
        synthetic=camera.synthetic,
        progress=camera.progress,
        note=camera.note,
        stages=[_stage_out(stage) for stage in camera.stages],
        node=camera.node,
    )


def _stage_out(stage: StageStatus) -> StageOut:
    return StageOut(
        name=stage.name,
        kind=stage.kind,
        upstream=stage.upstream,
        classes=stage.classes,
        served_by=stage.served_by,
        latency_ms=stage.latency_ms,
        agreement=score_out(stage.agreement),
        impact=stage.impact,
        activity=stage.activity,
    )
