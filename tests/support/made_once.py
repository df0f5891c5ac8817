"""Folders that take a minute to make, and that all test processes need."""

import asyncio
import fcntl
import pickle
import shutil
from contextlib import contextmanager
from dataclasses import dataclass

from driftline.config.manifests import load_manifest
from driftline.inference.detectors.loading import load_detector
from driftline.inference.sources import locate
from driftline.inference.trunks.trunk import load_trunk
from tests.support.engines import NAME, camera, copy_of, running, until


@dataclass(frozen=True)
class EndedRun:
    """What another process can be told of a `LiveRun`."""

    results: dict
    all_marks: list

    def marks(self, camera, *kinds):
        return [mark for mark in self.all_marks if mark.camera == camera and mark.kind in kinds]


def copy_converted_models(kept, to):
    """The bundled models, converted and profiled in `kept` unless they are there already."""
    teacher = load_manifest("detr-resnet-50")
    trunk = load_manifest("resnet18")
    with _locked(kept):
        if not locate(teacher, kept)[1].is_dir():
            load_detector(teacher, kept, at_once=True)
        if not locate(trunk, kept)[1].is_dir():
            load_trunk(trunk, kept)
        for manifest in (teacher, trunk):
            _, entry = locate(manifest, kept)
            shutil.copytree(entry, to / entry.name)


def copy_first_day(kept, to, model_cache):
    """Returns the run that made the data folder. Only the first to ask waits for it to learn."""
    record = kept.with_suffix(".pickle")
    with _locked(kept):
        if not record.exists():
            shutil.rmtree(kept, ignore_errors=True)  # What a failure in another process left.
            kept.mkdir()
            (kept / "cache").symlink_to(model_cache)
            record.write_bytes(pickle.dumps(asyncio.run(_learn_first_day(kept))))
    copy_of(kept, to)
    (to / "cache").unlink()
    (to / "cache").symlink_to(model_cache)
    return pickle.loads(record.read_bytes())


async def _learn_first_day(folder):
    async with running(folder, camera("sample:day?seed=0"), realtime=False) as run:
        await until(lambda: run.is_trusted and run.is_settled)
        count = len(run.results[NAME])
        # A few unlucky labels may have begun another episode meanwhile.
        await until(lambda: len(run.results[NAME]) >= count + 100 and run.is_settled)
    return EndedRun(dict(run.results), list(run.engine.recorder.marks))


@contextmanager
def _locked(folder):
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
