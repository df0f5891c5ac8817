"""Accuracy over time, with drift and promotions marked, and against a person's actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.benchmarks.truth import FPS, Clip, Scorer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_WINDOW_S = 15
_MEASURES = {"detection_f1": "Detection F1", "class_accuracy": "Class accuracy"}
_BY_ACTIONS = {**_MEASURES, "worst_recall": "Worst recall"}
_SETTLED = "night-settled"


@dataclass(frozen=True, slots=True)
class Curve:
    policy: str
    actions: int
    scorer: Scorer
    frames: int
    drifts_s: Sequence[float]
    promotions_s: Sequence[float]

    @property
    def name(self) -> str:
        return f"{self.policy}, {self.actions} actions" if self.actions else self.policy


def plot_drift(traces: Sequence[Curve], clip: Clip, path: Path) -> None:
    from matplotlib.figure import Figure

    by_actions = any(trace.actions for trace in traces)
    figure = Figure(figsize=(14 if by_actions else 10, 6), layout="constrained")
    if by_actions:
        over_time, beside = figure.subfigures(1, 2, width_ratios=(5, 2))
        _plot_actions(beside.subplots(), traces, clip)
        _plot_time(over_time, traces, clip)
    else:
        _plot_time(figure, traces, clip)
    figure.savefig(path, dpi=100)


def _plot_actions(panel: "Axes", traces: Sequence[Curve], clip: Clip) -> None:
    span = clip.spans[_SETTLED]
    for policy, marker in zip(dict.fromkeys(x.policy for x in traces), cycle("os^")):
        passes = sorted((x for x in traces if x.policy == policy), key=lambda x: x.actions)
        scores = [each.scorer.span(*span) for each in passes]
        for number, (measure, title) in enumerate(_BY_ACTIONS.items()):
            values = [score[measure] for score in scores]
            label = f"{title}, {policy}"
            panel.plot([x.actions for x in passes], values, f"{marker}-C{number}", label=label)
    panel.set(title=f"Scores on {_SETTLED}", xlabel="A person's actions", ylim=(0, 1.02))
    panel.grid(color="0.85")
    panel.legend(loc="lower right")


def _plot_time(figure: "FigureBase", traces: Sequence[Curve], clip: Clip) -> None:
    *panels, marks = figure.subplots(3, sharex=True, height_ratios=(4, 4, 0.45 * len(traces)))
    for row, trace in enumerate(traces):
        colour = f"C{row}"
        ends = range(FPS, trace.frames, FPS)
        scores = [trace.scorer.span(max(end - _WINDOW_S * FPS, 0), end) for end in ends]
        for panel, measure in zip(panels, _MEASURES, strict=True):
            values = [score[measure] for score in scores]
            panel.plot([end / FPS for end in ends], values, color=colour, label=trace.name)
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
    marks.set_yticks(range(len(traces)), [trace.name for trace in traces])
    marks.set(ylim=(len(traces) - 0.5, -0.5), xlabel="Seconds.   | promotion   ▼ drift reported")
