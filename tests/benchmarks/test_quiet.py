from dataclasses import replace

import numpy as np
import pytest

from driftline.benchmarks.quiet.scoring import Alert, score_camera
from driftline.benchmarks.quiet.whole import visited_cameras
from driftline.domain.boxes import as_box
from driftline.domain.results import FoundObject, FrameResult, Status
from driftline.media.sample.quiet.scene import QuietScene
from driftline.media.sample.quiet.visitors import Timetable
from driftline.media.sources import VisitOptions, parse_source

SPAN_S = 24


@pytest.fixture(scope="module")
def scene():
    return QuietScene(0, VisitOptions(first_s=0, every_s=12, count=2, stop_s=0))


def perfect_results(scene):
    results = []
    for frame in range(5 * SPAN_S):
        truth = scene.truth(frame / 5)
        rows = zip(truth.boxes, truth.classes, strict=True)
        objects = tuple(FoundObject(as_box(box), name, 1, None) for box, name in rows)
        results.append(FrameResult("c", frame, frame / 5, Status.ON_TIME, 9, 640, 360, {}, objects))
    return results


def alert_at(scene, time_s):
    box = scene.truth(time_s).boxes[-1] / np.tile(scene.size, 2)
    return Alert("person", time_s, time_s + 0.5, as_box(box))


def test_an_alert_reports_a_visitor_only_at_their_time_and_on_their_path(scene):
    right = alert_at(scene, 2)
    wrong = [
        replace(right, time_s=11.6),
        replace(alert_at(scene, 15), box=(0.6, 0.0, 0.7, 0.2)),
        replace(alert_at(scene, 15), label="vehicle"),
    ]
    score = score_camera(scene, SPAN_S, [], [alert_at(scene, 4), right, *wrong])
    assert (score.visitors, score.doubled_alerts, score.false_alerts) == (2, 1, 3)
    assert score.delays_s == [pytest.approx(1.5, abs=0.5)]


def test_a_camera_is_blind_while_frames_are_late_missing_or_without_the_visitor(scene):
    results = perfect_results(scene)
    assert score_camera(scene, SPAN_S, results, []).blind_s == 0
    results[10] = replace(results[10], status=Status.LATE)
    results[11] = replace(results[11], objects=results[11].objects[:-1])
    del results[12]
    assert score_camera(scene, SPAN_S, results, []).blind_s == 0.6


@pytest.mark.parametrize("at_once", [3, 12])
def test_each_wave_comes_to_so_many_cameras_at_once(at_once):
    samples = [parse_source(spec.source).sample for spec in visited_cameras(at_once, waves=5)]
    timetables = [Timetable(sample.seed, sample.visits) for sample in samples]
    arrivals_s = [visitor.enter_s for each in timetables for visitor in each.between(0, 600)]
    assert np.unique(arrivals_s, return_counts=True)[1].tolist() == [at_once] * 5
