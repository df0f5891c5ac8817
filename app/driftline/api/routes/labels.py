"""Stored labels: the library, and each camera's export and import."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated, Literal
from zipfile import ZipFile

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from driftline.api.context import Ctx
from driftline.api.exchange import coco, folders, yolo
from driftline.api.exchange.annotated_image import annotated_images, with_pictures
from driftline.api.exchange.importing import Import
from driftline.api.exchange.transfer import chunks, receive, scratch_file
from driftline.api.fields import CameraFilter, InPath, Text
from driftline.api.labelling.answers import relabelled, save
from driftline.api.labelling.schemas import (
    MOST_AT_ONCE,
    LabelPage,
    LabelsIn,
    SampleOut,
    SeenSamples,
    shown,
)
from driftline.api.teaching.catalogue import add_class
from driftline.api.vocabulary import Vocabulary
from driftline.domain.samples import Reason
from driftline.storage import label_library
from driftline.storage.label_library import LabelFilter, LabelTotal, StoredImport

router = APIRouter(prefix="/api", tags=["labelling"])
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_ZIP_BODY = {"requestBody": {"content": {"application/octet-stream": _BYTES}}}
_WRITERS = {"coco": coco.write, "yolo": yolo.write, "folders": folders.write}
_COMPLETE = Query(description="Every object is boxed, so the rest of each image is background.")


class Imported(BaseModel):
    """The last three are parts of `skipped`, and are left out where they are 0."""

    imported: int
    skipped: int
    unlabelled: int = Field(0, description="Images without labels.")
    crowds: int = Field(0, description="Boxes marked `iscrowd`.")
    repeated: int = Field(0, description="Labels that the camera already has.")


@router.get("/labels")
async def list_labels(
    context: Ctx,
    camera: CameraFilter = None,
    stage: Text | None = None,
    label: Text | None = None,
    reason: Reason | None = None,
    batch: Text | None = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=MOST_AT_ONCE)] = 50,
) -> LabelPage:
    """Answered samples, the newest first."""
    wanted = LabelFilter(camera, stage, label, reason, batch)
    total, found = await run_in_threadpool(label_library.page, context.store, wanted, offset, limit)
    return LabelPage(total=total, samples=await shown(context, found))


@router.put("/labels")
async def label_together(body: LabelsIn, context: Ctx) -> list[SampleOut]:
    """Gives all the samples one label, or none of them. Any that are gone are left out."""
    seen = body.seen()
    answers = [
        (replace(sample, answered_at=seen[sample.id]), relabelled(sample, body.label, body.kind))
        for sample in await run_in_threadpool(context.store.samples.find, list(seen))
    ]
    return await shown(context, await save(context, answers))


@router.post("/labels/delete", status_code=204)
async def delete_labels(body: SeenSamples, context: Ctx) -> None:
    """Deletes the samples for good, and withdraws what they taught."""
    async with context.importing_labels:  # An import may be adding labels to the same pictures.
        deleted = await run_in_threadpool(label_library.delete_labels, context.store, body.seen())
    await context.site.learn_from(deleted)


@router.get("/labels/totals")
def label_totals(context: Ctx, camera: CameraFilter = None) -> list[LabelTotal]:
    return label_library.totals(context.store, camera)


@router.get("/labels/imports")
def list_imports(context: Ctx, camera: CameraFilter = None) -> list[StoredImport]:
    return label_library.imports(context.store, camera)


@router.delete("/labels/imports/{batch}", status_code=204)
async def take_import_back(batch: Text, context: Ctx) -> None:
    async with context.importing_labels:
        deleted = await run_in_threadpool(label_library.delete_import, context.store, batch)
    await context.site.learn_from(deleted)


@router.get("/cameras/{name}/labels", response_class=Response)
async def export_labels(
    name: InPath, context: Ctx, format: Literal["coco", "yolo", "folders"] = "coco"
) -> Response:
    store = context.store
    vocabulary = await Vocabulary.of(context.camera(name))

    def pack() -> Iterator[bytes]:
        images = annotated_images(store.samples.answered(name), vocabulary)
        with ExitStack() as stack:
            file = stack.enter_context(scratch_file(store))
            with ZipFile(file, "w") as out:
                _WRITERS[format](out, with_pictures(images, store.blobs))
            file.seek(0)
            return chunks(file, stack.pop_all())

    headers = {"Content-Disposition": f'attachment; filename="labels-{format}.zip"'}
    packed = await run_in_threadpool(pack)
    return StreamingResponse(packed, headers=headers, media_type="application/zip")


@router.post(
    "/cameras/{name}/labels", openapi_extra=_ZIP_BODY, response_model_exclude_defaults=True
)
async def import_labels(
    name: InPath, request: Request, context: Ctx, complete: Annotated[bool, _COMPLETE] = False
) -> Imported:
    """The body is a ZIP file of COCO or YOLO labels with their images, or of class folders."""
    store = context.store
    context.camera(name)
    with scratch_file(store) as file:
        await receive(request, file, store)
        async with context.importing_labels:
            job = Import(name, await Vocabulary.of(context.camera(name)), store, complete)
            await run_in_threadpool(job.read, file)
            try:
                await run_in_threadpool(job.store_pictures)
                for stage, new_class in job.meanings.new_classes:
                    async with context.editing_cameras:
                        await add_class(context, name, stage, new_class)
                samples = await run_in_threadpool(store.samples.add_all, job.answered)
            except Exception:
                await run_in_threadpool(job.discard)
                raise
    await context.site.learn_from(samples)
    return Imported(
        imported=job.imported,
        skipped=job.skipped.total(),
        unlabelled=job.skipped["unlabelled"],
        crowds=job.skipped["crowds"],
        repeated=job.skipped["repeated"],
    )
