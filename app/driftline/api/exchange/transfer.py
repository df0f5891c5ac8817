"""A ZIP file on its way in or out, kept on the disk rather than in memory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request

from driftline.api.exchange.free_space import check_disk, spare_disk_bytes
from driftline.domain.errors import ConfigError, StorageError
from driftline.storage.store import Store


async def receive(request: Request, file: IO[bytes], store: Store) -> None:
    spare_bytes = await run_in_threadpool(spare_disk_bytes, store)
    try:
        async for chunk in request.stream():
            check_disk(file.tell() + len(chunk), spare_bytes)
            await run_in_threadpool(file.write, chunk)
    except ClientDisconnect:
        raise ConfigError("The upload was cut short. Send it again.") from None
    await run_in_threadpool(file.flush)


@contextmanager
def scratch_file(store: Store) -> Iterator[IO[bytes]]:
    """In the data folder, since the system's temporary folder may be held in memory."""
    try:
        with TemporaryFile(dir=store.cache_dir) as file:
            yield file
    except OSError as error:
        raise StorageError(
            f"Cannot write the ZIP file to {store.cache_dir}: {error.strerror}. "
            "Check the disk's free space and the folder's permissions."
        ) from None


def chunks(file: IO[bytes], closing: ExitStack) -> Iterator[bytes]:
    with closing:
        while chunk := file.read(1 << 18):
            yield chunk
