"""`driftline bench start`: how soon a new camera is live, and how soon after a restart."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.benchmarks.truth import highway
from driftline.domain.errors import ModelError

METHOD = (
    "`driftline run --realtime` on the highway clip, or else the sample camera, in a new process "
    "each time. The clock runs from the launch to the first result that a student served on time. "
    "The first start has only the downloaded models. The new camera has an empty data folder, "
    "but for the converted models. The restart has all that the new camera learned."
)

_LIMIT_S = 600


def bench_start() -> dict[str, Any]:
    clip = highway()
    source = clip.source if clip else "sample:day"
    with TemporaryDirectory(prefix="driftline-bench-") as scratch:
        first, second = Path(scratch, "first"), Path(scratch, "second")
        figures = {"first_start_s": _live_after_s(source, first)}
        second.mkdir()
        (second / "cache").symlink_to(first / "cache")
        figures["new_camera_s"] = _live_after_s(source, second)
        figures["restart_s"] = _live_after_s(source, second)
    return {"footage": clip.name if clip else "sample", **figures, "method": METHOD}


def _live_after_s(source: str, folder: Path) -> float:
    out, log = folder.with_suffix(".jsonl"), folder.with_suffix(".log")
    out.write_text("")
    command = [sys.executable, "-c", "from driftline.cli.main import main; main()", "run", source]
    command += ["--realtime", "--out", str(out), "--data-dir", str(folder)]
    start_s = time.monotonic()
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
        try:
            while process.poll() is None and (waited_s := time.monotonic() - start_s) < _LIMIT_S:
                if any(map(_is_live, out.read_text().split("\n")[-6:-1])):
                    return round(waited_s, 1)
                time.sleep(0.1)
        finally:
            process.terminate()
    raise ModelError(f"The camera never went live. Its log ends:\n{log.read_text()[-800:]}")


def _is_live(line: str) -> bool:
    result = json.loads(line)
    return result["status"] == "on_time" and "student" in result["served_by"].get("detect", "")
