"""Lets the engines of one test process share the real teacher, which takes seconds to load."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import pytest

from driftline.execution import model_store
from driftline.execution.detector_processes.forked_detector import ForkedDetector
from driftline.execution.detector_processes.launcher import Launcher


class _Lasting(Launcher):
    def end_all(self):
        """Its server outlives each engine."""


@contextmanager
def sharing_teacher(cache):
    """Only among engines that use this `cache`, so a test that damages a copy loads its own."""
    shared = _Lasting(cache.resolve())
    profile = model_store.profiled
    profiles = {}

    def launcher(cache_dir, *siblings):
        is_shared = cache_dir.resolve() == shared.cache_dir and not siblings
        return shared if is_shared else Launcher(cache_dir, *siblings)

    def profiled_once(detector, size, devices):
        if getattr(detector, "_launcher", None) is not shared:
            return profile(detector, size, devices)
        manifest = detector._setup.manifest
        if manifest.family == "onnx":
            return profile(detector, size, devices)
        if manifest not in profiles:
            # A caller that stays keeps the server from ending with each engine.
            keeper = ForkedDetector(shared, manifest, realtime=False)
            keepers.enter_context(closing(keeper)).open(1)
            profiles[manifest] = profile(detector, size, devices)
        return replace(profiles[manifest], detector=detector)

    with pytest.MonkeyPatch.context() as patch, ExitStack() as keepers:
        patch.setattr(model_store, "Launcher", launcher)
        patch.setattr(model_store, "profiled", profiled_once)
        yield
