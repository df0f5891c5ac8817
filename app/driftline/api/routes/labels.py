"""Export and import of a camera's labels."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Literal
from zipfile import ZipFile

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse

from driftline.api.context import Ctx
from driftline.api.exchange import coco, folders
from driftline.api.exchange.annotated_image import annotated_images
from driftline.api.exchange.importing import Import
from driftline.api.fields import InPath
from driftline.api.vocabulary import Vocabulary
from driftline.domain.errors import ConfigError

router = APIRouter(prefix="/api/cameras/{name}/labels", tags=["labelling"])
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_ZIP_BODY = {"requestBody": {"content": {"application/octet-stream": _BYTES}}}


class Imported(BaseModel):
    imported: int
    skipped: int


@router.get("", response_class=Response)
async def export_labels(
    name: InPath, context: Ctx, format: Literal["coco", "folders"] = "coco"
) -> Response:
    store = context.store
    vocabulary = await Vocabulary.of(context.camera(name))

    def pack() -> IO[bytes]:
        file = TemporaryFile(dir=store.cache_dir)  # noqa: SIM115  `_chunks` closes it.
        images = annotated_images(store.samples.answered(name), vocabulary)
        with ZipFile(file, "w") as out:
            (coco if format == "coco" else folders).write(out, images, store.blobs)
        return file

    headers = {"Content-Disposition": f'attachment; filename="labels-{format}.zip"'}
    packed = _chunks(await run_in_threadpool(pack))
    return StreamingResponse(packed, headers=headers, media_type="application/zip")


@router.post("", openapi_extra=_ZIP_BODY)
async def import_labels(name: InPath, request: Request, context: Ctx) -> Imported:
    """The body is a ZIP file: COCO if it holds a JSON file, and otherwise class folders."""
    store = context.store
    job = Import(name, await Vocabulary.of(context.camera(name)), store.blobs)
    with await run_in_threadpool(lambda: TemporaryFile(dir=store.cache_dir)) as file:
        try:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
            await run_in_threadpool(job.read, file)
            for stage, new_class in job.new_classes:
                await context.site.add_class(name, stage, new_class)
            samples = await run_in_threadpool(store.samples.add_all, job.answered)
        except ClientDisconnect:
            raise ConfigError("The upload was cut short. Send it again.") from None
        except Exception:
            await run_in_threadpool(job.discard)
            raise
    await context.site.learn_from(samples)
    return Imported(imported=job.imported, skipped=job.skipped)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 18):
            yield chunk
