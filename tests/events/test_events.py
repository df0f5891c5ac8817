"""Events from the real engine, and their way to the disk."""

import asyncio
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from driftline.analytics import camera_health
from driftline.cli.start_labels import import_start_labels
from driftline.domain.boxes import iou
from driftline.domain.cameras import CameraSpec
from driftline.domain.events import EventFilter, EventKind
from driftline.domain.frames import Frame
from driftline.domain.history import Mark, MarkKind
from driftline.domain.layout import Layout, Line, Zone
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.events.log import EventLog
from driftline.events.writer import QueueLimits
from driftline.execution.loaded_detector import LoadedDetector
from driftline.media.pictures import ArrayPicture, decode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.media.sample.traffic import Script, Vehicle, Visit
from driftline.storage.store import Store
from tests.support.car_park import car_park
from tests.support.clips import patch_clip
from tests.support.engines import NAME, analyse, camera, running, until
from tests.support.stored import snapshot_of
from tests.support.tiny_models import own_detector

SPEC = CameraSpec(NAME, "sample", "traffic")
RIGHT = ((0.5, 0), (1, 0), (1, 1), (0.5, 1))
TOP = ((0, 0), (1, 0), (1, 0.25), (0, 0.25))
PARKING = SampleScene(condition="day", traffic=Script([Visit(Vehicle(1), 10, park_s=1e6)]))
PARKED_S = 30

pytestmark = pytest.mark.usefixtures("stated_admission")


def stored(store, **wanted):
    return [event for page in store.events.pages(EventFilter(**wanted)) for event in page][::-1]


async def test_a_car_that_parks_is_told_of_once_and_masks_hold(data_dir, tmp_path):
    layout = Layout(
        (Zone("yard", RIGHT, dwell_s=2),), (Line("gate", (0.4, 1), (0.4, 0)),), privacy=(TOP,)
    )
    arriving = patch_clip(tmp_path / "arriving", [*range(10, 200, 20), *[200] * 20])
    parked = patch_clip(tmp_path / "parked", [200] * 20)
    spec = camera(arriving, own_detector(tmp_path), layout=layout)
    await analyse(data_dir, spec)
    after_restart = await analyse(data_dir, replace(spec, source=str(parked)))
    ignoring = await analyse(data_dir, replace(spec, layout=Layout(ignore=(RIGHT, _mirror(RIGHT)))))
    assert all(result.objects for result in after_restart.results[NAME])
    assert not any(result.objects for result in ignoring.results[NAME])
    with Store.open(data_dir) as store:
        events = stored(store)
        assert [event.text for event in events] == [
            "A patch appeared",
            "A patch crossed the gate (in)",
            "A patch entered the yard",
            "A patch has been in the yard for 2 s",
        ]
        for event in events:
            pixels = decode_jpeg(snapshot_of(store, event.id))
            x1, y1, x2, y2 = (np.multiply(event.box, (320, 256) * 2)).astype(int)
            assert pixels[y1:y2, x1:x2].mean(axis=(0, 1)) == pytest.approx((255, 0, 0), abs=30)
            assert pixels[:60].max() < 10 < pixels[80:].mean()


def _mirror(polygon):
    return tuple((1 - x, y) for x, y in polygon)


async def test_bays_raise_each_change_of_state_even_one_during_a_restart(data_dir, tmp_path):
    park = car_park(tmp_path, pictures=4)
    spec = camera(park.frames, "parking", regions=park.regions)
    with Store.open(data_dir) as store:
        import_start_labels(park.start_csv, [spec], store)
    for _ in range(2):
        await analyse(data_dir, spec)
    changes = [
        (str(bay), state)
        for before, after in pairwise(park.labels * 2)
        for bay, (old, state) in enumerate(zip(before, after, strict=True))
        if state != old
    ]
    with Store.open(data_dir) as store:
        events = stored(store)
        assert Counter((event.place, event.label) for event in events) == Counter(changes)
        assert all(event.kind is EventKind.REGION and event.snapshot_key for event in events)


async def events_of_showing(data_dir, time_of):
    """Shows `PARKING` at each frame's `time_of`, until its parked car has long been reported."""
    parked = PARKING.truth(PARKED_S).boxes
    async with running(data_dir, camera("browser")) as run:
        results = run.results[NAME]

        async def has_been_shown_for_a_while():
            run.engine.push(NAME, ArrayPicture(PARKING.render(time_of(len(results))).rgb))
            await asyncio.sleep(0.15)
            boxes = [each.box for result in results for each in result.objects]
            return (iou(np.reshape(boxes, (-1, 4)), parked) > 0.5).sum() >= 15

        await until(has_been_shown_for_a_while)
    with Store.open(data_dir) as store:
        events = stored(store, kinds=(EventKind.OBJECT,))
        return [(event, decode_jpeg(snapshot_of(store, event.id))) for event in events]


