import time

from driftline.api.timeline import Grid, series, steps
from driftline.domain.history import FrameStats, Mark, MarkKind, ScorePoint
from driftline.domain.results import Status
from driftline.domain.scores import Score

GRID = Grid(start=0, step_s=10, count=3)


def test_a_step_sums_the_cameras_frames_and_shows_the_slowest():
    fast = FrameStats("a", 1, {Status.ON_TIME: 9}, 10, 20, 30)
    slow = FrameStats("b", 2, {Status.ON_TIME: 1, Status.LATE: 2}, 400, 500, 600)
    first, second, _ = steps(GRID, [fast, slow])
    assert (first.frames, first.p99_ms) == ({Status.ON_TIME: 10, Status.LATE: 2}, 600)
    assert (second.frames, second.p99_ms) == ({}, None)


def test_scores_are_pooled_by_evidence_and_count_each_camera_once():
    reports = [("a", 1, Score(0, 30)), ("a", 2, Score(1, 30)), ("b", 21, Score(0.6, 10))]
    [line] = series(GRID, [ScorePoint(name, "detect", at, score) for name, at, score in reports])
    assert [s and (s.value, s.count) for s in line.scores] == [(1, 30), None, (0.9, 40)]


def test_history_comes_from_the_database_and_keeps_cameras_apart(server, admin):
    at = time.time() - 3000
    server.store.history.add(
        [
            FrameStats("past", at, {Status.LATE: 4}, 1, 2, 3),
            FrameStats("other", at, {Status.LATE: 1}, 1, 2, 3),
            ScorePoint("past", "detect", at, Score(0.75, 8)),
            Mark("past", MarkKind.DRIFT, at, 0, "It got dark."),
        ]
    )
    day = admin.get("/api/history?camera=past&seconds=86400").json()
    assert sum(step["frames"].get("late", 0) for step in day["steps"]) == 4
    assert [score["value"] for score in day["series"][0]["scores"] if score] == [0.75]
    assert [mark["text"] for mark in day["marks"]] == ["It got dark."]
    assert admin.get("/api/history?camera=past&seconds=60").json()["marks"] == []
