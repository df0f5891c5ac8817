"""How storage is doing."""

from fastapi import APIRouter

from driftline.api.context import Ctx
from driftline.storage.health import StorageStatus

router = APIRouter(prefix="/api/storage", tags=["monitoring"])


@router.get("")
async def storage_status(context: Ctx) -> StorageStatus:
    """From memory, so it answers while the disk is full or the database is away."""
    return context.store.health.status()
