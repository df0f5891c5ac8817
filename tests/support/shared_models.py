"""Lets the engines of one test process share the real trunk and the student's compiler."""

from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from driftline.camera import batches
from driftline.execution import model_store


@contextmanager
def sharing_models(folder):
    """A trunk only among engines whose cache is `folder`, so that damage to a copy is noticed."""
    load_afresh = model_store.load_trunk
    load_once = cache(load_afresh)

    def load_trunk(manifest, cache_dir, **options):
        if Path(manifest.source).is_absolute() or cache_dir.resolve() != folder.resolve():
            return load_afresh(manifest, cache_dir, **options)
        return load_once(manifest, folder, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_store, "load_trunk", load_trunk)
        patch.setattr(batches, "_profile_exits", cache(batches._profile_exits))
        # It holds no camera's weights: only traced shapes, and which backend won the race.
        patch.setattr(model_store, "StudentCompiler", cache(model_store.StudentCompiler))
        yield
