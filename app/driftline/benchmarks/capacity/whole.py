"""The benchmark's parts, in one run on one engine."""

from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

from driftline.benchmarks.capacity import scenes
from driftline.benchmarks.capacity.bench_site import BenchSite
from driftline.benchmarks.capacity.frame_cost import STREAMS, busy_frame, still_frame
from driftline.benchmarks.capacity.peer_export import peer_models
from driftline.benchmarks.capacity.ramp import most_cameras
from driftline.benchmarks.live import live_run
from driftline.benchmarks.rtsp_rig import RtspRig
from driftline.benchmarks.truth import FPS
from driftline.engine.options import Options

METHOD = (
    "RTSP cameras at 5 fps and a 500 ms SLO, from MediaMTX and ffmpeg on the same cores. One "
    "camera of each kind of scene learns from nothing, and the others start from a copy of its "
    f"models. `busy` and `still` are {STREAMS} streams with learning stopped. A frame's cost is "
    "all of the process's CPU time but learning's. Bare PyAV and the peer then read the same "
    "streams. The peer is YOLO11n in int8 on OpenVINO with Driftline's tracker and classifier; "
    "its weights are random, so it is only timed. The still scene is the empty road with noise, "
    "at the busy clip's bit rate and at CRF 23. In `substreams` every camera shows its own "
    "scene and keeps learning, and `mixed` makes one sample camera in four 1080p at 15 fps."
)


async def bench_capacity(
    parts: Collection[str], folder: Path, peer_python: Path | None, seconds: float
) -> dict[str, Any]:
    peers = peer_models(folder, peer_python)
    busy = scenes.busy(folder)
    stills = [scenes.still(folder, busy.early, fixed_rate=fixed) for fixed in (True, False)]
    figures: dict[str, Any] = {"footage": busy.truth.name}
    with RtspRig() as rig:
        async with live_run([], Options(serving=True)) as run:
            site = BenchSite(run, rig)
            figures["live_after_s"] = await site.learn(busy.early, busy.span[0] / FPS - 1)
            if "frame" in parts:
                figures["busy"] = await busy_frame(site, busy, peers)
                for still in stills:
                    figures[still.name] = await still_frame(site, still, seconds)
            for mix in (part for part in ("substreams", "mixed") if part in parts):
                for scene in islice(scenes.site(folder, busy.late, with_full_hd=False), 3):
                    if scene.kind not in site.learned:
                        await site.learn(scene)
                cameras = scenes.site(folder, busy.late, with_full_hd=mix == "mixed")
                figures[mix] = await most_cameras(site, cameras, mix, seconds)
    return {**figures, "method": METHOD}
