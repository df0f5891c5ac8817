"""What one frame costs to serve, beside bare decoding and the peer, on the same streams."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from driftline.adaptation.heads import Heads
from driftline.benchmarks.capacity.bench_site import BenchSite, Interval
from driftline.benchmarks.capacity.rivals import PeerLoop, cpu_s_of, decoding_s
from driftline.benchmarks.capacity.scenes import Busy, Footage, fingerprint, still
from driftline.benchmarks.live import Models, live_run
from driftline.benchmarks.rtsp_rig import RtspRig
from driftline.benchmarks.truth import FPS, Scorer
from driftline.concurrency.tasks import in_thread
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Detections
from driftline.domain.frames import Frame
from driftline.domain.results import FrameResult
from driftline.engine.options import Options
from driftline.inference.student import REPORT_SCORE, input_size

STREAMS = 3
"""The most that the peer can keep up with on two cores, at its larger size."""


async def frame_costs(
    busy: Busy, models: Models, peers: Mapping[int, Path], cache_dir: Path, seconds: float
) -> dict[str, Any]:
    """`models` were learned on the busy clip's early part."""
    stills = [still(busy.early, fixed_rate=fixed) for fixed in (True, False)]
    with RtspRig() as rig:
        async with live_run([], Options(serving=True), cache_dir) as run:
            site = BenchSite(run, rig, models)
            figures = {"busy": await _busy_frame(site, busy, peers)}
            for scene in stills:
                figures[scene.name] = await _still_frame(site, scene, seconds)
    return figures


async def _busy_frame(site: BenchSite, busy: Busy, peers: Mapping[int, Path]) -> dict[str, Any]:
    """Each contender gets one whole turn of the loop, and so the same frames."""
    first, last = busy.span
    seconds = (last - first + 1) / FPS
    seen: dict[bytes, FrameResult] = {}

    def keep(frame: Frame, result: FrameResult) -> None:
        if result.camera.endswith("-0"):
            seen[fingerprint(frame.picture)] = result

    stop = site.engine.listen(keep)
    ours, bare_ms = await _ours_and_bare(site, busy.late, seconds)
    stop()
    known = [replace(r, frame=busy.frames[key]) for key, r in seen.items() if key in busy.frames]
    figures = {
        "objects": ours.objects,
        **_beside_decoding(ours, bare_ms),
        "never_trained_on": Scorer(busy.truth, known).span(first, last),
    }
    (stage,) = load_pipeline(busy.late.pipeline).classifiers
    trunk = await site.engine.model_store.trunk(stage.model)
    heads = Heads.from_bytes(site.models[stage.name].weights)
    found = {key: _detections(result) for key, result in seen.items()}
    for side, model in peers.items():
        loops = [PeerLoop(model, stage, trunk, heads, found) for _ in range(STREAMS)]
        cpu_s, frames = await in_thread(cpu_s_of, list(site.urls.values()), loops, seconds)
        figures[f"peer_{side}_ms"] = round(cpu_s * 1000 / frames, 1)
        figures[f"peer_{side}_over_ours"] = round(cpu_s * 1000 / frames / ours.frame_ms, 2)
    site.cut_streams()
    return figures


async def _still_frame(site: BenchSite, scene: Footage, seconds: float) -> dict[str, Any]:
    figures = _beside_decoding(*await _ours_and_bare(site, scene, seconds))
    site.cut_streams()
    return figures


async def _ours_and_bare(site: BenchSite, scene: Footage, seconds: float) -> tuple[Interval, float]:
    for name in (f"{scene.name}-{index}" for index in range(STREAMS)):
        await site.publish(name, scene)
        await site.add(name, scene)
    ours = await site.measure(seconds)
    await site.drop_cameras()
    cpu_s, frames = await in_thread(decoding_s, list(site.urls.values()), seconds)
    return ours, cpu_s * 1000 / frames


def _beside_decoding(ours: Interval, bare_ms: float) -> dict[str, Any]:
    return {
        "on_time": ours.on_time,
        "ours_ms": round(ours.frame_ms, 2),
        "by_stage_ms": ours.by_stage_ms(),
        "learning_ms": round(ours.learning_s * 1000 / ours.frames, 2),
        "decoding_alone_ms": round(bare_ms, 2),
        "ours_over_decoding": round(ours.frame_ms / bare_ms, 2),
    }


def _detections(result: FrameResult) -> Detections:
    """In the student's pixels, as the classifier takes them."""
    scale = np.divide(input_size(result.width, result.height), (result.width, result.height))
    boxes = np.array([each.box for each in result.objects]).reshape(-1, 4) * np.tile(scale, 2)
    scores = np.full(len(boxes), REPORT_SCORE + 0.1, np.float32)
    return Detections.untracked(boxes.astype(np.float32), scores, np.zeros(len(boxes), np.int64))
