"""Lets the engines of one test process share the real teacher, which takes seconds to load."""

from contextlib import contextmanager

import pytest

from driftline.execution.model_store import ModelStore

open_afresh = ModelStore._open_detector
"""For a test of loading or restarting to put back."""


@contextmanager
def sharing_teacher(cache):
    """Only among engines that use this `cache`, so a test that damages a copy loads its own."""
    loaded = {}

    async def open_once(models, manifest):
        if manifest.family == "onnx" or models.cache_dir.resolve() != cache.resolve():
            return await open_afresh(models, manifest)
        key = manifest, models._cores
        if key not in loaded:
            loaded[key] = await open_afresh(models, manifest)
        return loaded[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ModelStore, "_open_detector", open_once)
        yield
