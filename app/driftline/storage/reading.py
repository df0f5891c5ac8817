"""Reads a blob that a crash, a bad disk or a careless copy may have spoiled."""

from collections.abc import Callable
from typing import TypeVar

from driftline.domain.errors import DamagedError
from driftline.storage.blobs import BlobStore

T = TypeVar("T")


def read_blob(blobs: BlobStore, key: str, parse: Callable[[bytes], T]) -> T:
    """Raises `NotFoundError` if it is missing or damaged. An `OutageError` is neither."""
    return parsed(key, blobs.get(key), parse)


def read_whole(blobs: BlobStore, key: str, parse: Callable[[bytes], object]) -> bytes:
    """Like `read_blob`, but gives the bytes that `parse` accepted."""
    data = blobs.get(key)
    parsed(key, data, parse)
    return data


def parsed(key: str | None, data: bytes, parse: Callable[[bytes], T]) -> T:
    """`parse` must depend on the bytes alone, since its failure is blamed on them."""
    try:
        return parse(data)
    except MemoryError:
        raise
    except Exception as error:  # Each format's library fails in many ways of its own.
        raise DamagedError(f"The file {key} is damaged.") from error
