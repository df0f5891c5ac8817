"""The real teacher, student and trunk, on the sample camera."""

import asyncio
from fractions import Fraction
from itertools import groupby

import av
import numpy as np
import onnxruntime
import pytest

from driftline.adaptation.labels import Labels
from driftline.adaptation.ridge import geometry
from driftline.adaptation.track_crops import TrackCrop
from driftline.camera.stage_results import Classified, DetectedFrame
from driftline.domain.boxes import iou
from driftline.domain.cameras import CameraState
from driftline.domain.detections import Detections
from driftline.domain.errors import ModelError
from driftline.domain.history import MarkKind
from driftline.domain.results import Status
from driftline.domain.samples import CHECKED, Answer, MarkedBox, SampleKind
from driftline.learning.labelled_frame import LabelledFrame
from driftline.learning.teacher.client import TeacherClient
from driftline.media.pictures import ArrayPicture
from driftline.media.sample.scene import SampleScene
from driftline.media.sample.traffic import Script, Vehicle, Visit
from driftline.storage.store import Store
from tests.support.clips import ffmpeg
from tests.support.engines import NAME, analyse, camera, copy_of, rung, running, scores, until

# Another street as well, since now and then a student copes with the dark alone.
DAY, NIGHT = "sample:day?seed=0", "sample:night?seed=1"


def overlap(result, truth):
    boxes = np.array([found.box for found in result.objects]).reshape(-1, 4)
    return iou(truth.boxes, boxes).max(initial=0)


@pytest.fixture(scope="module")
def first_night(first_day, tmp_path_factory):
    folder = copy_of(first_day[0], tmp_path_factory.mktemp("night") / "data")

    async def learn():
        async with running(folder, camera(NIGHT), realtime=False) as run:
            await until(lambda: run.marks(NAME, MarkKind.RECOVERED) and run.is_trusted)
            count = len(run.results[NAME])
            await until(lambda: len(run.results[NAME]) >= count + 25)
        return run

    return folder, asyncio.run(learn())


def test_the_teacher_serves_until_a_student_has_earned_its_place(first_day):
    _, run = first_day
    results = run.results[NAME]
    assert [result.frame for result in results] == list(range(len(results)))
    assert {result.status for result in results} == {Status.ON_TIME}
    assert rung(results[0]) == "teacher"
    assert rung(results[-1]).startswith("student v")
    assert not run.marks(NAME, MarkKind.DRIFT)
    figures = scores(run, DAY, 20)
    assert figures["detection_f1"] > 0.8
    assert figures["class_accuracy"] > 0.6


async def test_a_restart_serves_what_was_learned_without_asking_the_teacher(first_day, learned_dir):
    async with running(learned_dir, camera(DAY), policy="frozen", duration_s=2) as run:
        await run.engine.finished()
        assert not any(teacher.cpu_s for teacher in run.engine.teachers.values())
    first = run.results[NAME][0]
    assert first.status is Status.ON_TIME
    assert rung(first) == rung(first_day[1].results[NAME][-1])


def test_night_is_reported_as_drift_and_learned(first_night):
    _, run = first_night
    assert run.marks(NAME, MarkKind.DRIFT)
    assert CameraState.DEGRADED in run.states[NAME]
    assert all(rung(result).startswith("student") for result in run.results[NAME][-20:])
    assert scores(run, NIGHT, 4)["detection_f1"] > 0.6
    assert scores(run, NIGHT, 10)["detection_f1"] > 0.6


async def test_a_server_stopped_by_day_and_started_at_night_picks_its_night_model(
    first_day, first_night, tmp_path
):
    folder = copy_of(first_night[0], tmp_path / "data")
    for source, (_, earlier) in ((DAY, first_day), (NIGHT, first_night)):
        # The teacher stands in until a test, of twelve labels at most, shows that the student sees.
        run = await analyse(folder, camera(source), duration_s=7)
        rungs = [name for name, _ in groupby(map(rung, run.results[NAME][1:]))]
        assert rungs == ["teacher", rung(earlier.results[NAME][-1])]
        assert run.marks(NAME, MarkKind.RECALL)
        assert not run.marks(NAME, MarkKind.DRIFT)


