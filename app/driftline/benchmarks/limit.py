"""`driftline bench limit`: whether admission's limit holds, and how near it is to the real one."""

import asyncio
import math
import time
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.benchmarks.live import LiveRun, adopt, live_run, models_of, on_time, sample_cameras
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec, Region
from driftline.engine.options import Options
from driftline.engine.running_camera import RunningCamera
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec
from driftline.simulation import workload
from driftline.simulation.simulate import run_ours
from driftline.simulation.traffic import draw_traffic

_MOST = 400
_STEP_S = 10
_MEASURE_S = 30
_FLOOD = 10

METHOD = (
    "Sample cameras by day at a 500 ms SLO. One learns from nothing until it is trusted, and each "
    "further one starts from a copy of its models and their trust, and retrains on its own street. "
    "They are added until admission refuses, and then watched. Next the last is swapped for a "
    "camera whose every frame has "
    f"{_FLOOD} times the objects, each classified. Then cameras are added regardless, {_STEP_S} s "
    "at a time, until over 1% of frames miss twice running. "
    "The simulator is given the time that a frame "
    "held a worker at that load, and predicts 120% of it before that is run."
)


class _LimitSite:
    def __init__(self, run: LiveRun, specs: list[CameraSpec]) -> None:
        self.run = run
        self.engine = run.engine
        self._specs = specs
        self._first = run.engine.running[specs[0].name]

    @property
    def count(self) -> int:
        return len(self.engine.running)

    async def has_room(self) -> bool:
        return (await self.engine.advise(self._specs[self.count])).fits

    async def grow_to(self, count: int) -> None:
        while self.count < count:
            await self.add(self._specs[self.count])

    async def add(self, spec: CameraSpec) -> None:
        models = await models_of(self._first)
        # The flood's only stage has another name, and gets the classifier's heads.
        heads = dict.fromkeys(_names(spec.pipeline)[-1:], models[_names("traffic")[-1]])
        await adopt(self.engine, spec, models | heads)

    async def watch(self, seconds: float) -> tuple[float, float]:
        """The share of frames that miss, and how long each one that is served holds a worker.

        That is longer than its CPU time, by decoding's turns and by waits for the event loop.
        """
        await asyncio.sleep(2)
        before_ns = self._inference_ns()
        results = [*chain(*(await self.run.watch(seconds)).values())]
        served = sum(result.latency_ms is not None for result in results)
        return round(1 - on_time(results), 4), (self._inference_ns() - before_ns) / max(served, 1)

    def simulated_miss_rate(self, count: int, frame_ns: float) -> float:
        """For this many cameras like the present ones, whose frames hold a worker that long."""
        machine, models, loads = self.engine.admission.snapshot()
        cpu_ns = sum(model.variants[0].cost.typical_ns() for model in models.values()) / len(loads)

        def stretched(model: ModelSpec) -> ModelSpec:
            cost = CostCurve(model.variants[0].cost.typical_ns() * frame_ns / cpu_ns)
            return replace(model, variants=(replace(model.variants[0], cost=cost),))

        streams = (replace(load.stream, id=str(n)) for n, load in zip(range(count), cycle(loads)))
        site = workload.Workload(
            _MEASURE_S * 10**9,
            machine.partitions,
            tuple(map(stretched, models.values())),
            tuple(map(workload.Camera, streams)),
        )
        score = run_ours(site, draw_traffic(site))
        return round(score.misses / score.frames, 4)

    def _inference_ns(self) -> int:
        usage = self.engine.dispatcher.usage(time.monotonic_ns())
        return sum(each.inference_ns for each in usage.values())


def _names(pipeline: str) -> list[str]:
    return [stage.name for stage in load_pipeline(pipeline).stages]


async def bench_limit(fps: float, seconds: float) -> dict[str, Any]:
    specs = [replace(spec, fps=fps) for spec in sample_cameras(_MOST)]
    async with live_run(specs[:1], Options()) as run:
        first = run.engine.running[specs[0].name]
        site = _LimitSite(run, specs)
        await run.until(lambda: all(x.versions.serving for x in first.learning.learners), 600)
        await run.until(lambda: run.is_trusted, 600)
        await asyncio.sleep(_STEP_S)
        while await site.has_room():
            await site.grow_to(site.count + 1)
            await asyncio.sleep(3)
        limit = site.count
        learning_s = run.site_learning_s
        missed, frame_ns = await site.watch(seconds)
        figures = {
            "fps": fps,
            "admitted": limit,
            "on_time_at_the_limit": round(1 - missed, 4),
            "learning_cores_at_the_limit": round((run.site_learning_s - learning_s) / seconds, 2),
            **await _flood(site, first, specs[limit - 1]),
        }
        held = missed <= 0.01
        while missed <= 0.01:
            await site.grow_to(site.count + 1)
            missed, frame_ns = await site.watch(_STEP_S)
            if missed > 0.01:  # It may only have been the new camera's start.
                missed, frame_ns = await site.watch(_STEP_S)
        onset = site.count
        predicted = site.simulated_miss_rate(math.ceil(1.2 * onset), frame_ns)
        await site.grow_to(math.ceil(1.2 * onset))
        return {
            **figures,
            "misses_start_at": onset if held else None,
            "limit_over_onset": round(limit / onset, 2) if held else None,
            "overloaded_cameras": site.count,
            "live_miss_rate": (await site.watch(_MEASURE_S))[0],
            "simulated_miss_rate": predicted,
            "method": METHOD,
        }


async def _flood(site: _LimitSite, first: RunningCamera, last: CameraSpec) -> dict[str, Any]:
    """Fixed regions on a folder of pictures, since none of them can be left to a track's vote."""
    seen = site.run.results[first.spec.name][-200:]
    objects = round(_FLOOD * sum(len(result.objects) for result in seen) / len(seen))
    regions = tuple(Region(str(n), (n % 500, 180, n % 500 + 100, 260)) for n in range(objects))
    if last.name != first.spec.name:
        await site.engine.remove_camera(last.name)
    with TemporaryDirectory() as folder:
        scene = SampleScene(condition="day")
        pictures = [encode_jpeg(scene.render(time_s).rgb) for time_s in range(4)]
        for index in range(round(last.fps * (_MEASURE_S + 5))):
            Path(folder, f"{index}.jpg").write_bytes(pictures[index % len(pictures)])
        await site.add(CameraSpec("flood", folder, "parking", last.fps, regions=regions))
        results = await site.run.watch(_MEASURE_S)
        await site.engine.remove_camera("flood")
    others = list(site.engine.running)
    flooded = results.pop("flood")
    if last.name != first.spec.name:
        await site.add(last)
    return {
        "flood_objects_a_frame": objects,
        "flooded_camera_on_time": on_time(flooded),
        "worst_other_on_time": min(on_time(results.get(name, [])) for name in others),
    }
