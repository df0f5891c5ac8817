"""`driftline bench drift`: how each policy comes through nightfall, in real time."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from driftline.benchmarks.drift_plot import Curve, plot_drift
from driftline.benchmarks.live import live_run, sample_cameras
from driftline.benchmarks.played_person import PlayedPerson, Sitting
from driftline.benchmarks.truth import FPS, Clip, Scorer, highway, sample_clip
from driftline.concurrency.tasks import Tasks
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.history import MarkKind
from driftline.engine.options import Options

METHOD = (
    "One real-time pass for each policy, from an empty data folder, at 5 fps and a 500 ms SLO. "
    "Boxes match the labels at an IoU of 0.5, and a frame that is not on time finds nothing. "
    "Class accuracy is the mean over classes, on matched boxes. Goodput is F1 with the class right "
    "too. Learning CPU is the whole site's, the teacher's included."
)

_CAMERA = "clip"
_SAMPLE = "sample?seed=0&cycle=300"
_SAMPLE_SPANS_S = {
    "day-settled": (80, 125),
    "night": (126, 216),
    "night-settled": (180, 216),
    "wet": (240, 290),
    "wet-settled": (265, 290),
}


@dataclass(frozen=True, slots=True)
class DriftSetup:
    neighbours: int = 0
    """Steady sample cameras that run beside the clip."""
    answers: Sequence[int] = (0,)
    """A person's actions, from nightfall on. Each policy has a pass for each."""
    mistakes: float = 0.0
    until: str | None = None
    """End with this span."""
    keep: Path | None = None
    """A folder for each pass's result lines."""


async def bench_drift(policies: Sequence[str], setup: DriftSetup, plot: Path) -> dict[str, Any]:
    clip = highway() or sample_clip(_SAMPLE, _SAMPLE_SPANS_S)
    last = clip.spans[setup.until][1] if setup.until else max(b for _, b in clip.spans.values())
    passes = []
    traces = []
    for number, (policy, answers) in enumerate(product(policies, setup.answers), 1):
        figures, trace = await _one_pass(clip, policy, answers, setup, last, number)
        passes.append(figures)
        traces.append(trace)
    plot_drift(traces, clip, plot)
    return {
        "footage": clip.name,
        "neighbours": setup.neighbours,
        "scores": [row for figures in passes for row in figures.pop("scores")],
        "passes": passes,
        "plot": str(plot),
        "method": METHOD,
    }


async def _one_pass(
    clip: Clip, policy: str, answers: int, setup: DriftSetup, last: int, number: int
) -> tuple[dict[str, Any], Curve]:
    specs = [CameraSpec(_CAMERA, clip.source, "traffic"), *sample_cameras(setup.neighbours)]
    dusk, dawn = clip.spans["night"]
    person = PlayedPerson(
        clip.rows,
        _CAMERA,
        load_pipeline("traffic"),
        Sitting(answers, round(dusk / FPS), setup.mistakes),
    )
    tasks = Tasks()
    async with live_run(specs, Options(policy=policy, duration_s=(last + 0.5) / FPS)) as run:
        run.engine.listen(person.watch)
        tasks.start(person.play(run.engine, run.engine.store, time.time(), run.engine.disk))
        try:
            await run.engine.finished()
        finally:
            await tasks.cancel()
    results = run.results[_CAMERA]
    spent = run.learning_s[_CAMERA]
    if setup.keep:
        lines = (json.dumps(result.to_json()) + "\n" for result in results)
        (setup.keep / f"{number}-{policy.replace(':', '-')}.jsonl").write_text("".join(lines))
    scorer = Scorer(clip, results)
    alarms_s = [mark.time_s for mark in run.marks(_CAMERA, MarkKind.DRIFT)]
    after_dusk_s = [time_s - dusk / FPS for time_s in alarms_s if time_s >= dusk / FPS]
    figures = {
        "policy": policy,
        "answers": person.answers,
        "alarms_by_day": len(alarms_s) - len(after_dusk_s),
        "nightfall_reported_after_s": round(after_dusk_s[0], 1) if after_dusk_s else None,
        "learning_cpu_s": round(spent[-1]),
        "learning_cpu_at_night_s": round(spent[min(dawn, len(spent) - 1)] - spent[dusk]),
        "scores": [
            {"policy": policy, "answers": person.answers, "span": name, **scorer.span(*span)}
            for name, span in clip.spans.items()
            if span[1] <= last
        ],
    }
    promotions = run.marks(_CAMERA, MarkKind.PROMOTION, MarkKind.RECALL)
    return figures, Curve(
        policy, person.answers, scorer, len(results), alarms_s, [m.time_s for m in promotions]
    )