async def test_the_frozen_policy_learns_nothing_once_it_has_settled(learned_dir):
    run = await analyse(learned_dir, camera(NIGHT), policy="frozen", duration_s=55)
    assert not run.marks(NAME, MarkKind.DRIFT, MarkKind.PROMOTION)
    assert len({rung(result) for result in run.results[NAME]}) == 1


async def test_the_periodic_policy_retrains_on_its_timer_with_no_drift_test(learned_dir):
    async with running(learned_dir, camera(NIGHT), policy="periodic:7", realtime=False) as run:
        promotions = await until(lambda: run.marks(NAME, MarkKind.PROMOTION))
    assert promotions[0].time_s > 7
    assert not run.marks(NAME, MarkKind.DRIFT)


async def test_a_run_without_deadlines_can_be_repeated_on_any_number_of_cores(first_day, tmp_path):
    def has_served_after_training(run):
        made = (x.time_s for x in run.marks(NAME, MarkKind.PROMOTION) if x.stage == "detect")
        return any(run.results[NAME][-1].time_s > time_s + 0.3 for time_s in made)

    runs, students = [], []
    for cores in (1, 4):
        folder = copy_of(first_day[0], tmp_path / str(cores))
        async with running(folder, camera(NIGHT), realtime=False, cores=cores) as run:
            await until(lambda run=run: has_served_after_training(run))
        runs.append([(result.served_by, result.objects) for result in run.results[NAME]])
        # The new student has yet to be trusted, so only its weights show how it was trained.
        made = next(x for x in run.marks(NAME, MarkKind.PROMOTION) if x.stage == "detect")
        with Store.open(folder) as store:
            model = run.engine.running[NAME].learning.detector.versions.id
            night = [x for x in store.models.versions(model) if x.condition != 1]
            first = min(night, key=lambda version: version.number)
            students.append((made.time_s, store.blobs.get(first.weights_key)))
    shared = min(map(len, runs))
    assert runs[0][:shared] == runs[1][:shared]
    assert students[0] == students[1]


async def test_a_live_camera_without_deadlines_does_not_wait_for_training(learned_dir):
    async with running(learned_dir, camera("browser"), realtime=False) as run:
        endless = asyncio.create_task(asyncio.Event().wait())
        run.engine.running[NAME].learning.slack.lockstep.add(endless)

        def has_served_a_few():
            run.engine.push(NAME, ArrayPicture(np.zeros((360, 640, 3), np.uint8)))
            return sum(result.status is Status.ON_TIME for result in run.results[NAME]) >= 3

        assert await until(has_served_a_few)
        assert endless.cancel()


async def test_a_run_without_deadlines_outlasts_a_label_that_fails(learned_dir, monkeypatch):
    asked = []

    async def fail(*_):
        asked.append(True)
        raise ModelError("The teacher's process ended unexpectedly.")

    monkeypatch.setattr(TeacherClient, "ask", fail)
    run = await analyse(learned_dir, camera(DAY), duration_s=4)
    assert [result.status for result in run.results[NAME]] == [Status.ON_TIME] * 20
    assert len(asked) == 1


async def test_frames_that_are_prepared_at_once_share_out_the_ended_tracks(learned_dir):
    async with running(learned_dir, camera(DAY), policy="frozen", duration_s=1) as run:
        await run.engine.finished()
        learner = run.engine.running[NAME].learning.classifiers["type"]
        frame, _ = run.engine.latest(NAME)
        detected = DetectedFrame(frame, None, None, None, Detections.empty(), "")
        side = learner.stage.model.size
        crop = np.zeros((side, side, 3), np.uint8)
        place = geometry(np.array([[0, 0, 50, 50]], np.float32), (640, 360))[0]
        for track in range(1000, 1020):
            learner.seen.see(track, TrackCrop(crop, place, 0))
            learner.seen.teach(track, "car")
        learner.see(detected, Classified(None, None, {}, ""))
        none = np.zeros(0, bool)
        labels = Labels(Detections.empty(), none, none, np.zeros((0, 3), np.float32))
        frames = [LabelledFrame(detected, labels) for _ in range(3)]
        await asyncio.gather(*map(learner.prepare, frames))
    spread = [example.track for each in frames for example in each.spread["type"]]
    assert sorted(spread) == list(range(1000, 1020))


