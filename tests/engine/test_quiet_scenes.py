"""A new camera on a quiet scene, with the real teacher."""

import asyncio
from dataclasses import replace

import numpy as np

from driftline.api.camera_schemas import camera_out
from driftline.domain.boxes import iou
from driftline.domain.cameras import CameraState
from driftline.domain.events import EventFilter
from driftline.domain.results import Standing, Status
from driftline.engine.camera_status import camera_status
from driftline.engine.detector_status import detector_status
from driftline.execution.loaded_detector import LoadedDetector
from driftline.execution.model_store import ModelStore
from driftline.media.sample.quiet.scene import QuietScene
from driftline.media.sources import VisitOptions
from driftline.storage.store import Store
from tests.support.clips import write_clip
from tests.support.engines import LIMIT_S, NAME, analyse, camera, running, until
from tests.support.wide_scene import WideScene


def quiet(source, fps=2, **settings):
    return camera(source, "surveillance", fps=fps, **settings)


def events(data_dir):
    with Store.open(data_dir) as store:
        return [(each.label, each.confirmed) for each in store.events.page(EventFilter())]


def found(results, scene, name, label):
    """For each true object of that class in plain view in each frame, whether it is reported."""
    hits = []
    for result in results:
        truth = scene.truth(result.time_s)
        x1, _, x2, _ = truth.boxes.T
        is_plain = (x1 > 0) & (x2 < result.width) & (truth.visible > 0.9)
        due = truth.boxes[is_plain & (np.array(truth.classes) == name)]
        boxes = np.float32([each.box for each in result.objects if each.label == label])
        hits += (iou(due, boxes.reshape(-1, 4)).max(axis=1, initial=0) > 0.5).tolist()
    return hits


async def test_a_first_visitor_is_found_at_once_and_alone_raises_a_confirmed_event(data_dir):
    run = await analyse(data_dir, quiet("sample:quiet?first=0&visitors=1&stop=0"), duration_s=6)
    scene = QuietScene(0, VisitOptions(first_s=0, count=1, stop_s=0))
    results = [result for result in run.results[NAME] if result.served_by]
    assert results[0].frame == 0
    assert np.mean(found(results, scene, "person", "person")) > 0.9
    assert np.mean(found(results, scene, "car", "vehicle")) > 0.8
    assert events(data_dir) == [("person", True)]


async def test_parked_cars_and_foliage_alert_nobody_and_earn_no_trust(data_dir):
    spec = quiet("sample:quiet?visitors=0&wind=2", fps=1)
    async with running(data_dir, spec, realtime=False, duration_s=12) as run:
        await asyncio.wait_for(run.engine.finished(), LIMIT_S)
        status = detector_status(run.engine.running[NAME])
    assert status.rung == "teacher"
    assert not any(each.is_trusted or each.objects for each in status.classes)
    results = [result for result in run.results[NAME] if result.served_by]
    assert all(found(results, QuietScene(0, VisitOptions(count=0)), "car", "vehicle"))
    seen = {(each.label, each.standing) for result in results for each in result.objects}
    assert seen == {("vehicle", Standing.SCENERY)}
    assert events(data_dir) == []


async def test_someone_in_a_frame_of_32_to_9_is_found_and_confirmed(data_dir, tmp_path):
    scene = WideScene()
    clip = write_clip(tmp_path / "wide.mp4", scene, seconds=4, fps=2)
    run = await analyse(data_dir, quiet(clip.path))
    assert np.mean(found(run.results[NAME], scene, "person", "person")) > 0.8
    assert events(data_dir) == [("person", True)]


async def test_a_teacher_too_slow_for_the_deadline_answers_late_and_says_so(data_dir, monkeypatch):
    load = ModelStore.detector

    async def load_slow(models, manifest):
        return replace(await load(models, manifest), _smallest_s=60.0, _largest_s=240.0)

    monkeypatch.setattr(ModelStore, "detector", load_slow)
    async with running(data_dir, quiet("sample:quiet?first=1&every=4")) as run:

        def people():
            stored = run.engine.store.events.page(EventFilter())
            return [each for each in stored if each.label == "person" and each.confirmed]

        first = (await until(people))[-1]
        status = detector_status(run.engine.running[NAME])
        assert first.late
        assert CameraState.LIVE not in run.states[NAME]
        assert status.rung == "late"
        assert "too slow" in status.reason
        assert "deadline" in status.advice


async def test_a_teacher_that_fails_in_the_foreground_costs_no_frame(data_dir, monkeypatch):
    def fail(*_):
        raise RuntimeError("The device has gone.")

    monkeypatch.setattr(LoadedDetector, "detect", fail)
    async with running(data_dir, quiet("sample:quiet?first=0&every=4")) as run:
        results = run.results[NAME]
        await until(lambda: results and results[-1].time_s > 4)
        assert Status.DROPPED not in {result.status for result in results}
        shown = camera_out(camera_status(run.engine.running[NAME])).detector
        assert (shown.rung, shown.strained, shown.classes[0].trusted) == ("late", True, False)
        assert "has failed" in shown.reason
        assert shown.late_frames > 0
