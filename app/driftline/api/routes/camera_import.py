"""Adding and updating cameras from a CSV file, all or none."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context, Ctx
from driftline.api.routes.cameras import allowed_pipelines, check_pipeline
from driftline.api.sources import allowed_source
from driftline.config.camera_csv import read_cameras
from driftline.config.camera_entry import CameraEntry
from driftline.domain.errors import ConflictError
from driftline.domain.site import Site
from driftline.engine.camera_list import Change, Outcome, plan
from driftline.media.credentials import mask_secrets

router = APIRouter(prefix="/api", tags=["cameras"])
_CSV_BODY = {"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}}


class ImportedCamera(BaseModel):
    line: int
    name: str
    source: str
    outcome: Outcome


class CameraImportOut(BaseModel):
    dry_run: bool
    cameras: list[ImportedCamera]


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


@router.post("/cameras/import", openapi_extra=_CSV_BODY)
async def import_cameras(
    request: Request,
    context: Ctx,
    filename: Annotated[str, Query(min_length=1, max_length=255)] = "cameras.csv",
    dry_run: bool = False,
) -> CameraImportOut:
    """The body is the file as it was saved. `dry_run` checks it, but does not run admission."""
    entries = await run_in_threadpool(read_cameras, Path(filename), await request.body())
    if dry_run:
        changes = await _plan(context, entries)
    else:
        changes = await asyncio.shield(_import(context, entries))
    rows = [
        ImportedCamera(
            line=change.entry.line,
            name=change.spec.name,
            source=mask_secrets(change.spec.source),
            outcome=change.outcome,
        )
        for change in changes
    ]
    return CameraImportOut(dry_run=dry_run, cameras=rows)


async def _plan(context: Context, entries: Sequence[CameraEntry]) -> list[Change]:
    settings = context.settings
    stored = [camera.spec for camera in context.site.cameras()]
    defaults = {"pipeline": settings.pipeline, "fps": settings.fps, "slo_ms": settings.slo_ms}
    reach = _HttpReach(settings.media_folders, allowed_pipelines(context))
    return await run_in_threadpool(plan, entries, stored, defaults, reach)


async def _import(context: Context, entries: Sequence[CameraEntry]) -> list[Change]:
    async with context.editing_cameras:
        changes = await _plan(context, entries)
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
                    f"{change.entry.mistake(str(error))} Nothing was imported."
                ) from None
        undo.pop_all()
