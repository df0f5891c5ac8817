"""A site's engines, or the machines of one that runs on Ray."""

from fastapi import APIRouter

from driftline.api.context import Ctx
from driftline.domain.status import NodeStatus

router = APIRouter(prefix="/api", tags=["monitoring"])


@router.get("/nodes")
async def nodes(context: Ctx) -> list[NodeStatus]:
    """Empty where the server has one engine."""
    return list(context.site.nodes())
