"""Adding, testing, changing and removing cameras."""

import base64
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from driftline.api.camera_schemas import (
    AdviceIn,
    CameraChange,
    CameraEdit,
    CameraOut,
    Defaults,
    EditedCamera,
    NewCamera,
    PipelineOut,
    ProbeIn,
    ProbeOut,
    camera_out,
)
from driftline.api.context import Context, Ctx
from driftline.api.edit_conflicts import check_unchanged
from driftline.api.fields import InPath, filled
from driftline.api.place_notices import place_notices
from driftline.api.sources import allowed_source
from driftline.api.teaching.objects import checked_choice
from driftline.config.cameras import check_camera
from driftline.config.names import quoted, suggestion
from driftline.config.pipelines import bundled_pipelines, load_pipeline
from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.errors import ConfigError, SourceError
from driftline.domain.place_renames import renamed_places
from driftline.domain.status import Advice
from driftline.media.main_stream import check_main_stream, with_login_of
from driftline.media.privacy import Privacy
from driftline.media.probe import probe

router = APIRouter(prefix="/api", tags=["cameras"])
_PLAIN_SETTINGS = {"pipeline", "fps", "slo_ms", "paused", "approve_first", "slow_to_learn", "clips"}


@router.get("/cameras")
async def list_cameras(context: Ctx) -> list[CameraOut]:
    return [camera_out(camera) for camera in context.site.cameras()]


@router.post("/cameras", status_code=201)
async def add_camera(body: NewCamera, context: Ctx) -> CameraOut:
    """409 says what would fit. A camera that cannot be reached is stored and retried."""
    spec = await _spec(context, body.name, body, None)
    async with context.editing_cameras:
        await context.site.add_camera(spec)
        return camera_out(context.camera(body.name))


@router.get("/cameras/{name}")
async def get_camera(name: InPath, context: Ctx) -> CameraOut:
    return camera_out(context.camera(name))


@router.patch("/cameras/{name}")
async def change_camera(name: InPath, body: CameraEdit, context: Ctx) -> EditedCamera:
    async with context.editing_cameras:
        camera = context.camera(name)
        check_unchanged(body.based_on, camera_out(camera), "this camera")
        spec = await _spec(context, name, body, camera.spec)
        others = [each.spec for each in context.site.cameras() if each.spec.name != name]
        destinations = [status.destination for status in context.alerts.statuses()]
        notices = list(place_notices(camera.spec, spec, body.renamed, others, destinations))
        is_renaming = bool(renamed_places(camera.spec, spec, body.renamed))
        async with context.alerts.changing_filters() if is_renaming else nullcontext():
            await context.site.update_camera(spec, body.renamed)
        return filled(EditedCamera, camera_out(context.camera(name)), notices=notices)


@router.delete("/cameras/{name}", status_code=204)
async def remove_camera(name: InPath, context: Ctx) -> None:
    async with context.editing_cameras:
        await context.site.remove_camera(name)


@router.post("/advice")
async def advise(body: AdviceIn, context: Ctx) -> Advice:
    """What admission would say, without saving anything."""
    stored = _replaced(context, body.replacing)
    return await context.site.advise(await _spec(context, body.name, body, stored), body.replacing)


@router.post("/probe")
async def probe_source(body: ProbeIn, context: Ctx) -> ProbeOut:
    """Watch a source for a moment. A source that fails the test is a finding, so it gives 200."""
    stored = _replaced(context, body.replacing)
    try:
        found = await run_in_threadpool(probe, await _source(context, body, stored))
    except SourceError as error:
        return ProbeOut(error=str(error))
    privacy = Privacy(stored.layout.privacy if stored else ())
    jpeg = await run_in_threadpool(privacy.cover_jpeg, found.snapshot)
    snapshot = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return filled(ProbeOut, found, error=None, snapshot=snapshot)


@router.get("/defaults")
async def defaults(context: Ctx) -> Defaults:
    def describe(name: str) -> PipelineOut:
        try:
            description = load_pipeline(name).description
        except ConfigError as error:
            description = str(error)
        return PipelineOut(name=name, description=description)

    pipelines = [await run_in_threadpool(describe, name) for name in allowed_pipelines(context)]
    return filled(Defaults, context.settings, pipelines=pipelines)


def allowed_pipelines(context: Context) -> list[str]:
    """A pipeline file can name any model on the disk, so only the command line brings one in."""
    in_use = (camera.spec.pipeline for camera in context.site.cameras())
    return list(dict.fromkeys([context.settings.pipeline, *bundled_pipelines(), *in_use]))


def check_pipeline(typed: str, allowed: Sequence[str]) -> str:
    if typed not in allowed:
        advice = suggestion(typed, allowed)
        raise ConfigError(f"There is no pipeline named {quoted(typed)}. {advice}")
    return typed


def _replaced(context: Context, name: str | None) -> CameraSpec | None:
    return None if name is None else context.camera(name).spec


async def _source(context: Context, body: CameraChange | ProbeIn, stored: CameraSpec | None) -> str:
    old = stored.source if stored else None
    typed = (old or "") if body.source is None else body.source
    folders = context.settings.media_folders
    return await run_in_threadpool(
        allowed_source, typed, body.username, body.password, old, folders
    )


async def _clip_source(body: CameraChange, source: str, stored: CameraSpec | None) -> str | None:
    main = stored.clip_source if stored else None
    if body.clip_source is not None:
        if not (typed := body.clip_source.strip()):
            return None
        given = check_main_stream(typed), body.username, body.password
        main = await run_in_threadpool(allowed_source, *given, main, ())
    return with_login_of(main, source, stored.source if stored else "")


async def _spec(
    context: Context, name: str, body: CameraChange, stored: CameraSpec | None
) -> CameraSpec:
    settings = context.settings
    spec = replace(
        stored or CameraSpec(name, "", settings.pipeline, settings.fps, settings.slo_ms),
        source=await _source(context, body, stored),
        **body.model_dump(include=_PLAIN_SETTINGS, exclude_none=True),
    )
    spec = replace(spec, clip_source=await _clip_source(body, spec.source, stored))
    if body.regions is not None:
        spec = replace(spec, regions=tuple(Region(**dict(region)) for region in body.regions))
    if body.layout is not None:
        spec = replace(spec, layout=body.layout.layout())
    check_pipeline(spec.pipeline, allowed_pipelines(context))
    if stored and spec.pipeline != stored.pipeline:
        spec = replace(spec, looks_for=None)
    if body.looks_for is not None:
        cache_dir = context.store.cache_dir
        chosen = await run_in_threadpool(checked_choice, spec, body.looks_for, cache_dir)
        spec = replace(spec, looks_for=chosen)
    return check_camera(spec)
