"""Makes glibc give back the memory that is freed. Elsewhere these do nothing."""

import ctypes
from contextlib import suppress

_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """Call before any thread starts.

    Otherwise threads are spread over many heaps. Each comes to keep as much as a round of training
    once needed of it, since `release_memory` cannot shorten any but the first.
    """
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def release_memory() -> None:
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).malloc_trim(0)
