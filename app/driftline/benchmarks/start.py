"""`driftline bench start`: how soon a new camera is live, and how soon after a restart."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.benchmarks.serve_process import serve_process
from driftline.benchmarks.truth import highway

METHOD = (
    "`driftline serve` on the highway clip, or else the sample camera, in a new process each time. "
    "The clock runs from the launch until the API says `live` and has a frame on time. The first "
    "start has only the downloaded models. The new camera has an empty data folder, but for the "
    "converted models. The restart has all that the new camera learned."
)

_LIMIT_S = 600


def bench_start() -> dict[str, Any]:
    clip = highway()
    source = clip.source if clip else "sample:day"
    with TemporaryDirectory(prefix="driftline-bench-") as scratch:
        first = Path(scratch, "first")
        second = Path(scratch, "second")
        figures = {"first_start_s": _live_after_s(source, first)}
        second.mkdir()
        (second / "cache").symlink_to(first / "cache")
        figures["new_camera_s"] = _live_after_s(source, second)
        figures["restart_s"] = _live_after_s(source, second)
    return {"footage": clip.name if clip else "sample", **figures, "method": METHOD}


def _live_after_s(source: str, folder: Path) -> float:
    def is_live() -> bool:
        (camera,) = server.get("/api/cameras")
        return bool(camera["state"] == "live" and camera["frames"].get("on_time"))

    start_s = time.monotonic()
    with serve_process((source, "--data-dir", folder), folder.with_suffix(".log")) as server:
        server.wait_for("the camera to go live", is_live, _LIMIT_S)
        return round(time.monotonic() - start_s, 1)
