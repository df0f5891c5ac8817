"""Weights and images, by key."""

import re
import uuid
from collections.abc import Collection, Iterator
from typing import Protocol

from driftline.domain.errors import NotFoundError

_PART = r"[a-z0-9][a-z0-9_.-]{0,99}"
_KEY = re.compile(rf"{_PART}(/{_PART}){{0,7}}")


def new_key(folder: str, suffix: str) -> str:
    """A key that was never used, such as `new_key("frames", ".jpg")`.

    Keys are never made from a user's text. A model's id is safe to use in `folder`.
    """
    return f"{folder}/{uuid.uuid4().hex}{suffix}"


def is_key(text: str) -> bool:
    return _KEY.fullmatch(text) is not None


def checked(key: str) -> str:
    if not is_key(key):
        raise ValueError(f"{key!r} is not a blob key")
    return key


def missing(key: str) -> NotFoundError:
    return NotFoundError(f"The file {key} is no longer stored.")


class BlobStore(Protocol):
    """Keys are lower-case letters, digits and `_.-`, in parts joined by `/`. Thread-safe."""

    def put(self, key: str, data: bytes | memoryview) -> None:
        """Store durably. A reader, or a crash, sees the old bytes or the new, never a mix."""

    def get(self, key: str) -> bytes:
        """Raises `NotFoundError` if there is no such blob."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such blob."""

    def delete_all(self, keys: Collection[str]) -> None:
        """Like `delete`, for up to a few thousand at once."""

    def older_than(self, before: float) -> Iterator[str]:
        """The keys last written before that time, without holding them all in memory."""

    def usage(self) -> dict[str, int]:
        """The bytes taken, by the first part of the key."""

    def list(self, prefix: str = "") -> list[str]:
        """The keys that start with `prefix`, sorted."""
