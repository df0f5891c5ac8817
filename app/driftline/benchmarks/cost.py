"""`driftline bench cost` and `bench site`: what a camera costs once it has learned."""

import asyncio
import os
import time
from statistics import median
from typing import Any

import numpy as np

from driftline.benchmarks.live import live_run, on_time, sample_cameras
from driftline.benchmarks.process_tree import tree_memory
from driftline.benchmarks.truth import highway
from driftline.camera.stage_results import detail
from driftline.concurrency.cpu_clocks import process_cpu_s
from driftline.concurrency.tasks import in_thread
from driftline.config.pipelines import load_pipeline
from driftline.domain.arrays import Image
from driftline.domain.cameras import CameraSpec
from driftline.engine.options import Options
from driftline.inference.detectors.loading import load_torch_detector

_LEARN_S = 60
_MEASURE_S = 20
_WARM_LIMIT_S = 1200

COST_METHOD = (
    "One camera at 5 fps from an empty data folder. Once its student is trusted and has settled, "
    f"or {_LEARN_S} s after that trust, its models are pinned. A frame's cost is the engine "
    f"process's CPU time over the next {_MEASURE_S} s, "
    "decoding included, divided by the frames served. The teacher then runs in plain torch on "
    "one thread, on the last of those frames. Memory is the peak, from the start, of the summed "
    "resident sizes of all processes, with shared pages counted once."
)
SITE_METHOD = (
    "Sample cameras by day, each with its own seed, at 5 fps and a 500 ms SLO from an empty data "
    "folder. `on_time` counts every frame from the first, while the teacher serves and the "
    "students learn. Steady learning is measured once all are trusted and have settled, and "
    "includes the teacher's time."
)


async def bench_cost() -> dict[str, Any]:
    figures, image = await _one_camera()
    stage = load_pipeline("traffic").detect
    assert stage is not None
    teacher = load_torch_detector(stage.model)
    costs_s = []
    for _ in range(4):
        start_s = time.process_time()
        teacher.detect([image])
        costs_s.append(time.process_time() - start_s)
    teacher_ms = median(costs_s[1:]) * 1000
    figures |= {
        "teacher_torch_ms": round(teacher_ms),
        "teacher_over_frame": round(teacher_ms / figures["frame_ms"], 1),
    }
    return {**figures, "method": COST_METHOD}


def _resident_bytes() -> int:
    return sum(each.proportional for each in tree_memory(os.getpid()))


async def _one_camera() -> tuple[dict[str, Any], Image]:
    peak = [0]

    async def watch_memory() -> None:
        while True:
            peak[0] = max(peak[0], await in_thread(_resident_bytes))
            await asyncio.sleep(0.5)

    clip = highway()
    spec = CameraSpec("camera", clip.source if clip else "sample:day", "traffic")
    watching = asyncio.create_task(watch_memory())
    async with live_run([spec], Options()) as run:
        trusted_s = await run.until(lambda: run.is_trusted, _WARM_LIMIT_S)
        await run.until(lambda: run.is_settled, _LEARN_S)
        camera = run.engine.running[spec.name]
        for stage in camera.pipeline.stages:
            await run.engine.pin(spec.name, stage.name, True)
        await run.until(lambda: not any(x.training for x in camera.learning.learners), 30)
        watching.cancel()
        start_s = process_cpu_s()
        results = (await run.watch(_MEASURE_S))[spec.name]
        cpu_s = process_cpu_s() - start_s
        assert camera.meter.latest is not None
        image = detail(camera.meter.latest[0], 640)
    figures = {
        "footage": clip.name if clip else "sample",
        "live_after_s": trusted_s,
        "objects_a_frame": round(sum(len(r.objects) for r in results) / len(results), 1),
        "on_time": on_time(results),
        "frame_ms": round(cpu_s * 1000 / len(results), 1),
        "peak_memory_gb": round(max(peak[0], _resident_bytes()) / 1e9, 2),
    }
    return figures, image


async def bench_site(cameras: int, seconds: float) -> dict[str, Any]:
    async with live_run(sample_cameras(cameras), Options()) as run:
        trusted_s = await run.until(lambda: run.is_trusted, _WARM_LIMIT_S)
        settled_s = await run.until(lambda: run.is_settled, _WARM_LIMIT_S)
        # The teacher's rate takes a few labels to come down.
        await asyncio.sleep(seconds / 2)
        learning_s = run.site_learning_s
        await asyncio.sleep(seconds)
        learning_s = run.site_learning_s - learning_s
        served = [list(results) for results in run.results.values()]
    latencies = [r.latency_ms for results in served for r in results if r.latency_ms is not None]
    return {
        "cameras": cameras,
        "all_live_after_s": trusted_s,
        "all_settled_after_a_further_s": settled_s,
        "frames": sum(map(len, served)),
        "on_time": on_time([result for results in served for result in results]),
        "worst_camera_on_time": min(map(on_time, served)),
        "p99_ms": round(float(np.percentile(latencies, 99))),
        "steady_learning_cores_a_camera": round(learning_s / seconds / cameras, 4),
        "method": SITE_METHOD,
    }
