"""How soon an engine's cameras are back when it is killed or frozen, and what the others miss."""

import os
import signal
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from driftline.benchmarks.capacity.learned import LearnedFolder
from driftline.benchmarks.capacity.scenes import Footage
from driftline.benchmarks.capacity.served_site import Contender, served_site
from driftline.benchmarks.rtsp_rig import sample_clip
from driftline.benchmarks.serve_process import ServeProcess
from driftline.benchmarks.truth import FPS

_FAULTS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}
_QUIET_S = 10
"""Before the first fault, to show what is missed anyway."""
_WATCH_S = 25
_IN_FLIGHT_S = 0.75
"""Until then, counts from before the signal may still be arriving."""
_CLIP_S = 40
_STREETS = 3
"""Further cameras repeat them, since each takes a while to draw."""
_METHOD = (
    "RTSP cameras on sample streets start from learned models, on one server. One engine is sent "
    "SIGKILL, and then the next SIGSTOP. `back_s` runs from the signal until each of its cameras "
    f"has had a frame on time. The other engines' frames are counted for {_WATCH_S} s from the "
    "signal, and missed ones are late or dropped. `events_lost` were listed before, and not after."
)


def bench_failover(
    engines: int, cameras: int, rounds: int, learned_in: Path, cache: Path
) -> dict[str, Any]:
    clips = cache / "capacity"
    chosen = [
        Footage(f"street-{n + 1}", "sample", sample_clip(clips, 1 + n % _STREETS, _CLIP_S, FPS))
        for n in range(cameras)
    ]
    learned = LearnedFolder(learned_in, cache)
    learned.learn(chosen[0])
    with served_site(Contender(engines=engines), learned, chosen) as site:
        site.settle()
        server = site.server
        before = _frames(server)
        time.sleep(_QUIET_S)
        quiet = _since(before, _frames(server), before)
        faults = [
            _fail(server, turn % engines, fault)
            for turn, fault in enumerate(list(_FAULTS) * rounds)
        ]
    return {
        "engines": engines,
        "cameras": cameras,
        "before": {"seconds": _QUIET_S, **quiet},
        "faults": faults,
        "method": _METHOD,
    }


def _fail(server: ServeProcess, number: int, fault: str) -> dict[str, Any]:
    engine = server.get("/api/nodes")[number]
    own = set(engine["cameras"])
    events = _event_ids(server)
    before = _frames(server)
    began_s = time.monotonic()
    os.kill(engine["pid"], _FAULTS[fault])
    time.sleep(_IN_FLIGHT_S)
    last = _frames(server)

    def are_back() -> bool:
        now = _frames(server)
        return all(now[name]["on_time"] > last[name]["on_time"] for name in own)

    server.wait_for("the engine's cameras", are_back)
    back_s = time.monotonic() - began_s
    time.sleep(max(_WATCH_S - back_s, 0))
    after = _frames(server)
    return {
        "engine": engine["name"],
        "fault": fault,
        "cameras": len(own),
        "back_s": round(back_s, 1),
        "its_own": _since(last, after, own),
        "others": _since(before, after, before.keys() - own),
        "events_lost": sum(not server.client.get(f"/api/events/{x}").is_success for x in events),
    }


def _frames(server: ServeProcess) -> dict[str, Counter[str]]:
    return {each["name"]: Counter(each["frames"]) for each in server.get("/api/cameras")}


def _since(
    before: dict[str, Counter[str]], after: dict[str, Counter[str]], cameras: Collection[str]
) -> dict[str, int]:
    frames = sum((after[name] - before[name] for name in cameras), Counter[str]())
    return {"on_time": frames["on_time"], "missed": frames["late"] + frames["dropped"]}


def _event_ids(server: ServeProcess) -> list[str]:
    """The newest, which a fault would be the first to take."""
    return [event["id"] for event in server.get("/api/events", limit=20)["events"]]
