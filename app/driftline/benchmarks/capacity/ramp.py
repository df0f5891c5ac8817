"""Adds cameras, whatever admission says, until over 1% of frames miss their deadline."""

import logging
from collections.abc import Iterator
from typing import Any

from driftline.benchmarks.capacity.bench_site import BenchSite
from driftline.benchmarks.capacity.rivals import decoding_s
from driftline.benchmarks.capacity.scenes import Footage
from driftline.concurrency.tasks import in_thread
from driftline.domain.cameras import CameraSpec

log = logging.getLogger(__name__)

_FIRST_STEPS = (2, 8)
_HELD = 0.99
_AIM = 0.85
"""The part of the cores that the step after those is meant to fill."""
_GROWTH = 1.1


async def most_cameras(
    site: BenchSite, scenes: Iterator[Footage], prefix: str, seconds: float
) -> dict[str, Any]:
    """It climbs until a step fails, and if the last good one is far below, comes back down."""
    cores = len(site.engine.dispatcher.partitions)
    chosen: list[Footage] = []
    steps: dict[int, dict[str, Any]] = {}

    async def step(count: int) -> None:
        while len(chosen) < count:
            chosen.append(await in_thread(next, scenes))
        names = [f"{prefix}-{scene.name}" for scene in chosen]
        if spare := [name for name in names[count:] if name in site.urls]:
            await site.drop_cameras(spare)
            site.cut_streams(spare)
        for name, scene in zip(names[:count], chosen, strict=False):
            if name not in site.urls:
                await site.publish(name, scene)
                await site.add(name, scene)
        interval = await site.measure(seconds)
        one_more = CameraSpec("one more", "sample", chosen[-1].pipeline)
        steps[count] = {
            "on_time": interval.on_time,
            "objects": interval.objects,
            "agreement": site.agreement(),
            "admits_another": (await site.engine.advise(one_more)).fits,
            "cores_a_camera": round(interval.serving_s / seconds / count, 4),
            "by_stage_ms": interval.by_stage_ms(),
            "learning_cores": round(interval.learning_s / seconds, 2),
            "memory_mb": round(site.resident_mb()),
        }
        log.info("%d cameras: %.2f%% on time", count, 100 * interval.on_time)

    def held() -> int:
        return max((n for n, each in steps.items() if each["on_time"] >= _HELD), default=0)

    for count in _FIRST_STEPS:
        await step(count)
    if held() == count:
        count = max(int(_AIM * cores / steps[count]["cores_a_camera"]), count + 1)
        await step(count)
    while held() == count:
        await step(count := max(round(count * _GROWTH), count + 1))
    while (count := min(round(count / _GROWTH), count - 1)) > held():
        await step(count)

    most = held()
    urls = list(site.urls.values())
    await site.drop_cameras()
    bare_s, _ = await in_thread(decoding_s, urls[: max(most, 1)], seconds)
    site.cut_streams()
    least = _FIRST_STEPS[0]
    grown_mb = steps[most]["memory_mb"] - steps[least]["memory_mb"] if most > least else None
    return {
        "cameras": most,
        "decoding_alone_cores_a_camera": round(bare_s / seconds / max(most, 1), 4),
        "memory_a_camera_mb": None if grown_mb is None else round(grown_mb / (most - least), 1),
        "steps": {str(count): steps[count] for count in sorted(steps)},
    }
