"""Adding and updating cameras from a CSV file or Frigate's config, all or none."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from driftline.api.context import Context, Ctx
from driftline.api.fields import filled
from driftline.api.routes.cameras import allowed_pipelines, check_pipeline
from driftline.api.sources import allowed_source
from driftline.config.camera_entry import CameraEntry
from driftline.config.camera_file import read_cameras
from driftline.config.pipelines import load_pipeline
from driftline.domain.errors import ConfigError, ConflictError
from driftline.domain.layout import Layout
from driftline.domain.site import Site
from driftline.engine.camera_list import Change, Outcome, as_stored, plan
from driftline.media.credentials import mask_secrets

router = APIRouter(prefix="/api", tags=["cameras"])
_TEXT = {"schema": {"type": "string"}}
_FORM = {
    "schema": {
        "type": "object",
        "properties": {"file": {"type": "string", "format": "binary"}},
        "additionalProperties": {"type": "string"},
    }
}
_TYPES = {"text/csv": _TEXT, "application/yaml": _TEXT, "multipart/form-data": _FORM}
_BODY = {"requestBody": {"content": _TYPES}}
_LONGEST_NAME = 255
"""Characters, as on most file systems."""


class ImportedCamera(BaseModel):
    """As it is stored. `notes` say what the file has for it that is not, or not in that sense."""

    line: int
    name: str
    source: str
    outcome: Outcome
    changed: list[str]
    pipeline: str
    looks_for: tuple[str, ...]
    fps: float
    slo_ms: float
    paused: bool
    clips: bool
    clip_source: str | None
    layout: Layout
    notes: tuple[str, ...]


class CameraImportOut(BaseModel):
    dry_run: bool
    cameras: list[ImportedCamera]
    left_out: tuple[str, ...]
    missing_variables: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _HttpReach:
    """An upload may name no more than the form for one camera may."""

    media_folders: Sequence[Path]
    pipelines: Sequence[str]

    def source(self, entry: CameraEntry, stored: str | None) -> str:
        login = entry.username, entry.password
        return allowed_source(entry.source, *login, stored, self.media_folders)

    def pipeline(self, typed: str) -> str:
        return check_pipeline(typed, self.pipelines)


@router.post("/cameras/import", openapi_extra=_BODY)
async def import_cameras(
    request: Request,
    context: Ctx,
    filename: Annotated[str, Query(min_length=1, max_length=_LONGEST_NAME)] = "cameras.csv",
    dry_run: bool = False,
    paused: Annotated[bool, Query(description="Add the new cameras paused.")] = False,
) -> CameraImportOut:
    """The body is the file as it was saved, or a form with the `file` and Frigate's variables.

    `dry_run` checks it, but does not run admission.
    """
    listed = await run_in_threadpool(read_cameras, *await _upload(request, filename))
    if dry_run:
        changes = await _plan(context, listed.entries, paused)
    else:
        listed.check_complete("Send each with the file, as a field of that name.")
        changes = await asyncio.shield(_import(context, listed.entries, paused))
    return CameraImportOut(
        dry_run=dry_run,
        cameras=await run_in_threadpool(lambda: [_imported(change) for change in changes]),
        left_out=listed.left_out,
        missing_variables=listed.missing_variables,
    )


async def _upload(request: Request, filename: str) -> tuple[Path, bytes, dict[str, str]]:
    """The file's name and content, and the variables. Those are secrets, so no URL holds them."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return Path(filename), await request.body(), {}
    async with request.form(max_files=1) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise ConfigError("The form has no file. Send it as the field `file`.")
        variables = {name: value for name, value in form.items() if isinstance(value, str)}
        return Path((file.filename or filename)[:_LONGEST_NAME]), await file.read(), variables


def _imported(change: Change) -> ImportedCamera:
    spec = change.spec
    return filled(
        ImportedCamera,
        change,
        spec,
        change.entry,
        source=mask_secrets(spec.source),
        clip_source=spec.clip_source and mask_secrets(spec.clip_source),
        looks_for=spec.looks_for or _objects_of(spec.pipeline),
    )


def _objects_of(pipeline: str) -> tuple[str, ...]:
    with suppress(ConfigError):  # A stored camera's pipeline file may have gone since.
        if detect := load_pipeline(pipeline).detect:
            return detect.labels
    return ()


async def _plan(context: Context, entries: Sequence[CameraEntry], paused: bool) -> list[Change]:
    settings = context.settings
    stored = [camera.spec for camera in context.site.cameras()]
    defaults = {"pipeline": settings.pipeline, "fps": settings.fps, "slo_ms": settings.slo_ms}
    reach = _HttpReach(settings.media_folders, allowed_pipelines(context))
    changes = await run_in_threadpool(plan, entries, stored, defaults, reach)
    changes = await run_in_threadpool(as_stored, changes, context.store.cameras)
    return [
        replace(each, spec=replace(each.spec, paused=True)) if paused and not each.old else each
        for each in changes
    ]


async def _import(context: Context, entries: Sequence[CameraEntry], paused: bool) -> list[Change]:
    async with context.editing_cameras:
        changes = await _plan(context, entries, paused)
        await _apply(context.site, changes)
        return changes


async def _apply(site: Site, changes: Sequence[Change]) -> None:
    """Admission weighs each camera beside those before it, so a refusal undoes them."""
    async with AsyncExitStack() as undo:
        # New cameras go first, so that when one does not fit, none that runs has been disturbed.
        for change in sorted(changes, key=lambda change: change.old is not None):
            try:
                if change.old is None:
                    await site.add_camera(change.spec)
                    undo.push_async_callback(site.remove_camera, change.spec.name)
                elif change.changed:
                    await site.update_camera(change.spec)
                    undo.push_async_callback(site.update_camera, change.old)
            except ConflictError as error:
                raise ConflictError(
                    f"{change.entry.mistake(str(error))} Nothing was imported. "
                    "To choose which cameras run, add them paused."
                ) from None
        undo.pop_all()
