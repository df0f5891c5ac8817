"""Labelled footage, and how results are scored against it."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from driftline.config.labels import LabelRow, load_labels
from driftline.domain.arrays import Floats
from driftline.domain.boxes import as_box, match
from driftline.domain.errors import ConfigError
from driftline.domain.results import FrameResult, Status
from driftline.media.sample.feed import scene_of
from driftline.media.sources import parse_source

FOOTAGE = "DRIFTLINE_FOOTAGE"
FPS = 5
_MOSTLY_VISIBLE = 0.5


@dataclass(frozen=True, slots=True)
class Clip:
    name: str
    source: str
    rows: Sequence[LabelRow]
    spans: Mapping[str, tuple[int, int]]
    """Each from its first frame to its last."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """Classes that are scored as one."""
    below_y: float = -np.inf
    """Only boxes whose centre is at least this far down are scored."""
    unlabelled: Collection[int] = ()
    doubtful: Collection[LabelRow] = ()
    """Rows that count neither for nor against."""


def highway() -> Clip | None:
    """From the folder that `DRIFTLINE_FOOTAGE` names, if it is set."""
    if not os.environ.get(FOOTAGE):
        return None
    folder = Path(os.environ[FOOTAGE]).absolute() / "highway"
    try:
        facts = json.loads((folder / "clip.json").read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"Cannot read {folder / 'clip.json'}: {error}. Check {FOOTAGE}."
        ) from None
    return Clip(
        "highway",
        str(folder / "clip.mp4"),
        load_labels(folder / "truth.csv"),
        {name: (first, last) for name, (first, last) in facts["spans"].items()},
        facts.get("classes", {}),
        facts.get("score_below_y", -np.inf),
        facts.get("unlabelled_frames", ()),
    )


def sample_clip(source: str, spans_s: Mapping[str, tuple[float, float]]) -> Clip:
    """An object that is less than half in the picture is doubtful."""
    options = parse_source(source).sample
    assert options is not None
    scene = scene_of(options)
    rows = []
    doubtful = set()
    spans = {name: (round(a * FPS), round(b * FPS) - 1) for name, (a, b) in spans_s.items()}
    for index in range(max(last for _, last in spans.values()) + 1):
        truth = scene.truth(index / FPS)
        for box, kind, visible in zip(truth.boxes, truth.classes, truth.visible, strict=True):
            rows.append(LabelRow(index, None, as_box(box), kind))
            if visible < _MOSTLY_VISIBLE:
                doubtful.add(rows[-1])
    return Clip("sample", source, rows, spans, doubtful=doubtful)


class Scorer:
    """Boxes match at an IoU of 0.5. A frame that is not on time counts as finding nothing."""

    def __init__(self, clip: Clip, results: Sequence[FrameResult]) -> None:
        self._clip = clip
        rows = defaultdict(list)
        for row in clip.rows:
            rows[row.frame].append(row)
        self._frames = {r.frame: self._count(r, rows[r.frame]) for r in results}

    def span(self, first: int, last: int) -> dict[str, float]:
        counts: Counter[tuple[str, str]] = Counter()
        for index in range(first, last + 1):
            counts.update(self._frames.get(index, {}))
        groups = [group for what, group in counts if what == "present"]
        present, found, right = (
            [counts[w, g] for g in groups] for w in ("present", "found", "right")
        )
        boxes = max(sum(present) + sum(found) + counts["false", ""], 1)
        figures = {
            "on_time": counts["on_time", ""] / (last - first + 1),
            "detection_f1": 2 * sum(found) / boxes,
            "worst_recall": min(np.divide(found, present), default=0.0),
            "class_accuracy": np.divide(right, np.maximum(found, 1)).sum() / max(len(groups), 1),
            "goodput_f1": 2 * sum(right) / boxes,
        }
        return {name: round(float(value), 3) for name, value in figures.items()}

    def _count(self, result: FrameResult, rows: Sequence[LabelRow]) -> Counter[tuple[str, str]]:
        clip = self._clip
        served = result.status is Status.ON_TIME
        counts = Counter({("on_time", ""): int(served)})
        if result.frame in clip.unlabelled:
            return counts
        objects = result.objects if served else ()
        ours = _array([o.box for o in objects])
        theirs = _array([row.box for row in rows])
        pairs = dict(zip(*(side.tolist() for side in match(theirs, ours)), strict=True))
        for index, row in enumerate(rows):
            if self._is_scored(theirs[index]) and row not in clip.doubtful:
                group = clip.groups.get(row.label, row.label)
                counts["present", group] += 1
                if index in pairs:
                    answers = (a.label for a in objects[pairs[index]].attributes.values())
                    counts["found", group] += 1
                    counts["right", group] += any(clip.groups.get(a, a) == group for a in answers)
        counts["false", ""] = sum(map(self._is_scored, np.delete(ours, list(pairs.values()), 0)))
        return counts

    def _is_scored(self, box: Floats) -> bool:
        return bool((box[1] + box[3]) / 2 >= self._clip.below_y)


def _array(boxes: Sequence[Sequence[float]]) -> Floats:
    return np.array(boxes, np.float64).reshape(-1, 4)
