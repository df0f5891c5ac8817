"""Listing and purging what removed cameras have stored."""

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Ctx
from driftline.api.fields import InPath
from driftline.domain.errors import NotFoundError
from driftline.storage.purge import RemovedCamera, purge, removed_cameras
from driftline.storage.store import Store

router = APIRouter(prefix="/api", tags=["cameras"])


@router.get("/removed-cameras")
def list_removed_cameras(context: Ctx) -> list[RemovedCamera]:
    """Those that still have something stored."""
    return removed_cameras(context.store)


@router.delete("/removed-cameras/{name}", status_code=204)
async def purge_removed_camera(name: InPath, context: Ctx) -> None:
    """Delete its pictures, labels, models, events and history. 409 for a camera in use."""
    async with context.editing_cameras:  # A camera added meanwhile would lose its models.
        await run_in_threadpool(_purge_removed, context.store, name)


@router.post("/cameras/{name}/purge", status_code=204)
async def remove_and_purge_camera(name: InPath, context: Ctx) -> None:
    """Remove a camera, and delete its pictures, labels, models, events and history."""
    async with context.editing_cameras:
        await context.site.remove_camera(name)
        await run_in_threadpool(purge, context.store, name)


def _purge_removed(store: Store, name: str) -> None:
    is_removed = any(camera.name == name for camera in removed_cameras(store))
    if not is_removed and all(camera.name != name for camera in store.cameras.list()):
        raise NotFoundError(
            f"Nothing is stored of a camera named {name!r}. See the list of removed cameras."
        )
    purge(store, name)
