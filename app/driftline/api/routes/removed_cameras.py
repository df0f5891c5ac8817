"""Listing and purging what removed cameras have stored."""

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Ctx
from driftline.api.fields import InPath
from driftline.domain.errors import NotFoundError
from driftline.storage.purge import RemovedCamera, purge, removed_cameras

router = APIRouter(prefix="/api", tags=["cameras"])


@router.get("/removed-cameras")
def list_removed_cameras(context: Ctx) -> list[RemovedCamera]:
    """Those that still have something stored."""
    return removed_cameras(context.store)


@router.delete("/removed-cameras/{name}", status_code=204)
def purge_removed_camera(name: InPath, context: Ctx) -> None:
    """Delete its pictures, labels, models, events and history. 409 for a camera in use."""
    is_removed = any(camera.name == name for camera in removed_cameras(context.store))
    if not is_removed and all(camera.name != name for camera in context.store.cameras.list()):
        raise NotFoundError(
            f"Nothing is stored of a camera named {name!r}. See the list of removed cameras."
        )
    purge(context.store, name)


@router.post("/cameras/{name}/purge", status_code=204)
async def remove_and_purge_camera(name: InPath, context: Ctx) -> None:
    """Remove a camera, and delete its pictures, labels, models, events and history."""
    await context.site.remove_camera(name)
    await run_in_threadpool(purge, context.store, name)
