from dataclasses import replace

from driftline.benchmarks.drift_plot import Curve, plot_drift
from driftline.benchmarks.truth import Clip, Scorer
from driftline.config.labels import LabelRow
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status

CAR, LORRY, FAR, NOTHING = (0, 50, 20, 70), (40, 50, 90, 90), (0, 0, 8, 8), (200, 50, 220, 70)
ROWS = [
    LabelRow(frame, None, box, label)
    for frame in range(20)
    for box, label in ((CAR, "car"), (LORRY, "truck"), (FAR, "car"))
]
CLIP = Clip("road", "", ROWS, {"night": (5, 15)}, {"truck": "heavy", "bus": "heavy"}, below_y=20)


def result(frame, status, *found):
    objects = (FoundObject(box, "vehicle", 1, None, {"type": Attribute(c, 1)}) for box, c in found)
    return FrameResult("cam", frame, frame / 5, status, 1, 640, 360, {}, tuple(objects))


def test_a_late_frame_finds_nothing_and_a_wrong_class_is_no_goodput():
    right = (CAR, "car"), (LORRY, "bus")
    results = [
        result(0, Status.ON_TIME, *right),
        result(1, Status.LATE, *right),
        result(2, Status.ON_TIME, (CAR, "truck"), (NOTHING, "car"), (FAR, "car")),
    ]
    assert Scorer(CLIP, results).span(0, 2) == {
        "on_time": 0.667,
        "detection_f1": 0.6,
        "worst_recall": 0.333,
        "class_accuracy": 0.75,
        "goodput_f1": 0.4,
    }


def test_the_plot_names_each_policy(tmp_path):
    scorer = Scorer(CLIP, [result(frame, Status.ON_TIME, (CAR, "car")) for frame in range(20)])
    traces = [Curve(policy, 0, scorer, 20, [1.0], [2.0]) for policy in ("adaptive", "frozen")]
    plot_drift(traces, CLIP, tmp_path / "drift.svg")
    drawn = (tmp_path / "drift.svg").read_text()
    assert "adaptive" in drawn
    assert "frozen" in drawn
    assert "actions" not in drawn


def test_the_plot_shows_scores_against_a_persons_actions(tmp_path):
    clip = replace(CLIP, spans={**CLIP.spans, "night-settled": (0, 2)})
    scorer = Scorer(clip, [result(frame, Status.ON_TIME, (CAR, "car")) for frame in range(20)])
    traces = [Curve("adaptive", actions, scorer, 20, [], []) for actions in (0, 50)]
    plot_drift(traces, clip, tmp_path / "drift.svg")
    drawn = (tmp_path / "drift.svg").read_text()
    assert "Worst recall, adaptive" in drawn
    assert "adaptive, 50 actions" in drawn
