"""Far more requests than the server can take, beside cameras that it has admitted."""

import logging
import time
from collections import Counter
from typing import Any

from driftline.benchmarks.perf.measurement import latency_us
from driftline.benchmarks.serving.server import Server

log = logging.getLogger(__name__)

MODEL = "resnet18"
CLIENTS = 200


def flood(server: Server, cameras: int, seconds: float) -> dict[str, Any]:
    log.info("Starting %d cameras, and waiting until they are live", cameras)
    for number in range(1, cameras + 1):
        source = f"sample:day?seed={number}"
        server.post("/api/cameras", {"name": f"sample-{number}", "source": source})
    server.wait_for("the cameras to go live", lambda: _are_live(server))
    log.info("Flooding %s for %g s", MODEL, seconds)
    with server.load(MODEL) as (_, load):
        before, start_s = _frames(server), time.monotonic()
        load.raise_to(CLIENTS)
        replies = load.collect(seconds)
        elapsed_s, frames = time.monotonic() - start_s, _frames(server) - before
    served = [reply for reply in replies if not reply.refused]
    refused = [reply for reply in replies if reply.refused]
    due = frames.total() - frames["skipped"]
    return {
        "cameras": cameras,
        "seconds": round(elapsed_s, 1),
        "frames_due": due,
        "frames_on_time": round(frames["on_time"] / max(due, 1), 4),
        "clients": CLIENTS,
        "requests": [
            {
                "outcome": outcome,
                "count": len(some),
                "per_s": round(len(some) / elapsed_s, 1),
                "p50_ms": round(latency_us(some, 50) / 1e3, 1) if some else None,
                "p99_ms": round(latency_us(some, 99) / 1e3, 1) if some else None,
            }
            for outcome, some in (("served", served), ("refused", refused))
        ],
    }


def _are_live(server: Server) -> bool:
    return all(camera["state"] == "live" for camera in server.get("/api/cameras"))


def _frames(server: Server) -> Counter[str]:
    return sum((Counter(each["frames"]) for each in server.get("/api/cameras")), Counter[str]())
