"""Keeps Python's garbage collector away from the libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_for_good() -> Iterator[None]:
    """Nothing is collected in the block, and what it made is never searched for garbage.

    torch makes so many objects that searching them takes a quarter of the time to import it.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
