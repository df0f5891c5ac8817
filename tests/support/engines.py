"""The real engine, in the test's own process."""

import asyncio
import shutil
from contextlib import asynccontextmanager
from dataclasses import replace

from driftline.benchmarks.live import LiveRun
from driftline.benchmarks.truth import Scorer, sample_clip
from driftline.domain.cameras import CameraSpec
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.scheduling.admission import CameraLoad, admit
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Variant
from driftline.storage.store import Store

LIMIT_S = 400
NAME = "cam"


def camera(source, pipeline="traffic", **settings):
    # No test is about speed, so a busy machine must not be able to make a frame late.
    return CameraSpec(NAME, str(source), str(pipeline), **{"slo_ms": 20_000, **settings})


@asynccontextmanager
async def running(data_dir, spec, **options):
    with Store.open(data_dir) as store:
        async with Engine(store, Options(**options)) as engine:
            run = LiveRun(engine)
            await engine.prepare([spec])
            engine.running[spec.name].begin()
            yield run


async def analyse(data_dir, spec, **options):
    """Every frame of a source, with no deadlines."""
    async with running(data_dir, spec, realtime=False, **options) as run:
        await asyncio.wait_for(run.engine.finished(), LIMIT_S)
    return run


async def until(condition):
    async with asyncio.timeout(LIMIT_S):
        while not (result := await _called(condition)):
            await asyncio.sleep(0.05)
    return result


async def _called(condition):
    result = condition()
    return await result if asyncio.iscoroutine(result) else result


def admit_at_stated_costs(machine, models, admitted, candidate):
    stated = {name: ModelSpec(name, (Variant("stated", 1.0, CostCurve(1e6)),)) for name in models}
    *others, new = (CameraLoad(each.stream, frame_ns=10**6) for each in (*admitted, candidate))
    return admit(replace(machine, overhead=0.0), stated, others, new)


def scores(run, source, last_s):
    """Against the sample scene's truth, over the run's last so many seconds."""
    end_s = run.results[NAME][-1].time_s
    clip = sample_clip(source, {"end": (end_s - last_s, end_s)})
    return Scorer(clip, run.results[NAME]).span(*clip.spans["end"])


def rung(result):
    """Who found its objects, whether or not the picture was still."""
    return result.served_by["detect"].removeprefix("still (").removesuffix(")")


def copy_of(data_dir, to):
    return shutil.copytree(data_dir, to, symlinks=True)
