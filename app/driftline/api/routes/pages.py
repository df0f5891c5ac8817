"""The dashboard's files."""

from fastapi import APIRouter
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from driftline.domain.bundled import bundled

router = APIRouter(include_in_schema=False)


@router.get("/")
async def dashboard() -> Response:
    return FileResponse(bundled("web") / "index.html")


@router.get("/login")
async def login_page() -> Response:
    return FileResponse(bundled("web") / "login.html")


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=bundled("web"))

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Kept but always checked, so that an upgrade never mixes old modules with new.
        response.headers["Cache-Control"] = "no-cache"
        return response
