"""Every refusal is `{"detail": MESSAGE}`, with one message that names the cause and the fix.

The inference protocol calls it `error`.
"""

import json
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from driftline.api.field_faults import describe
from driftline.domain.errors import ConflictError, NotFoundError, StorageError, UserError

_STATUSES = ((NotFoundError, 404), (ConflictError, 409), (StorageError, 507))
EXPECTED = (UserError, HTTPException, RequestValidationError)


def is_v2(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


async def explain(connection: HTTPConnection, error: Exception) -> Response:
    """The reply to one of the `EXPECTED` errors."""
    if isinstance(error, HTTPException):
        key = "error" if is_v2(connection.scope["path"]) else "detail"
        return _reply(error.status_code, {key: error.detail}, error.headers)
    if isinstance(error, RequestValidationError):
        # FastAPI's own reply echoes the input, which may hold a camera's password.
        return _reply(422, {"detail": " ".join(map(describe, error.errors()[:3]))})
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 422)
    return _reply(status, {"detail": str(error)})


def _reply(status: int, body: object, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(body), status, headers, "application/json")
