"""Accuracy over time, with drift and promotions marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from driftline.benchmarks.truth import FPS, Clip, Scorer

_WINDOW_S = 15
_MEASURES = {"detection_f1": "Detection F1", "class_accuracy": "Class accuracy"}


@dataclass(frozen=True, slots=True)
class Curve:
    policy: str
    scorer: Scorer
    frames: int
    drifts_s: Sequence[float]
    promotions_s: Sequence[float]


def plot_drift(traces: Sequence[Curve], clip: Clip, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6), layout="constrained")
    *panels, marks = figure.subplots(3, sharex=True, height_ratios=(4, 4, 0.45 * len(traces)))
    for row, trace in enumerate(traces):
        colour = f"C{row}"
        ends = range(FPS, trace.frames, FPS)
        scores = [trace.scorer.span(max(end - _WINDOW_S * FPS, 0), end) for end in ends]
        for panel, measure in zip(panels, _MEASURES, strict=True):
            values = [score[measure] for score in scores]
            panel.plot([end / FPS for end in ends], values, color=colour, label=trace.policy)
            for time_s in trace.drifts_s:
                panel.axvline(time_s, color=colour, linestyle=":", linewidth=1)
        marks.plot(trace.promotions_s, [row] * len(trace.promotions_s), "|", color=colour)
        marks.plot(trace.drifts_s, [row] * len(trace.drifts_s), "v", color="black")
    for panel, title in zip(panels, _MEASURES.values(), strict=True):
        panel.axvspan(*(frame / FPS for frame in clip.spans["night"]), color="0.92", zorder=0)
        panel.set(ylabel=title, ylim=(0, 1.02))
        panel.grid(axis="y", color="0.85")
    panels[0].set_title(f"The {clip.name} clip, over the last {_WINDOW_S} s. Night is shaded.")
    panels[0].legend(loc="lower left")
    marks.set_yticks(range(len(traces)), [trace.policy for trace in traces])
    marks.set(ylim=(len(traces) - 0.5, -0.5), xlabel="Seconds.   | promotion   ▼ drift reported")
    figure.savefig(path, dpi=100)