async def test_a_car_that_comes_between_two_frames_and_stays_raises_one_event(data_dir):
    ((event, snapshot),) = await events_of_showing(data_dir, lambda n: PARKED_S * (n >= 5))
    view = PARKING.render(PARKED_S)
    assert (event.label, event.late) == ("vehicle", False)
    assert iou(np.multiply([event.box], PARKING.size * 2), view.truth.boxes).max() > 0.5
    assert snapshot.shape == view.rgb.shape


async def test_a_car_that_only_a_slow_teacher_has_seen_raises_one_late_event(data_dir, monkeypatch):
    monkeypatch.setattr(LoadedDetector, "cost_s", lambda *_: 100)
    ((event, snapshot),) = await events_of_showing(data_dir, lambda frame: 9 + 0.2 * frame)
    assert (event.label, event.late) == ("vehicle", True)
    assert snapshot.shape == PARKING.render(0).rgb.shape


@pytest.mark.parametrize("is_too_slow", [False, True])
async def test_a_car_that_was_there_from_the_start_is_reported_and_raises_no_event(
    data_dir, monkeypatch, is_too_slow
):
    monkeypatch.setattr(LoadedDetector, "cost_s", lambda *_: 100 if is_too_slow else 0.1)
    assert not await events_of_showing(data_dir, lambda _: PARKED_S)


async def test_a_camera_that_goes_away_and_comes_back_raises_both(data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_health, "FAILED_S", 0)
    monkeypatch.setattr(camera_health, "MENDED_S", 0)
    source, video = tmp_path / "camera.mp4", patch_clip(tmp_path / "made", [10, 30, 50])
    with Store.open(data_dir) as store:
        async with Engine(store, Options(serving=True)) as engine:
            await engine.enlist([spec := camera(source, own_detector(tmp_path))])
            await until(lambda: stored(store, labels=("offline",)))
            await engine.update_camera(replace(spec, fps=4))
            video.rename(source)
            await until(lambda: stored(store, labels=("online",)))
            await engine.remove_camera(NAME)
        health = stored(store, kinds=(EventKind.HEALTH,))
        assert [event.label for event in health] == ["offline", "online"]
        assert store.events.memory(NAME) == {}


def show(log, index, *objects):
    """A frame whose brightness tells which it was."""
    picture = ArrayPicture(np.full((100, 1000, 3), index, np.uint8))
    result = FrameResult(NAME, index, index / 5, Status.ON_TIME, 1.0, 1000, 100, {}, objects)
    log.observe(Frame(index, index / 5, index * 200_000_000, picture), result)


def car(track, x, side=20, kind="car"):
    box = (x, 10, x + side, 10 + side)
    return FoundObject(box, "vehicle", 0.9, track, {"type": Attribute(kind, 0.9)})


async def started(store, **limits):
    log = EventLog(store.events, QueueLimits(**limits))
    log.start(())
    await log.open(SPEC)
    return log


async def test_an_event_is_stored_at_once_and_gets_its_best_snapshot_and_class_later(data_dir):
    with Store.open(data_dir) as store:
        log = await started(store)
        for index in range(3):
            show(log, index, car(1, 20 * index))
        (first,) = await until(lambda: stored(store))
        assert first.text == "A car appeared"
        show(log, 50, car(1, 100, side=80, kind="truck"))
        show(log, 60, car(1, 200, side=30, kind="truck"))
        await log.close()
        (last,) = stored(store)
        assert (last.id, last.text) == (first.id, "A truck appeared")
        assert last.box == (0.1, 0.1, 0.18, 0.9)
        assert decode_jpeg(snapshot_of(store, last.id)).mean() == pytest.approx(50, abs=1)
        assert store.blobs.list("events/") == [last.snapshot_key]


async def test_a_busy_cameras_events_share_snapshots_and_keep_their_boxes_true(data_dir):
    with Store.open(data_dir) as store:
        log = await started(store)
        for index in range(100):
            show(log, index, *(car(n, 20 * (index - n)) for n in range(index + 1)[-12:]))
        log.mark(Mark(NAME, MarkKind.DRIFT, 0.0, 0.0, "Drift: detect fell."))
        await log.close()
        assert [event.label for event in stored(store, kinds=(EventKind.DRIFT,))] == ["drift"]
        events = stored(store, kinds=(EventKind.OBJECT,))
        assert len(events) == 98
        assert len({event.snapshot_key for event in events}) < 30
        for number, event in enumerate(events):
            index = round(decode_jpeg(snapshot_of(store, event.id)).mean())
            assert event.box[0] == pytest.approx(0.02 * (index - number))


async def test_events_wait_out_a_lost_database_within_a_bound(tmp_path, postgres):
    with Store.open(tmp_path, postgres.database(migrated=True)) as store:
        log = await started(store, events=5, frames=2)
        with postgres.stopped():
            show(log, 0)
            for number in range(8):
                log.mark(Mark(NAME, MarkKind.DRIFT, 0.0, 0.0, str(number)))
            await until(lambda: log.writer.error)
        await until(lambda: not log.writer.waiting)
        status = log.writer
        await log.close()
        assert (status.dropped, status.snapshots_dropped, status.error) == (3, 6, None)
        assert [event.text for event in stored(store)] == list("34567")
