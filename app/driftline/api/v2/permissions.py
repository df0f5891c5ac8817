"""What a token for inference alone is kept from, among the calls that it may make."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from driftline.api.v2.messages import InferRequest
from driftline.serving.camera_models import CAMERA_PREFIX
from driftline.storage.tokens import Role

Entry = TypeVar("Entry", bound=Mapping[str, Any])


def check_model(role: Role, model: str) -> None:
    """The refusal is the same whether or not there is such a camera."""
    if not _may_use(role, model):
        raise HTTPException(
            403,
            "A camera's own model answers from what that camera sees, so a token for inference "
            "alone cannot use it. Call a pipeline, such as `general`, or use an admin's token.",
        )


def check_request(role: Role, request: InferRequest) -> None:
    check_model(role, request.model)
    if role is not Role.INFERENCE:
        return
    # Regions have no owner, so this would read or overwrite another client's tensors.
    tensors = (*(each.parameters for each in request.inputs), *(p for _, p in request.outputs))
    if any("shared_memory_region" in parameters for parameters in tensors):
        raise HTTPException(
            403, "Shared memory needs an admin's token. Send the tensors in the request instead."
        )


def listed_for(role: Role, models: Iterable[Entry]) -> list[Entry]:
    return [each for each in models if _may_use(role, each["name"])]


def _may_use(role: Role, model: str) -> bool:
    # A student compares an image with the camera's present background, which its answers betray.
    return role is not Role.INFERENCE or not model.startswith(CAMERA_PREFIX)
