"""How storage is doing."""

from fastapi import APIRouter

from driftline.api.context import Ctx
from driftline.storage.health import StorageStatus

router = APIRouter(prefix="/api/storage", tags=["monitoring"])


@router.get("")
async def storage_status(context: Ctx) -> StorageStatus:
    """From memory, so it answers while the disk is full or the database is away."""
    return context.store.health.status()


@router.post("/clock", status_code=204)
def confirm_clock(context: Ctx) -> None:
    """Say that the server's date is right. Records that are too old by it are then removed."""
    context.store.clock.confirm()
