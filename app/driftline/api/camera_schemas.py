"""Cameras, as requests give them and replies show them."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from driftline.api.edit_conflicts import BasedOn
from driftline.api.fields import Body, BoxIn, Name, ScoreOut, Text, filled, score_out
from driftline.config.layout import LayoutSchema
from driftline.domain.cameras import CameraState, Region
from driftline.domain.frames import PictureFault
from driftline.domain.layout import Layout
from driftline.domain.results import Status
from driftline.domain.status import CameraStatus, DetectorRung, DetectorStatus
from driftline.media.credentials import mask_secrets

Side = Annotated[int, Field(ge=1, le=100_000)]


class RegionIn(Body):
    name: Text
    box: BoxIn
    image: Text | None = None
    frame_size: tuple[Side, Side] | None = None
    lesson: Text | None = None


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
    looks_for: Annotated[list[Text], Field(max_length=200)] | None = None
    clips: bool | None = None
    clip_source: Text | None = None
    based_on: BasedOn = None


class CameraEdit(CameraChange):
    renamed: dict[Text, Text] = Field(
        {}, description="New names of zones, lines and regions by their old, for alerts to follow."
    )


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
    """What a new camera gets unless it says otherwise, and the pipelines that it may choose.

    The dashboard's form starts with `suggested_pipeline`.
    """

    pipeline: str
    fps: float
    slo_ms: float
    pipelines: list[PipelineOut]
    suggested_pipeline: str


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
    objects: tuple[str, ...]


class TrustOut(BaseModel):
    name: str
    trusted: bool
    objects: int
    needed_objects: int
    recall: float | None
    own: bool
    amends: bool


class DetectorOut(BaseModel):
    rung: DetectorRung
    strained: bool
    reason: str
    advice: str
    classes: list[TrustOut]
    teacher_side: int
    tiles: int
    late_frames: int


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
    detector: DetectorOut | None
    looks_for: list[str]
    lessons: list[str]
    clips: bool
    clip_source: str | None
    clip_error: str | None
    clips_allowed: bool = Field(description="False if clips are off for the whole site.")
    fault: PictureFault | None


class EditedCamera(CameraOut):
    notices: list[str] = Field(description="What the change means for alerts, if it may surprise.")


def camera_out(camera: CameraStatus) -> CameraOut:
    return filled(
        CameraOut,
        camera,
        camera.spec,
        source=mask_secrets(camera.spec.source),
        clip_source=camera.spec.clip_source and mask_secrets(camera.spec.clip_source),
        clip_error=camera.clip_error and mask_secrets(camera.clip_error),
        error=camera.error and mask_secrets(camera.error),
        frames={status: camera.frames.get(status, 0) for status in Status},
        stages=[filled(StageOut, s, agreement=score_out(s.agreement)) for s in camera.stages],
        detector=_detector_out(camera.detector) if camera.detector else None,
        looks_for=[name for s in camera.stages if s.kind == "detect" for name in s.classes],
        lessons=[lesson.name for lesson in camera.spec.lessons],
    )


def _detector_out(detector: DetectorStatus) -> DetectorOut:
    classes = [
        filled(TrustOut, each, trusted=each.is_trusted, own=each.is_own)
        for each in detector.classes
    ]
    return filled(DetectorOut, detector, strained=detector.is_strained, classes=classes)
