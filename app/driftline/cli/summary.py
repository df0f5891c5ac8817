"""What a run came to, for its last lines."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftline.cli.looking_for import looking_for
from driftline.domain.results import FrameResult, Status
from driftline.domain.status import CameraStatus
from driftline.engine.job import CameraProgress

_TOLERATED = 0.03
"""The part of a camera's frames that may miss their deadline without a warning."""


class Summary:
    def __init__(self) -> None:
        self._latencies: defaultdict[str, array[float]] = defaultdict(lambda: array("f"))

    def count(self, result: FrameResult) -> None:
        if result.status in (Status.ON_TIME, Status.LATE) and result.latency_ms is not None:
            self._latencies[result.camera].append(result.latency_ms)

    def show(
        self, console: Console, progress_reports: Sequence[CameraProgress], answers: int | None
    ) -> None:
        cameras = [
            report.status for report in progress_reports if any(report.status.frames.values())
        ]
        if not cameras:
            return
        frames = Table(
            "Camera", *(s.replace("_", " ") for s in Status), "p50 ms", "p99 ms", box=None
        )
        models = Table("Camera", "Stage", "Served by", "Agreement with the teacher", box=None)
        for status in cameras:
            name = Text(status.spec.name)
            latencies = self._latencies[status.spec.name]
            ms = [f"{x:.0f}" for x in np.percentile(latencies, [50, 99])] if latencies else "--"
            frames.add_row(name, *(str(status.frames[each]) for each in Status), *ms)
            for stage in status.stages:
                agreement = "unknown"
                if score := stage.agreement:
                    low, high = score.interval
                    agreement = f"{score.value:.2f} ({low:.2f}–{high:.2f}, {score.count} objects)"
                models.add_row(name, Text(stage.name), stage.served_by or "-", agreement)
        learning_s = sum(report.learning_s for report in progress_reports)
        console.print(frames, models, sep="\n")
        for line in looking_for([status.spec for status in cameras]):
            console.print(Text(f"{line} Choose other objects with --pipeline."))
        answered = "" if answers is None else f", with {answers} answers from the labels file"
        console.print(f"Learning took {learning_s:.0f} CPU-seconds{answered}.", highlight=False)
        for status in cameras:
            if warning := _slowness(status):
                console.print(Text(f"{status.spec.name}: {warning}", style="yellow"))


def _slowness(status: CameraStatus) -> str:
    """What a slow machine has cost the camera over the whole run. Empty if next to nothing."""
    frames = status.frames
    detector = status.detector
    due = sum(frames.values()) - frames[Status.SKIPPED]
    told = []
    if (missed := frames[Status.LATE] + frames[Status.DROPPED]) > due * _TOLERATED:
        told.append(f"{missed} of {due} frames missed their deadline")
    if detector and detector.late_frames:
        told.append(f"{detector.late_frames} of {due} frames had the teacher's answers late")
    if not told:
        return ""
    advice = (detector and detector.advice) or "Lower --fps, or run fewer cameras at once."
    return f"this machine was too slow, so objects may be missing. {', and '.join(told)}. {advice}"