async def test_a_black_picture_is_a_health_alert_and_teaches_nothing(learned_dir, tmp_path):
    clip = ffmpeg("-f lavfi -i color=black:s=640x360:r=5:d=20", tmp_path / "black.mp4")
    examples = set(learned_dir.glob("blobs/replay/**/*.npz"))
    run = await analyse(learned_dir, camera(clip))
    assert [mark.kind for mark in run.marks(NAME, *MarkKind)] == [MarkKind.HEALTH]
    assert set(learned_dir.glob("blobs/replay/**/*.npz")) == examples


async def test_the_first_object_in_a_scene_that_was_always_empty_is_reported(data_dir):
    scene = SampleScene(condition="day", traffic=Script([Visit(Vehicle(1), 8, park_s=1e6)]))
    async with running(data_dir, camera("browser")) as run:
        results = run.results[NAME]

        async def show_next():
            time_s = 0.2 * (len(results) + 1)  # The scene waits for a slow machine.
            run.engine.push(NAME, ArrayPicture(scene.render(time_s).rgb))
            await asyncio.sleep(0.15)
            return results and overlap(results[-1], scene.truth(time_s)) > 0.5

        await until(show_next)
    assert not any(result.objects for result in results[:30])
    assert results[-1].objects[0].label == "vehicle"


async def test_a_parked_car_is_reported_for_an_hour_and_no_longer(learned_dir, tmp_path):
    scene = SampleScene(condition="day", traffic=Script([Visit(Vehicle(1), 4, park_s=3600)]))
    fifths = [*range(100), *range(100, 18_000, 25), *range(18_000, 18_200)]
    with av.open(str(tmp_path / "parked.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=5, options={"preset": "ultrafast"})
        stream.width, stream.height = scene.size
        for fifth in fifths:
            frame = av.VideoFrame.from_ndarray(scene.render(fifth / 5).rgb, format="rgb24")
            frame.pts, frame.time_base = fifth, Fraction(1, 5)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))

    results = (await analyse(learned_dir, camera(tmp_path / "parked.mp4"))).results[NAME]

    parked = [result for result in results if 8 <= result.time_s <= 3608]
    assert parked[-1].time_s - parked[0].time_s >= 3599
    assert all(overlap(result, scene.truth(result.time_s)) > 0.5 for result in parked)
    gone = [result for result in results if result.time_s > 3615]
    assert gone
    assert not any(result.objects for result in gone)


async def test_a_drawn_box_teaches_the_detector_and_the_classifier(learned_dir):
    async with running(learned_dir, camera(DAY)) as run:
        engine, samples = run.engine, run.engine.store.samples
        audit = next(s for s in samples.queue(limit=500) if s.question.kind is SampleKind.FRAME)
        await engine.add_class(NAME, "type", "shed")
        drawn = MarkedBox((20, 20, 120, 90), "vehicle", "shed")
        await engine.answer(audit.id, Answer(CHECKED, missed=(drawn,)))

        async def both_have_learned():
            return all(model.versions[0].people_labels for model in await engine.models())

        await until(both_have_learned)
        assert "shed" in engine.running[NAME].learning.classifiers["type"].versions.current.classes

        for model in await engine.models():
            exported = await engine.export_onnx(NAME, model.stage, model.versions[0].number)
            assert len(onnxruntime.InferenceSession(exported).get_inputs()) == 2
