"""A real server on RTSP cameras that misbehave, for long enough to show a leak."""

import json
import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from driftline.benchmarks import soak_figures
from driftline.benchmarks.process_tree import Memory, process_tree, tree_memory
from driftline.benchmarks.rtsp_rig import RtspRig, sample_clip
from driftline.benchmarks.serve_process import ServeProcess, serve_process
from driftline.benchmarks.soak_figures import SoakPoint, growth
from driftline.benchmarks.soak_plan import Disturbance, disturbances
from driftline.domain.errors import ConfigError

_DISTURBED = 3 / 8
_SIZES_EVERY_S = 5
"""Of memory and disk, which cost more to read than the rest."""
_LAYOUT = {
    "zones": [{"name": "left", "points": [[0, 0], [0.4, 0], [0.4, 1], [0, 1]]}],
    "lines": [{"name": "middle", "start": [0.5, 0], "end": [0.5, 1]}],
}
_METHOD = (
    "`driftline serve --config` from an empty data folder, with the traffic pipeline at 5 fps, a "
    "zone and a line on each camera. MediaMTX serves looped 640x360 H.264 sample clips at 10 fps "
    "on the same machine. The disturbed cameras have a server of their own. On time is from a "
    "camera's first being live to the end. Memory is resident, summed over the server and its "
    "children, with shared pages counted once. Warm-up is the first third; growth compares the "
    "medians of the first and last fifth of the rest. Memory is level if it grows by "
    f"{soak_figures.LEVEL:.0%} at most over the second half, in which no process may end. "
    "Disk is the size of every file in the data folder but the model cache."
)


@dataclass(frozen=True, slots=True)
class SoakSetup:
    cameras: int
    seconds: float
    quota_mb: float
    seed: int
    cache_dir: Path
    keep: Path | None
    """A new folder in which to leave the site file, the log and the data."""
    engines: int | None = None
    """None leaves it to the server."""


def bench_soak(setup: SoakSetup) -> dict[str, Any]:
    names = [f"cam-{number}" for number in range(1, setup.cameras + 1)]
    disturbed = names[: max(round(_DISTURBED * len(names)), 1)]
    undisturbed = names[len(disturbed) :]
    plan = list(disturbances(disturbed, setup.seconds, setup.seed))
    began_at = int(time.time())
    with ExitStack() as stack:
        steady = stack.enter_context(RtspRig())
        shaky = stack.enter_context(RtspRig())
        folder = _folder(setup, stack)
        clips = {name: sample_clip(setup.cache_dir / "clips", n) for n, name in enumerate(names, 1)}
        sources = {
            name: (shaky if name in disturbed else steady).publish(name, clip)
            for name, clip in clips.items()
        }
        site = _site_file(folder, sources, setup.quota_mb)
        engines = ("--engines", setup.engines) if setup.engines else ()
        with serve_process(("--config", site, *engines), folder / "log") as server:
            readings = _watch(
                _SoakMeter(server, folder / "data"), setup.seconds, plan, shaky, clips
            )
            storage = server.get("/api/storage")
            totals = server.get("/api/events/totals", since=began_at)["totals"]
        log = (folder / "log").read_text()
    served = soak_figures.service(readings, undisturbed)
    shares = [row["on_time"] for row in served]
    return {
        "minutes": round(readings[-1].at_s / 60, 1),
        "worst_undisturbed_on_time": None if None in shares else min(shares),
        "memory_mb": growth(readings, lambda r: r.memory_mb),
        "memory_in_second_half_mb": soak_figures.second_half_memory(readings),
        "threads": growth(readings, lambda r: r.threads),
        "descriptors": growth(readings, lambda r: r.descriptors),
        "disk_mb": {
            "quota": setup.quota_mb,
            "peak": round(max(r.disk_bytes for r in readings) / 1e6, 1),
            "at_end": round(readings[-1].disk_bytes / 1e6, 1),
            "by_kind": {kind: round(size / 1e6, 1) for kind, size in storage["usage"].items()},
        },
        "removed_by_retention": storage["removed"],
        "events": sum(total["count"] for total in totals),
        "tracebacks_in_log": log.count("Traceback (most recent call last)"),
        "undisturbed": served,
        "disturbed": soak_figures.service(readings, disturbed),
        "disturbances": soak_figures.recoveries(readings, plan),
        "by_minute": soak_figures.by_minute(readings, undisturbed),
        "method": _METHOD,
    }


class _SoakMeter:
    def __init__(self, server: ServeProcess, data_dir: Path) -> None:
        self._server = server
        self._data_dir = data_dir
        self._disk_bytes = 0
        self._memory: list[Memory] = []
        self._sizes_due_s = 0.0

    def read(self, at_s: float) -> SoakPoint:
        cameras = self._server.get("/api/cameras")
        pid = self._server.process.pid
        threads = 0
        descriptors = 0
        for process in process_tree(pid):
            with suppress(psutil.Error):
                threads += process.num_threads()
                descriptors += process.num_fds()
        if at_s >= self._sizes_due_s:
            self._memory = tree_memory(pid)
            self._disk_bytes = _size(self._data_dir)
            self._sizes_due_s = at_s + _SIZES_EVERY_S
        sizes = [each.proportional for each in self._memory]
        return SoakPoint(
            at_s,
            {camera["name"]: camera["state"] for camera in cameras},
            {camera["name"]: camera["frames"] for camera in cameras},
            sum(sizes[:1]),
            sum(sizes[1:]),
            threads,
            descriptors,
            self._disk_bytes,
            frozenset(each.pid for each in self._memory),
        )


def _folder(setup: SoakSetup, stack: ExitStack) -> Path:
    folder = setup.keep or Path(stack.enter_context(TemporaryDirectory(prefix="driftline-soak-")))
    try:
        setup.cache_dir.mkdir(parents=True, exist_ok=True)
        (folder / "data").mkdir(parents=True)
        (folder / "data" / "cache").symlink_to(setup.cache_dir.absolute())
    except OSError as error:
        raise ConfigError(
            f"Cannot make {error.filename}: {error.strerror}. Name another folder."
        ) from None
    return folder


def _site_file(folder: Path, sources: Mapping[str, str], quota_mb: float) -> Path:
    site = {
        "storage": {"data_dir": "data", "quota_gb": quota_mb / 1000},
        "cameras": {name: {"source": url, "layout": _LAYOUT} for name, url in sources.items()},
    }
    path = folder / "site.json"
    path.write_text(json.dumps(site, indent=2))
    return path


def _watch(
    meter: _SoakMeter,
    seconds: float,
    plan: Sequence[Disturbance],
    rig: RtspRig,
    clips: Mapping[str, Path],
) -> list[SoakPoint]:
    steps: deque[tuple[float, partial[None]]] = deque()
    for each in plan:
        steps.append((each.start_s, partial(each.begin, rig)))
        steps.append((each.end_s, partial(each.end, rig, clips)))
    readings = []
    began_s = time.monotonic()
    while (at_s := time.monotonic() - began_s) < seconds:
        if steps and steps[0][0] <= at_s:
            steps.popleft()[1]()
            continue
        readings.append(meter.read(at_s))
        next_s = min(int(at_s) + 1, steps[0][0] if steps else seconds)
        time.sleep(max(began_s + next_s - time.monotonic(), 0))
    return readings


def _size(folder: Path) -> int:
    """The link to the model cache is not followed."""
    total = 0
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                is_folder = entry.is_dir(follow_symlinks=False)
                total += _size(Path(entry)) if is_folder else entry.stat().st_size
    return total
