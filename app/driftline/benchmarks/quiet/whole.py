"""The parts of the benchmark, each on a site of its own."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from driftline.benchmarks.live import live_run, on_time
from driftline.benchmarks.quiet.scoring import CameraScore, score_camera
from driftline.benchmarks.quiet.site import QuietSite, quiet_site
from driftline.domain.cameras import CameraSpec
from driftline.engine.options import Options
from driftline.media.sample.quiet.scene import QuietScene
from driftline.media.sample.quiet.visitors import WALK_S
from driftline.media.sources import parse_source

CAMERAS = 12
_FEW = 3
"""The cameras that have a visitor at once, in the part `three`."""
_FIRST_S = 10.0
"""When the first visitors come: after the teacher has loaded, and before much can be learned."""
_WAVE_S = WALK_S[1] + 2
"""From one wave of visitors to the next. It leaves time for the slowest one's alert."""

METHOD = (
    "Cameras show `sample:quiet`, each with its own seed, on `surveillance` at 5 fps with a 500 ms "
    "SLO. Each part starts from an empty data folder, but for the converted models. "
    f"{CAMERAS} cameras are added through admission, one straight after another, and any that it "
    f"refuses are then started anyway. From {_FIRST_S:g} s on, a wave of visitors comes every "
    f"{_WAVE_S:g} s: to {_FEW} cameras in turn in `three`, and to every camera in `all`. A visitor "
    "is reported by a confirmed `object` event of a person, at their time and on their path. Its "
    "delay runs from their coming wholly into view until the store shows it confirmed. A further "
    "such event is doubled, and any other confirmed `object` event is false. `blind_s` is the "
    "longest that a visitor was wholly in view with no on-time person's box at an IoU of 0.2. "
    "`on_time` counts from each camera's first frame. `empty` is one camera with wind and no "
    "visitor. Its cost is the CPU time of the engine's and the teacher's processes from the first "
    "frame, less that of the reader, which draws and checks each picture. Its alerts are "
    "confirmed events of any kind."
)


async def bench_quiet(
    parts: Collection[str], cache: Path, waves: int, empty_s: float
) -> dict[str, Any]:
    async with live_run([_camera(0, "visitors=0")], Options(), cache):
        pass  # Converting the models is a first start's cost, which `bench start` measures.
    figures: dict[str, Any] = {}
    if "admission" in parts:
        figures["admission"] = await _admission(cache)
    if "three" in parts:
        figures["three"] = await _visits(cache, _FEW, waves)
    if "all" in parts:
        figures["all"] = await _visits(cache, CAMERAS, waves)
    if "empty" in parts:
        figures["empty"] = await _empty(cache, empty_s)
    return {**figures, "method": METHOD}


def visited_cameras(at_once: int, waves: int) -> list[CameraSpec]:
    """Groups of `at_once` cameras, to which the waves of visitors come in turn."""
    groups = CAMERAS // at_once
    specs = []
    for number in range(CAMERAS):
        group = number // at_once
        first_s = _FIRST_S + group * _WAVE_S
        count = len(range(group, waves, groups))
        options = f"first={first_s:g}&every={groups * _WAVE_S:g}&visitors={count}&stop=0"
        specs.append(_camera(number, options))
    return specs


def _camera(seed: int, options: str) -> CameraSpec:
    return CameraSpec(f"quiet-{seed}", f"sample:quiet?seed={seed}&{options}", "surveillance")


async def _admission(cache: Path) -> dict[str, Any]:
    async with quiet_site(cache) as site:
        admitted = await site.start([_camera(seed, "visitors=0") for seed in range(CAMERAS)])
    return {"cameras": CAMERAS, "admitted": admitted}


async def _visits(cache: Path, at_once: int, waves: int) -> dict[str, Any]:
    specs = visited_cameras(at_once, waves)
    span_s = _FIRST_S + waves * _WAVE_S
    async with quiet_site(cache) as site:
        admitted = await site.start(specs)
        await site.watch_alerts(span_s)
        results = {name: list(kept) for name, kept in site.run.results.items()}
    scores = [_score(site, spec, span_s) for spec in specs]
    return {
        "admitted": admitted,
        **_summed(scores),
        "on_time": on_time([result for kept in results.values() for result in kept]),
        "worst_camera_on_time": min(map(on_time, results.values())),
    }


def _score(site: QuietSite, spec: CameraSpec, span_s: float) -> CameraScore:
    options = parse_source(spec.source).sample
    assert options is not None
    scene = QuietScene.from_options(options)
    return score_camera(scene, span_s, site.run.results[spec.name], site.alerts(spec.name))


def _summed(scores: Sequence[CameraScore]) -> dict[str, Any]:
    delays_s = [delay_s for score in scores for delay_s in score.delays_s]
    return {
        "visitors": sum(score.visitors for score in scores),
        "reported": len(delays_s),
        "median_delay_s": round(median(delays_s), 1) if delays_s else None,
        "longest_delay_s": round(max(delays_s), 1) if delays_s else None,
        "false_alerts": sum(score.false_alerts for score in scores),
        "doubled_alerts": sum(score.doubled_alerts for score in scores),
        "blind_s": max(score.blind_s for score in scores),
    }


async def _empty(cache: Path, seconds: float) -> dict[str, Any]:
    spec = _camera(0, "visitors=0")
    async with quiet_site(cache) as site:
        await site.start([spec])
        start_s = time.monotonic()
        cpu_before_s = site.cpu_s
        decoding_before_s = site.decoding_s
        await asyncio.sleep(seconds)
        span_s = time.monotonic() - start_s
        cpu_s = site.cpu_s - cpu_before_s
        decoding_s = site.decoding_s - decoding_before_s
        share_on_time = on_time(site.run.results[spec.name])
        events = await site.confirmed_events()
    return {
        "seconds": round(span_s),
        "cores_beyond_decoding": round((cpu_s - decoding_s) / span_s, 4),
        "decoding_cores": round(decoding_s / span_s, 4),
        "on_time": share_on_time,
        "alerts": len(events),
        "alerts_by_kind": dict(Counter(f"{event.kind} {event.label}" for event in events)),
    }
