"""What clips add to a camera's CPU time and memory, beside a 4 Mbit/s main stream."""

import asyncio
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import psutil

from driftline.benchmarks.capacity.bench_site import BenchSite
from driftline.benchmarks.capacity.learned import LearnedFolder
from driftline.benchmarks.capacity.scenes import Footage, still
from driftline.benchmarks.live import live_run
from driftline.benchmarks.rtsp_rig import RtspRig, encode_clip, sample_clip
from driftline.concurrency.allocator import release_memory
from driftline.concurrency.tasks import in_thread
from driftline.domain.errors import ModelError
from driftline.engine.options import Options
from driftline.media.pictures import resize
from driftline.media.sample.scene import SampleScene

_SUB_FPS = 10
_LOOP_S = 20
"""The busy scene repeats after this, so a measurement as long sees the same traffic each time."""
_MAIN_SIZE = (1920, 1080)
_MAIN_FPS = 20
_MAIN_S = 4
_MAIN_RATE = {"b": "4000000", "maxrate": "4000000", "bufsize": "2000000", "threads": "1"}
"""One thread makes one slice of each picture, as cameras do."""
_GRAIN_LEVELS = 24
"""Noise, which keeps the encoder at its full rate."""
_SETTLE_S = 2
_FILL_S = 20
"""With clips on, this comes first, so that the buffers are full as on a camera that has run."""
_SAMPLE_S = 0.25
"""How often the memory is read. That costs the same with clips on and off."""


@dataclass(frozen=True, slots=True)
class _Cost:
    """Of one camera."""

    cores: float
    peak_mb: float
    events: float
    clips: float


async def bench_clips(cache: Path, cameras: int, seconds: float) -> dict[str, Any]:
    folder = cache / "bench-clips"
    street = await in_thread(sample_clip, folder, 0, _LOOP_S, _SUB_FPS)
    busy = Footage("busy", "street", street)
    quiet = await in_thread(still, busy, fixed_rate=False)
    main = await in_thread(_main_stream, folder)
    with TemporaryDirectory(prefix="driftline-learned-") as scratch:
        learned = LearnedFolder(Path(scratch), cache)
        await in_thread(learned.learn, busy, frames=0)
        models = learned.models(busy)
    with RtspRig() as rig:
        async with live_run([], Options(serving=True), cache) as run:
            site = BenchSite(run, rig, models)
            main_url = await in_thread(rig.publish, "main", main)
            figures = {
                name: await _compare(site, scene, main_url, cameras, seconds)
                for name, scene in (("quiet", quiet), ("busy", busy))
            }
    with av.open(str(main)) as file:
        mbit_s = file.bit_rate / 1e6
    method = (
        f"{cameras} RTSP cameras, analysed at 5 fps by a student that learns no more. Busy is the "
        "sample street, where vehicles never stop coming. Quiet is that street when empty, with a "
        f"sensor's noise. Each has a 1080p main stream of {mbit_s:.1f} Mbit/s over TCP. The "
        f"process's CPU time is read over {seconds:g} s with clips off, and again with them on. "
        "Memory is the process's highest resident size. All figures are divided by the cameras."
    )
    return {**figures, "method": method}


async def _compare(
    site: BenchSite, scene: Footage, main_url: str, cameras: int, seconds: float
) -> dict[str, float]:
    url = await site.publish(scene.name, scene)
    for number in range(cameras):
        site.urls[name := f"{scene.name}-{number}"] = url
        await site.add(name, scene)
    running = site.engine.running.values()
    await site.run.until(lambda: all(camera.meter.analysed for camera in running), 60)
    await _set_clips(site, None)
    await asyncio.sleep(_SETTLE_S)
    off = await _measure(site, seconds)
    await _set_clips(site, main_url)
    await asyncio.sleep(_FILL_S)
    on = await _measure(site, seconds)
    if error := next(filter(None, (x.clips.error(x.spec.name) for x in running)), None):
        raise ModelError(f"The figures would not be those of working clips. {error}")
    await site.drop_cameras()
    site.cut_streams([scene.name])
    return {
        "core_percent_without_clips": round(100 * off.cores, 2),
        "core_percent_with_clips": round(100 * on.cores, 2),
        "added_cpu_percent": round(100 * (on.cores / off.cores - 1), 1),
        "added_memory_mb": round(on.peak_mb - off.peak_mb, 1),
        "events": on.events,
        "clips_written": on.clips,
    }


async def _set_clips(site: BenchSite, main_url: str | None) -> None:
    for camera in site.engine.running.values():
        await site.engine.adjust(replace(camera.spec, clips=bool(main_url), clip_source=main_url))
    site.run.forget()
    release_memory()  # What was freed and kept would hide what clips take.


async def _measure(site: BenchSite, seconds: float) -> _Cost:
    cameras = len(site.engine.running)
    process = psutil.Process()
    peak_bytes = 0
    events, clips = _counts(site)
    began_s = time.monotonic()
    cpu_s = time.process_time()
    while time.monotonic() - began_s < seconds:
        await asyncio.sleep(_SAMPLE_S)
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        site.run.forget()
    cores = (time.process_time() - cpu_s) / (time.monotonic() - began_s)
    later_events, later_clips = _counts(site)
    totals = cores, peak_bytes / 1e6, later_events - events, later_clips - clips
    return _Cost(*(total / cameras for total in totals))


def _counts(site: BenchSite) -> tuple[int, int]:
    vitals = site.engine.vitals()
    written = (count for (_, outcome), count in vitals.clips.items() if outcome == "written")
    return sum(vitals.events.values()), sum(written)


def _main_stream(folder: Path) -> Path:
    """It is never decoded, so only its size and its rate matter."""
    path = folder / "main-stream.mp4"
    if not path.exists():
        street = resize(SampleScene(0, "day").render(0).rgb, _MAIN_SIZE)
        noise = np.random.default_rng(0)
        shape = (*street.shape[:2], 1)
        grain = (
            noise.integers(0, _GRAIN_LEVELS, shape, np.uint8) for _ in range(_MAIN_S * _MAIN_FPS)
        )
        pictures = (street // 2 + each for each in grain)
        encode_clip(path, pictures, _MAIN_SIZE, _MAIN_FPS, _MAIN_RATE)
    return path
