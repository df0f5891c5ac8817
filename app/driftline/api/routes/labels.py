"""Export and import of a camera's labels."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal
from zipfile import ZipFile

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse

from driftline.api.context import Ctx
from driftline.api.exchange import coco, folders, yolo
from driftline.api.exchange.annotated_image import annotated_images, with_pictures
from driftline.api.exchange.free_space import check_disk, spare_disk_bytes
from driftline.api.exchange.importing import Import
from driftline.api.fields import InPath
from driftline.api.vocabulary import Vocabulary
from driftline.domain.errors import ConfigError, StorageError
from driftline.storage.store import Store

router = APIRouter(prefix="/api/cameras/{name}/labels", tags=["labelling"])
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


@router.get("", response_class=Response)
async def export_labels(
    name: InPath, context: Ctx, format: Literal["coco", "yolo", "folders"] = "coco"
) -> Response:
    store = context.store
    vocabulary = await Vocabulary.of(context.camera(name))

    def pack() -> Iterator[bytes]:
        images = annotated_images(store.samples.answered(name), vocabulary)
        with ExitStack() as stack:
            file = stack.enter_context(_scratch_file(store))
            with ZipFile(file, "w") as out:
                _WRITERS[format](out, with_pictures(images, store.blobs))
            file.seek(0)
            return _chunks(file, stack.pop_all())

    headers = {"Content-Disposition": f'attachment; filename="labels-{format}.zip"'}
    packed = await run_in_threadpool(pack)
    return StreamingResponse(packed, headers=headers, media_type="application/zip")


@router.post("", openapi_extra=_ZIP_BODY, response_model_exclude_defaults=True)
async def import_labels(
    name: InPath, request: Request, context: Ctx, complete: Annotated[bool, _COMPLETE] = False
) -> Imported:
    """The body is a ZIP file of COCO or YOLO labels with their images, or of class folders."""
    store = context.store
    context.camera(name)
    with _scratch_file(store) as file:
        await _receive(request, file, store)
        async with context.importing_labels:
            job = Import(name, await Vocabulary.of(context.camera(name)), store, complete)
            await run_in_threadpool(job.read, file)
            try:
                await run_in_threadpool(job.store_pictures)
                for stage, new_class in job.meanings.new_classes:
                    await context.site.add_class(name, stage, new_class)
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


async def _receive(request: Request, file: IO[bytes], store: Store) -> None:
    spare_bytes = await run_in_threadpool(spare_disk_bytes, store)
    try:
        async for chunk in request.stream():
            check_disk(file.tell() + len(chunk), spare_bytes)
            await run_in_threadpool(file.write, chunk)
    except ClientDisconnect:
        raise ConfigError("The upload was cut short. Send it again.") from None
    await run_in_threadpool(file.flush)


@contextmanager
def _scratch_file(store: Store) -> Iterator[IO[bytes]]:
    """In the data folder, since the system's temporary folder may be held in memory."""
    try:
        with TemporaryFile(dir=store.cache_dir) as file:
            yield file
    except OSError as error:
        raise StorageError(
            f"Cannot write the ZIP file to {store.cache_dir}: {error.strerror}. "
            "Check the disk's free space and the folder's permissions."
        ) from None


def _chunks(file: IO[bytes], closing: ExitStack) -> Iterator[bytes]:
    with closing:
        while chunk := file.read(1 << 18):
            yield chunk
