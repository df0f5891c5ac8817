"""`driftline bench counts`: line counts and tracking, against labelled pedestrians."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driftline.analytics.event_detector import EventDetector
from driftline.benchmarks.identities import (
    bytetrack,
    check_peer,
    crossings,
    idf1,
    load_tracks,
    retrack,
)
from driftline.benchmarks.live import LiveRun, on_time
from driftline.benchmarks.truth import FOOTAGE
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.events import EventFilter, EventKind
from driftline.domain.layout import Layout, Line
from driftline.domain.results import FrameResult
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.storage.store import Store

_LINE_X = 384
_WIDTH = 768

METHOD = (
    "The campus clip is played twice in real time, from an empty data folder. The first pass warms "
    "the model, from the teacher alone. Counts are the line events that the second pass stored. "
    f"The truth is every time that a labelled box's centre passes x = {_LINE_X}, at the clip's "
    "full rate. For IDF1 each tracker is given the boxes and scores that the second pass reported. "
    "`logic_us_a_frame` is the CPU time from a result to its events, without snapshots."
)


async def bench_counts(fps: float, peer: Path | None) -> dict[str, Any]:
    if not os.environ.get(FOOTAGE):
        raise ConfigError(f"This needs labelled footage. Set {FOOTAGE} to the folder of `campus`.")
    folder = Path(os.environ[FOOTAGE]).absolute() / "campus"
    truth = load_tracks(folder / "truth.csv")
    if peer:
        check_peer(peer)
    x = _LINE_X / _WIDTH
    layout = Layout(lines=(Line("middle", (x, 0), (x, 1), directions=("left", "right")),))
    spec = CameraSpec("campus", str(folder / "clip.mp4"), "people", fps, layout=layout)
    with TemporaryDirectory(prefix="driftline-bench-") as data, Store.open(data) as store:
        await _play(store, spec)
        warm = EventFilter(since=time.time())
        cold = store.events.pages(EventFilter(kinds=(EventKind.OBJECT,)))
        is_late = [event.late for page in cold for event in page]
        results = await _play(store, spec)
        events = [event for page in store.events.pages(warm) for event in page]
    analysed = [result for result in results if result.latency_ms is not None]
    counts = []
    for direction, true in sorted(crossings(truth, _LINE_X).items()):
        counted = sum(event.direction == direction for event in events)
        error = round(counted / true - 1, 3)
        counts.append({"direction": direction, "truth": true, "counted": counted, "error": error})
    return {
        "fps": fps,
        "on_time": on_time(results),
        "counts": counts,
        "people": len({track for boxes in truth.values() for track, _ in boxes}),
        "object_events": sum(event.kind is EventKind.OBJECT for event in events),
        "object_events_from_cold": {"all": len(is_late), "late": sum(is_late)},
        "idf1": idf1(truth, retrack(analysed)),
        "bytetrack": bytetrack(peer, analysed, fps, truth) if peer else None,
        "logic_us_a_frame": _logic_us(layout, analysed),
        "method": METHOD,
    }


async def _play(store: Store, spec: CameraSpec) -> list[FrameResult]:
    async with Engine(store, Options()) as engine:
        run = LiveRun(engine)
        await engine.prepare([spec])
        engine.running[spec.name].begin()
        await engine.finished()
    return run.results[spec.name]


def _logic_us(layout: Layout, results: list[FrameResult]) -> int:
    detector = EventDetector("campus", layout, {}, 0.0)
    start_s = time.thread_time()
    for result in results:
        detector.see(result, result.time_s, result.time_s)
    return round((time.thread_time() - start_s) / max(len(results), 1) * 1e6)
