"""`driftline bench start`: how soon a new camera is live, and how soon after a restart."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.benchmarks.serve_process import is_student_serving, serve_process
from driftline.benchmarks.truth import highway

METHOD = (
    "`driftline serve` on the highway clip, or else the sample camera, in a new process each time. "
    "The clock runs from the launch until the API says `live` and has a frame on time. The first "
    "start has only the downloaded models. The new camera has an empty data folder, but for the "
    "converted models. It runs on until its student serves, and the restart has all that it "
    "learned."
)

_LIMIT_S = 600


def bench_start() -> dict[str, Any]:
    clip = highway()
    source = clip.source if clip else "sample:day"
    with TemporaryDirectory(prefix="driftline-bench-") as scratch:
        first = Path(scratch, "first")
        second = Path(scratch, "second")
        figures = {"first_start_s": _serving_after_s(source, first, _is_live)[0]}
        second.mkdir()
        (second / "cache").symlink_to(first / "cache")
        times_s = _serving_after_s(source, second, _is_live, is_student_serving)
        figures["new_camera_s"], figures["student_serves_s"] = times_s
        figures["restart_s"] = _serving_after_s(source, second, _is_live)[0]
    return {"footage": clip.name if clip else "sample", **figures, "method": METHOD}


def _is_live(camera: Any) -> bool:
    return bool(camera["state"] == "live" and camera["frames"].get("on_time"))


def _serving_after_s(source: str, folder: Path, *stages: Callable[[Any], bool]) -> list[float]:
    """From the launch until its camera has reached each of the stages."""

    def has_reached(stage: Callable[[Any], bool]) -> bool:
        (camera,) = server.get("/api/cameras")
        return stage(camera)

    times_s = []
    start_s = time.monotonic()
    with serve_process((source, "--data-dir", folder), folder.with_suffix(".log")) as server:
        for stage in stages:
            server.wait_for("the camera to be served", partial(has_reached, stage), _LIMIT_S)
            times_s.append(round(time.monotonic() - start_s, 1))
    return times_s
