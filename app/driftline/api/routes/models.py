"""Learned versions and remembered conditions."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context, Ctx
from driftline.api.edit_conflicts import BasedOn, has_changed
from driftline.api.fields import Body, CameraFilter, InPath, Name, ScoreOut, filled, score_out
from driftline.api.teaching import catalogue
from driftline.config.names import check_class_name, quoted
from driftline.domain.errors import ConflictError, NotFoundError
from driftline.domain.proof import Proof
from driftline.domain.scores import Change
from driftline.domain.status import ModelStatus
from driftline.domain.versions import VersionState
from driftline.media.pictures import decode_jpeg
from driftline.storage.reading import read_whole

router = APIRouter(prefix="/api", tags=["models"])
_STAGE = "/cameras/{name}/stages/{stage}"
Number = Annotated[int, Path(ge=0, lt=2**31)]


class VersionOut(BaseModel):
    number: int
    condition: int
    state: VersionState
    created_at: float
    parent: int | None
    before: ScoreOut | None
    after: ScoreOut | None
    people_labels: int
    change: Change


class ConditionOut(BaseModel):
    number: int
    name: str
    active: bool
    has_image: bool
    version: int | None


class ModelOut(BaseModel):
    camera: str
    stage: str
    model: str
    pinned: bool
    serving: int | None
    versions: list[VersionOut]
    conditions: list[ConditionOut]
    proof: Proof | None


class ModelEdit(Body):
    based_on: BasedOn = None


class Pin(ModelEdit):
    pinned: bool


class NewClass(Body):
    name: Name


@router.get("/models")
async def list_models(
    context: Ctx,
    camera: CameraFilter = None,
    versions: Annotated[int | None, Query(ge=1, description="Only the newest so many.")] = None,
) -> list[ModelOut]:
    models = await context.site.models()
    return [_model_out(model, versions) for model in models if camera in (None, model.camera)]


@router.post(_STAGE + "/versions/{number}/serve", status_code=204)
async def serve_version(
    name: InPath, stage: InPath, number: Number, context: Ctx, body: ModelEdit | None = None
) -> None:
    """Approve a pending version, or roll back to an earlier one and pin it."""
    async with context.editing_cameras:
        await _refuse_if_stale(context, name, stage, body)
        await context.site.serve_version(name, stage, number)


@router.post(_STAGE + "/versions/{number}/approve", status_code=204)
async def approve_version(
    name: InPath, stage: InPath, number: Number, context: Ctx, body: ModelEdit | None = None
) -> None:
    """Approve a pending version. Unlike `serve`, it never rolls back."""
    async with context.editing_cameras:
        await _refuse_if_stale(context, name, stage, body)
        if _needs_approving(await _model(context, name, stage), number):
            await context.site.serve_version(name, stage, number)


@router.post(_STAGE + "/versions/{number}/reject", status_code=204)
async def reject_version(name: InPath, stage: InPath, number: Number, context: Ctx) -> None:
    async with context.editing_cameras:
        await context.site.reject_version(name, stage, number)


@router.get(_STAGE + "/versions/{number}/onnx", response_class=Response)
async def export_version(name: InPath, stage: InPath, number: Number, context: Ctx) -> Response:
    exported = await context.site.export_onnx(name, stage, number)
    headers = {"Content-Disposition": f'attachment; filename="v{number}.onnx"'}
    return Response(exported, headers=headers, media_type="application/octet-stream")


@router.put(_STAGE + "/pin", status_code=204)
async def pin(name: InPath, stage: InPath, body: Pin, context: Ctx) -> None:
    async with context.editing_cameras:
        await _refuse_if_stale(context, name, stage, body)
        await context.site.pin(name, stage, body.pinned)


@router.post(_STAGE + "/classes", status_code=204)
async def add_class(name: InPath, stage: InPath, body: NewClass, context: Ctx) -> None:
    async with context.editing_cameras:
        await catalogue.add_class(context, name, stage, check_class_name(body.name))


@router.get(_STAGE + "/conditions/{number}/image", response_class=Response)
async def condition_image(name: InPath, stage: InPath, number: Number, context: Ctx) -> Response:
    for model in await context.site.models():
        for condition in model.conditions:
            found = (model.camera, model.stage, condition.number) == (name, stage, number)
            if found and condition.image_key:
                jpeg = await run_in_threadpool(
                    read_whole, context.store.blobs, condition.image_key, decode_jpeg
                )
                return Response(jpeg, media_type="image/jpeg")
    raise NotFoundError(f"There is no picture of condition {number}. See the list of models.")


async def _model(context: Context, camera: str, stage: str) -> ModelStatus:
    context.camera(camera)
    for model in await context.site.models():
        if (model.camera, model.stage) == (camera, stage):
            return model
    raise NotFoundError(f"{quoted(camera)} has no model {quoted(stage)} just now.")


async def _refuse_if_stale(
    context: Context, camera: str, stage: str, edit: ModelEdit | None
) -> None:
    if edit is None or not edit.based_on:
        return
    model = await _model(context, camera, stage)
    if has_changed(edit.based_on, _model_out(model, None)):
        used = "no version" if model.serving is None else f"version {model.serving}"
        raise ConflictError(
            f"{quoted(stage)} has changed since you saw it, so nothing was done. "
            f"It now uses {used}, and is {'pinned' if model.pinned else 'not pinned'}."
        )


def _needs_approving(model: ModelStatus, number: int) -> bool:
    """False if that has been done already. Raises `ConflictError` if it is too late."""
    version = next((each for each in model.versions if each.number == number), None)
    if version is None:
        raise NotFoundError(f"This model has no version {number}. Choose one from its list.")
    if number in (model.serving, *(condition.version for condition in model.conditions)):
        return False
    # Each answer can bring a new candidate, so the one on a page may have just made way.
    is_awaited = any(
        each.state is VersionState.PENDING
        and each.condition == version.condition
        and each.number >= number
        for each in model.versions
    )
    if is_awaited and version.state in (VersionState.PENDING, VersionState.REJECTED):
        return True
    raise ConflictError(f"Version {number} no longer waits for approval, so nothing was changed.")


def _model_out(model: ModelStatus, newest: int | None) -> ModelOut:
    versions = [
        filled(VersionOut, each, before=score_out(each.before), after=score_out(each.after))
        for each in model.versions[:newest]
    ]
    conditions = [filled(ConditionOut, c, has_image=bool(c.image_key)) for c in model.conditions]
    return filled(ModelOut, model, versions=versions, conditions=conditions)
