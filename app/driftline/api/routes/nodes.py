"""The machines of a site that runs on Ray."""

from fastapi import APIRouter

from driftline.api.context import Ctx
from driftline.domain.status import NodeStatus

router = APIRouter(prefix="/api", tags=["monitoring"])


@router.get("/nodes")
async def nodes(context: Ctx) -> list[NodeStatus]:
    """Empty unless the server was started with `--ray`."""
    return list(context.site.nodes())
