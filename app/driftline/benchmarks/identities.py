"""Scores tracks against labelled identities: line crossings, and IDF1."""

import json
import os
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import linear_sum_assignment

from driftline.analytics.tracker import Tracker
from driftline.config.csv_file import BOX_COLUMNS, read_csv
from driftline.domain.boxes import Box, iou
from driftline.domain.detections import Detections
from driftline.domain.errors import ConfigError
from driftline.domain.results import FrameResult
from driftline.inference.student import CONTINUE_SCORE, REPORT_SCORE

Tracks: TypeAlias = Mapping[int, Sequence[tuple[int, Box]]]
"""By frame, each box with its identity."""

# It runs in the peer's own environment. Its defaults come first, then a search in its favour.
_PEER = """
import itertools, json, sys
from importlib.metadata import version
import numpy as np, supervision as sv
from trackers import ByteTrackTracker

given = json.load(sys.stdin)
names = ("track_activation_threshold", "high_conf_det_threshold", "minimum_iou_threshold",
         "minimum_consecutive_frames", "lost_track_buffer")
grid = itertools.product((0.4, 0.5), (0.4,), (0.01, 0.1, 0.2), (1, 2), (30, 60, 120))
runs = []
for settings in [{}, *(dict(zip(names, values)) for values in grid)]:
    tracker, frames = ByteTrackTracker(frame_rate=given["fps"], **settings), {}
    for frame, rows in given["frames"]:
        rows = np.array(rows, float).reshape(-1, 5)
        seen = sv.Detections(rows[:, :4], confidence=rows[:, 4], class_id=np.zeros(len(rows), int))
        found = tracker.update(seen)
        pairs = zip(found.tracker_id.tolist(), found.xyxy.tolist()) if len(found) else ()
        frames[frame] = [pair for pair in pairs if pair[0] >= 0]
    runs.append({"settings": settings, "frames": frames})
json.dump({"version": version("trackers"), "runs": runs}, sys.stdout)
"""


def load_tracks(path: Path) -> Tracks:
    columns = {"frame": ("frame",), "track": ("track",), **BOX_COLUMNS}
    tracks: dict[int, list[tuple[int, Box]]] = {}
    for row in read_csv(path, columns, required=tuple(columns)):
        tracks.setdefault(row.count("frame"), []).append((row.count("track"), row.box()))
    return tracks


def crossings(tracks: Tracks, x: float) -> Counter[str]:
    """Every time that a box's centre changes sides, as `left` or `right` for where it went."""
    sides: dict[int, bool] = {}
    counts: Counter[str] = Counter()
    for frame in sorted(tracks):
        for track, box in tracks[frame]:
            is_right = (box[0] + box[2]) / 2 > x
            if sides.get(track, is_right) != is_right:
                counts["right" if is_right else "left"] += 1
            sides[track] = is_right
    return counts


def idf1(truth: Tracks, found: Tracks) -> float:
    """Over the frames of `found`, at an IoU of 0.5 (Ristani et al., ECCV Workshops 2016)."""
    shared: Counter[tuple[int, int]] = Counter()
    boxes = 0
    for frame, ours in found.items():
        theirs = truth.get(frame, ())
        boxes += len(ours) + len(theirs)
        a, b = (np.array([box for _, box in side]).reshape(-1, 4) for side in (theirs, ours))
        shared.update((theirs[i][0], ours[j][0]) for i, j in np.argwhere(iou(a, b) >= 0.5))
    if not shared:
        return 0.0
    ids = np.array(list(shared))
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in ids.T)
    matrix = np.zeros((rows.max() + 1, columns.max() + 1))
    matrix[rows, columns] = list(shared.values())
    return round(2 * float(matrix[linear_sum_assignment(matrix, maximize=True)].sum()) / boxes, 3)


def retrack(results: Sequence[FrameResult]) -> Tracks:
    """Our tracker alone, on nothing but the boxes and scores of these results."""
    tracker = Tracker(REPORT_SCORE, CONTINUE_SCORE)
    tracks = {}
    for result in results:
        rows = np.array(_rows(result), np.float32).reshape(-1, 5)
        seen = Detections.untracked(rows[:, :4], rows[:, 4], np.zeros(len(rows), np.int64))
        found = tracker.update(seen, result.time_s)
        tracks[result.frame] = list(zip(found.tracks.tolist(), found.boxes.tolist(), strict=True))
    return tracks


def bytetrack(
    python: Path, results: Sequence[FrameResult], fps: float, truth: Tracks
) -> dict[str, Any]:
    """The `trackers` package's ByteTrack on the same boxes, run by another Python."""
    given = {"fps": fps, "frames": [(result.frame, _rows(result)) for result in results]}
    reply = json.loads(_run_peer(python, _PEER, json.dumps(given)))
    scores = [
        idf1(truth, {int(frame): found for frame, found in run["frames"].items()})
        for run in reply["runs"]
    ]
    return {
        "version": reply["version"],
        "idf1_defaults": scores[0],
        "idf1_best": max(scores),
        "settings_tried": len(scores),
        "best_settings": reply["runs"][scores.index(max(scores))]["settings"],
    }


def check_peer(python: Path) -> None:
    _run_peer(python, "import trackers", "")


def _run_peer(python: Path, script: str, given: str) -> str:
    advice = "Name the Python of an environment in which `pip install trackers` was run."
    try:
        done = subprocess.run(
            [python, "-c", script],
            input=given,
            capture_output=True,
            text=True,
            check=False,
            env={**os.environ, "PYTHONPATH": ""},
        )
    except OSError as error:
        raise ConfigError(f"Cannot run {python}: {error.strerror}. {advice}") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise ConfigError(f"{python} could not run ByteTrack: {cause}. {advice}")
    return done.stdout


def _rows(result: FrameResult) -> list[tuple[float, ...]]:
    return [(*found.box, found.score) for found in result.objects]
