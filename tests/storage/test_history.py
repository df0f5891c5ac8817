import random
from collections import defaultdict
from statistics import mean

import pytest

from driftline.domain.history import FrameStats, Mark, MarkKind, ScorePoint
from driftline.domain.results import Status
from driftline.domain.scores import Measure, Score


def stats(at, camera="gate", p99_ms=30.0):
    frames = dict.fromkeys(Status, 0) | {Status.ON_TIME: 9, Status.LATE: 1}
    return FrameStats(camera, at, frames, 10.0, 20.0, p99_ms)


def mark(at):
    return Mark("gate", MarkKind.DRIFT, at, 3.5, "It got dark", "detect")


def test_sparse_records_come_back_as_they_were(store):
    idle = FrameStats("gate", 20, dict.fromkeys(Status, 0), None, None, None)
    score = ScorePoint("gate", "type", 10, Score(0.5, 8, Measure.HELD_OUT))
    store.history.add([idle, stats(10), score, mark(10), stats(15, "yard"), stats(99)])
    assert store.history.frames("gate", 10, 20) == [stats(10), idle]
    assert store.history.frames(None, 10, 20) == [stats(10), stats(15, "yard"), idle]
    assert store.history.scores("gate", 10, 10) == [score]
    assert store.history.marks("gate", 0, 20) == [mark(10)]


def test_downsampling_loses_no_frame_and_hides_no_spike(store):
    store.history.add(stats(at, p99_ms=900 if at == 555 else 30) for at in range(1001))
    points = store.history.frames("gate", 0, 1000, max_points=10)
    assert [point.p99_ms for point in points] == [30] * 5 + [900] + [30] * 4
    assert sum(point.frames[Status.LATE] for point in points) == 1001


def test_downsampled_scores_keep_their_own_evidence_and_measures_apart(store):
    measures = (Measure.AGREEMENT, Measure.ACCURACY)
    store.history.add(
        ScorePoint("gate", "type", at, Score(at / 100, 50, m))
        for at in range(100)
        for m in measures
    )
    assert [point.score for point in store.history.scores("gate", 0, 100, max_points=2)] == [
        Score(value, 50, measure) for value in (0.49, 0.99) for measure in measures
    ]


def test_the_latest_marks_are_kept_when_there_are_too_many(store):
    store.history.add(map(mark, range(5)))
    assert store.history.marks(None, 0, 9, limit=2) == [mark(3), mark(4)]


def test_pruning_removes_only_what_is_older(store):
    store.history.add([stats(1), mark(1), ScorePoint("gate", "type", 1, Score(1, 1)), stats(2)])
    assert store.history.prune(before=2) == 3
    assert store.history.frames(None, 0, 9) == [stats(2)]


def merged_by_hand(records, start, end, count):
    spans = defaultdict(list)
    for record in records:
        if start <= record.at <= end:
            spans[record.camera, (record.at - start) * count // (end - start)].append(record)
    points = [
        FrameStats(
            camera,
            max(record.at for record in span),
            {status: sum(record.frames[status] for record in span) for status in Status},
            mean(medians) if (medians := [r.p50_ms for r in span if r.p50_ms]) else None,
            max(record.p95_ms for record in span),
            max(record.p99_ms for record in span),
        )
        for (camera, _), span in spans.items()
    ]
    return sorted(points, key=lambda point: point.at)


@pytest.mark.parametrize("step_s", [5, 65, 480, 1235, 3360])
def test_summaries_give_what_the_records_would_through_late_writes_and_pruning(store, step_s):
    rng, start = random.Random(step_s), 1_800_000_000 // step_s * step_s
    records = [
        FrameStats(
            rng.choice(["gate", "yard"]),
            start + rng.uniform(-1, 7) * step_s,
            {status: rng.randrange(30) for status in Status},
            rng.choice([None, rng.randrange(1, 99)]),
            rng.random(),
            rng.random(),
        )
        for _ in range(600)
    ]
    for part in range(3):
        store.history.add(records[part::3])
    since, before = start + 1.3 * step_s, start + 2.6 * step_s
    while store.history.prune(before, limit=50, since=since):
        pass

    left, chart = [r for r in records if not since <= r.at < before], (start, start + 6 * step_s, 6)
    assert store.history.frames(None, *chart) == merged_by_hand(left, *chart)
    own = [record for record in left if record.camera == "yard"]
    assert store.history.frames("yard", *chart) == merged_by_hand(own, *chart)


def test_a_line_with_gaps_gives_the_last_score_of_each_span_and_no_other_lines(store):
    times = {"a": [-5, 1, 2, 35, 41], "b": [25], "c": [-9]}
    points = [ScorePoint(name, "type", at, Score(1, 1)) for name in times for at in times[name]]
    store.history.add(points)
    assert [point.at for point in store.history.scores(None, 0, 40, 4)] == [2, 25, 35]
    assert [point.at for point in store.history.scores("b", 0, 50, 5)] == [25]
