"""`driftline bench nights` and `bench dusk`: remembering conditions, and sharing a recovery."""

from typing import Any

from driftline.benchmarks.live import live_run, on_time, sample_cameras
from driftline.benchmarks.truth import FPS, Scorer, sample_clip
from driftline.domain.cameras import CameraState
from driftline.domain.history import MarkKind
from driftline.engine.options import Options
from driftline.media.sample.weather import DAWN, DUSK

_WINDOW_S = 10
_RECOVERED = 0.9

NIGHTS_METHOD = (
    "One sample camera through two nights, in real time, from an empty data folder. A night is "
    "scored against the exact truth from the start of dusk to the start of dawn. The night's model "
    "is back when the camera returns to that condition, counted from the same point of the second "
    "dusk at which the first dusk had begun it, so it is negative if it comes sooner."
)
DUSK_METHOD = (
    "Sample cameras with their own seeds, from an empty data folder, all through the same gradual "
    f"dusk in real time. A camera has recovered once its F1 over {_WINDOW_S} s, against the exact "
    f"truth, stays above {_RECOVERED:.0%} of what it was by day. Times count from full darkness."
)


async def bench_nights(cycle_s: float) -> dict[str, Any]:
    (spec,) = sample_cameras(1, f"sample?cycle={cycle_s:g}&")
    spans = {f"night {n + 1}": ((n + DUSK[0]) * cycle_s, (n + DAWN[0]) * cycle_s) for n in (0, 1)}
    async with live_run([spec], Options(duration_s=spans["night 2"][1])) as run:
        conditions: list[int] = []
        run.engine.listen(lambda *_: conditions.append(run.engine.cameras()[0].condition))
        await run.engine.finished()
    clip = sample_clip(spec.source, spans)
    scorer = Scorer(clip, run.results[spec.name])
    alarms = run.marks(spec.name, MarkKind.DRIFT)
    night = conditions[clip.spans["night 1"][1]]
    second = round(cycle_s * FPS)
    later = conditions[second:]
    return {
        "scores": [
            {
                "span": name,
                **scorer.span(*clip.spans[name]),
                "alarms": sum(start_s <= mark.time_s <= end_s for mark in alarms),
            }
            for name, (start_s, end_s) in spans.items()
        ],
        "conditions": len(set(conditions)),
        "recalls": len(run.marks(spec.name, MarkKind.RECALL)),
        "night_model_back_after_s": (
            (later.index(night) - conditions.index(night)) / FPS
            if night in later and night != conditions[0]
            else None
        ),
        "method": NIGHTS_METHOD,
    }


async def bench_dusk(cameras: int, cycle_s: float) -> dict[str, Any]:
    specs = sample_cameras(cameras, f"sample?cycle={cycle_s:g}&")
    dusk_s = DUSK[0] * cycle_s
    dark_s = DUSK[1] * cycle_s
    dawn_s = DAWN[0] * cycle_s
    async with live_run(specs, Options(duration_s=dawn_s)) as run:
        await run.engine.finished()
    rows = []
    for spec in specs:
        clip = sample_clip(spec.source, {"day": (dusk_s - 30, dusk_s), "night": (dusk_s, dawn_s)})
        scorer = Scorer(clip, run.results[spec.name])
        (first, last) = clip.spans["night"]
        by_day = scorer.span(*clip.spans["day"])["detection_f1"]
        # A camera that was failing by day has nothing to recover to.
        was_failing = run.states[spec.name][clip.spans["day"][0]] is not CameraState.LIVE
        ends = range(first, last + 1, FPS)
        f1 = {end: scorer.span(end - _WINDOW_S * FPS, end)["detection_f1"] for end in ends}
        low = [end for end in ends if f1[end] < _RECOVERED * by_day]
        recovered_s = max(round((low[-1] + FPS) / FPS - dark_s), 0) if low else 0
        rows.append(
            {
                "camera": spec.name,
                "day_f1": by_day,
                "lowest_f1": min(f1.values()),
                "final_f1": f1[ends[-1]],
                "recovered_after_s": None if ends[-1] in low or was_failing else recovered_s,
                "degraded_s": run.states[spec.name].count(CameraState.DEGRADED) / FPS,
                "on_time": on_time(run.results[spec.name][first:]),
            }
        )
    times_s = [row["recovered_after_s"] for row in rows]
    worst_s = None if None in times_s else max(s for s in times_s if isinstance(s, int))
    return {"cameras": rows, "worst_recovery_s": worst_s, "method": DUSK_METHOD}
