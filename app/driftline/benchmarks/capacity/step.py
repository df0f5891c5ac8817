"""One step of a ramp: what a server does with its cameras over some seconds, seen from outside."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean, median
from typing import Any, NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from driftline.benchmarks.capacity.learned import is_trusted
from driftline.benchmarks.capacity.served_site import ServedSite
from driftline.benchmarks.process_tree import Memory, cpu_s_by_process, tree_memory
from driftline.benchmarks.serve_process import ServeProcess
from driftline.benchmarks.truth import FPS
from driftline.domain.status import LEARNING

_OLDEST_COUNT_S = 1.5
"""The SLO, a frame's period, and an engine's report to the head. Older counts have stalled."""
_LISTEN_S = 2.0
"""Engines begin to send results only once they have heard that someone listens."""


class Counts(NamedTuple):
    """One camera's frames so far."""

    frames: Counter[str]
    """Those that were due, by status."""
    until_s: float
    """When the newest of them arrived."""

    @classmethod
    def of(cls, camera: Any, now_s: float) -> "Counts":
        age_s = _OLDEST_COUNT_S if camera["frame_age_s"] is None else camera["frame_age_s"]
        due = Counter({**camera["frames"], "skipped": 0})
        return cls(due, now_s - min(age_s, _OLDEST_COUNT_S))


def frames_due(before: Mapping[str, Counts], after: Mapping[str, Counts]) -> Counter[str]:
    """By status, with those that should have come between the two readings and did not."""
    due: Counter[str] = Counter()
    for name, first in before.items():
        counted = after[name].frames - first.frames
        # The window's edges may cut one frame off each camera's count.
        sent = round((after[name].until_s - first.until_s) * FPS) - 1
        due += counted + Counter(never_arrived=sent - counted.total())
    return due


@dataclass(frozen=True, slots=True)
class _CpuTimes:
    at_s: float
    by_process_s: dict[int, float]
    rig_s: float
    by_work_s: Counter[str]
    """Empty for a release that does not say."""

    @classmethod
    def of(cls, site: ServedSite) -> "_CpuTimes":
        by_work: dict[str, Any] = Counter()
        for family in text_string_to_metric_families(site.server.text("/metrics")):
            if family.name == "driftline_camera_cpu_seconds":
                for sample in family.samples:
                    by_work[sample.labels["work"]] += sample.value
        pid = site.server.process.pid
        return cls(time.monotonic(), cpu_s_by_process(pid), site.rig_cpu_s, Counter(by_work))


def measure(site: ServedSite, seconds: float) -> dict[str, Any]:
    """Nothing is asked of the server between the two readings of its frames."""
    server = site.server
    cpu_before = _CpuTimes.of(site)
    _, before = _read_cameras(server)
    time.sleep(seconds)
    cameras, after = _read_cameras(server)
    cpu_after = _CpuTimes.of(site)
    due = frames_due(before, after)
    share = due["on_time"] / max(due.total(), 1)
    memory = tree_memory(server.process.pid)
    scores = [x["stages"][0]["agreement"] for x in cameras if x["stages"]]
    agreements = [score["value"] for score in scores if score]
    return {
        "on_time": round(share, 4),
        "on_time_fps": round(share * len(cameras) * FPS, 1),
        "frames": dict(due),
        "trusted_cameras": sum(map(is_trusted, cameras)),
        "strained_cameras": sum((x.get("detector") or {}).get("strained", 0) for x in cameras),
        "agreement": round(median(agreements), 2) if agreements else None,
        "admits_another": site.admits_another(cameras[-1]["pipeline"]),
        "objects": _objects_a_frame(server),
        **_cpu_figures(cpu_before, cpu_after, len(cameras)),
        "memory_mb": round(sum(each.proportional for each in memory) / 1e6),
        "processes": [_process_figures(each, cpu_before, cpu_after) for each in memory],
    }


def _read_cameras(server: ServeProcess) -> tuple[list[Any], dict[str, Counts]]:
    asked_s = time.monotonic()
    cameras = server.get("/api/cameras")
    now_s = (asked_s + time.monotonic()) / 2
    return cameras, {camera["name"]: Counts.of(camera, now_s) for camera in cameras}


def _cpu_figures(before: _CpuTimes, after: _CpuTimes, cameras: int) -> dict[str, Any]:
    seconds = after.at_s - before.at_s
    server_s = sum(after.by_process_s.values()) - sum(before.by_process_s.values())
    figures: dict[str, Any] = {
        "server_cores": round(server_s / seconds, 2),
        "rig_cores": round((after.rig_s - before.rig_s) / seconds, 3),
    }
    if not after.by_work_s:
        return figures
    stages: dict[str, float] = dict(after.by_work_s - before.by_work_s)
    learning_s = stages.pop(LEARNING, 0.0)
    stages["the rest"] = server_s - learning_s - sum(stages.values())
    frames = cameras * seconds * FPS
    return figures | {
        "cores_a_camera": round((server_s - learning_s) / seconds / cameras, 4),
        "by_stage_ms": {name: round(s * 1000 / frames, 2) for name, s in stages.items()},
        "learning_cores": round(learning_s / seconds, 2),
    }


def _process_figures(memory: Memory, before: _CpuTimes, after: _CpuTimes) -> dict[str, float]:
    cpu_s = after.by_process_s.get(memory.pid, 0.0) - before.by_process_s.get(memory.pid, 0.0)
    cores = cpu_s / (after.at_s - before.at_s)
    return {"cores": round(cores, 2), "private_mb": round(memory.private / 1e6)}


def _objects_a_frame(server: ServeProcess) -> float | None:
    """In the frames that are on time in the next moment."""
    counts = []
    end_s = time.monotonic() + _LISTEN_S
    with (
        suppress(httpx.TimeoutException),
        server.client.stream("GET", "/api/results", timeout=_LISTEN_S) as reply,
    ):
        for line in takewhile(lambda _: time.monotonic() < end_s, reply.iter_lines()):
            result = json.loads(line.removeprefix("data:")) if line.startswith("data: {") else {}
            if result.get("status") == "on_time":
                counts.append(len(result["objects"]))
    return round(fmean(counts), 1) if counts else None
