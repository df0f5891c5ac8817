"""Far more requests than the server can take, beside cameras that it has admitted."""

import logging
import time
from collections import Counter
from typing import Any

from driftline.benchmarks.perf.measurement import latency_us
from driftline.benchmarks.serve_process import ServeProcess
from driftline.benchmarks.serving.server import load_on

log = logging.getLogger(__name__)

MODEL = "resnet18"
CLIENTS = 200
_PERIODS_S = {"once a second": 1.0, "without pause": 0.0}


def flood(server: ServeProcess, cameras: int, seconds: float) -> dict[str, Any]:
    log.info("Starting %d cameras, and waiting until they are live", cameras)
    for number in range(1, cameras + 1):
        source = f"sample:day?seed={number}"
        server.post("/api/cameras", {"name": f"sample-{number}", "source": source})
    server.wait_for("the cameras to go live", lambda: _are_live(server))
    log.info("Flooding %s in two ways, for %g s each", MODEL, seconds)
    floods = [
        {"clients_call": name, **_flood(server, period_s, seconds)}
        for name, period_s in _PERIODS_S.items()
    ]
    return {"cameras": cameras, "clients": CLIENTS, "seconds": seconds, "floods": floods}


def _flood(server: ServeProcess, period_s: float, seconds: float) -> dict[str, Any]:
    with load_on(server, MODEL) as (_, load):
        before = _frames(server)
        start_s = time.monotonic()
        load.raise_to(CLIENTS, period_s)
        replies = load.collect(seconds)
        elapsed_s = time.monotonic() - start_s
        frames = _frames(server) - before
    refused = [reply for reply in replies if reply.refused]
    due = frames.total() - frames["skipped"]
    return {
        "frames_due": due,
        "on_time": round(frames["on_time"] / max(due, 1), 4),
        "served_per_s": round((len(replies) - len(refused)) / elapsed_s, 1),
        "refused_per_s": round(len(refused) / elapsed_s, 1),
        "refusal_p50_ms": round(latency_us(refused, 50) / 1e3, 1) if refused else None,
        "refusal_p99_ms": round(latency_us(refused, 99) / 1e3, 1) if refused else None,
    }


def _are_live(server: ServeProcess) -> bool:
    return all(camera["state"] == "live" for camera in server.get("/api/cameras"))


def _frames(server: ServeProcess) -> Counter[str]:
    return sum((Counter(each["frames"]) for each in server.get("/api/cameras")), Counter[str]())
