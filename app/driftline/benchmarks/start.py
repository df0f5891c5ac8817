"""`driftline bench start`: how soon a new camera is live, and how soon after a restart."""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from driftline.benchmarks.rtsp_rig import free_port
from driftline.benchmarks.serve_process import serve_process
from driftline.benchmarks.truth import highway
from driftline.domain.errors import ModelError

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
    log = folder.with_suffix(".log")
    port = free_port()
    token = secrets.token_urlsafe()
    client = httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
    start_s = time.monotonic()
    with (
        client,
        serve_process((source, "--port", port, "--data-dir", folder), token, log) as server,
    ):
        while server.poll() is None and time.monotonic() - start_s < _LIMIT_S:
            with suppress(httpx.TransportError):
                (camera,) = client.get(f"http://127.0.0.1:{port}/api/cameras").json()
                if camera["state"] == "live" and camera["frames"].get("on_time"):
                    return round(time.monotonic() - start_s, 1)
            time.sleep(0.2)
    raise ModelError(f"The camera never went live. Its log ends:\n{log.read_text()[-800:]}")
