"""Cameras coming and going, admission, and a detector that is cheap enough to serve itself."""

import asyncio
from dataclasses import replace

import cv2
import numpy as np
import pytest

from driftline.adaptation.trust import Trust
from driftline.benchmarks.live import LiveRun
from driftline.domain.cameras import CameraState
from driftline.domain.errors import CapacityError, ConflictError, ModelError
from driftline.domain.results import Status
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.execution.loaded_detector import LoadedDetector
from driftline.execution.model_store import ModelStore
from driftline.scheduling.actions import RunBatch, RunStep
from driftline.scheduling.log import replay
from driftline.scheduling.scheduler import Scheduler
from driftline.storage.store import Store
from tests.support.clips import patch_clip, write_clip
from tests.support.command import driftline
from tests.support.engines import NAME, analyse, camera, rung, running, until
from tests.support.rtsp import RtspServer
from tests.support.tiny_models import own_detector, yolo_file

pytestmark = pytest.mark.usefixtures("stated_admission")


async def test_a_stream_that_is_killed_is_picked_up_again(learned_dir, tmp_path):
    clip = write_clip(tmp_path / "day.mp4").path
    with RtspServer(tmp_path) as server:
        async with running(learned_dir, camera(server.publish(clip)), policy="frozen") as run:
            results, cam = run.results[NAME], run.engine.running[NAME]
            await until(lambda: any(result.objects for result in results))
            server.kill_stream()
            await until(lambda: cam.state is CameraState.OFFLINE)
            server.publish(clip)
            await until(lambda: cam.state is not CameraState.OFFLINE)
            count = len(results)
            await until(lambda: any(result.objects for result in results[count:]))
            assert (cam.state, cam.error) == (CameraState.LIVE, None)
    times_s = [result.time_s for result in results]
    assert times_s == sorted(times_s)
    assert Status.WARMING not in {result.status for result in results}


async def test_frames_above_the_rate_are_skipped_and_none_is_lost(learned_dir):
    spec = camera("sample:day?fps=20&duration=2", fps=5)
    results = (await analyse(learned_dir, spec, policy="frozen")).results[NAME]
    assert [result.frame for result in results] == list(range(40))
    assert [result.status for result in results].count(Status.ON_TIME) == 10
    assert [result.status for result in results].count(Status.SKIPPED) == 30


async def test_a_deadline_that_cannot_be_kept_is_never_reported_as_kept(learned_dir):
    async with running(
        learned_dir, camera("sample:day?duration=2", slo_ms=1), policy="frozen"
    ) as run:
        await run.engine.finished()
    assert len(run.results[NAME]) == 10
    assert {result.status for result in run.results[NAME]} <= {Status.LATE, Status.DROPPED}


async def test_a_small_detector_serves_directly_and_never_warms(data_dir, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for index in range(4):
        picture = np.random.default_rng(0).integers(60, 120, (256, 320, 3), np.uint8)
        picture[100:160, 40 + 30 * index : 120 + 30 * index] = (0, 0, 255)
        cv2.imwrite(str(frames / f"{index}.png"), picture)
    async with running(data_dir, camera(frames, own_detector(tmp_path))) as run:
        await run.engine.finished()
        assert run.engine.running[NAME].is_direct
    for index, result in enumerate(run.results[NAME]):
        assert result.status is Status.ON_TIME
        assert result.objects[0].box == pytest.approx(
            (40 + 30 * index, 100, 120 + 30 * index, 160), abs=4
        )
    assert len(run.results[NAME]) == 4


async def test_a_detector_that_is_served_directly_is_its_own_teacher(data_dir, tmp_path):
    spec = camera(patch_clip(tmp_path / "patch", range(10, 250, 10)), own_detector(tmp_path))
    async with running(data_dir, spec, realtime=False) as run:
        await until(lambda: list(data_dir.glob("blobs/replay/**/*.npz")))
        detector = run.engine.cameras()[0].detector
        assert (detector.rung, "on every frame" in detector.reason) == ("teacher", True)
        (teacher,) = run.engine.teachers.values()
        assert not teacher.info.takes_any_size


@pytest.mark.parametrize("cost_s", [0.0001, 100])
async def test_the_bundled_teacher_trains_a_student_whatever_it_costs(
    cost_s, data_dir, monkeypatch
):
    monkeypatch.setattr(LoadedDetector, "cost_s", lambda *_: cost_s)
    async with running(data_dir, camera("browser", "people")) as run:
        assert not run.engine.running[NAME].is_direct


async def test_a_class_that_the_detector_does_not_know_is_named(data_dir, tmp_path):
    with pytest.RaisesGroup(pytest.RaisesExc(ModelError, match=r"'horse'.*cat, patch, dog")):
        await analyse(data_dir, camera("sample:day", own_detector(tmp_path, "horse")))


async def test_a_class_that_a_named_teacher_does_not_know_is_shown(data_dir, tmp_path):
    (folder := tmp_path / "teacher").mkdir()
    source = yolo_file(folder, names="{0: 'a', 1: 'b', 2: 'c'}").source
    pipeline = own_detector(tmp_path)
    named = f"size: 160, serve: direct, teacher: {{source: '{source}', size: 160}}"
    pipeline.write_text(pipeline.read_text().replace("size: 160", named))
    spec = camera(patch_clip(tmp_path / "patch", range(10, 250, 10)), pipeline)
    async with running(data_dir, spec, serving=True) as run:
        assert "'patch'" in await until(lambda: run.engine.cameras()[0].error)
        assert any(result.objects for result in run.results[NAME])


async def test_cameras_are_admitted_changed_and_kept_for_the_next_start(learned_dir):
    spec, options = camera("sample:day?seed=0"), Options(serving=True, policy="frozen")
    with Store.open(learned_dir) as store:
        async with Engine(store, options) as engine:
            with pytest.raises(CapacityError, match="Raise its SLO to 4 ms"):
                await engine.add_camera(replace(spec, slo_ms=1))
            await engine.add_camera(spec)
            with pytest.raises(ConflictError, match="already"):
                await engine.add_camera(spec)
            await until(lambda: engine.cameras()[0].frames[Status.ON_TIME])
            await engine.update_camera(replace(spec, paused=True))
            assert engine.cameras()[0].state is CameraState.PAUSED
            assert all(model.versions for model in await engine.models())
            await engine.update_camera(replace(spec, fps=2))

        async with Engine(store, options) as engine:
            await engine.enlist()
            await until(lambda: engine.cameras()[0].state is CameraState.LIVE)
            assert engine.cameras()[0].spec.fps == 2
            for partition in engine.partitions():
                parts = partition.inference, partition.labelling, partition.training, partition.idle
                assert sum(parts) == pytest.approx(1)
            await engine.remove_camera(NAME)
        assert store.cameras.list() == []


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_stored_student_serves_on_when_the_teacher_cannot_be_loaded(
    learned_dir, monkeypatch, is_trusted
):
    given_up = asyncio.Event()

    async def fail(*_):
        await given_up.wait()
        raise ModelError("There is no room for the teacher.")

    monkeypatch.setattr(ModelStore, "detector", fail)
    if not is_trusted:  # As a release from before trust left it.
        monkeypatch.setattr(Trust, "labels", frozenset())
        given_up.set()
    with Store.open(learned_dir) as store:
        async with Engine(store, Options(serving=True)) as engine:
            run = LiveRun(engine)
            await engine.enlist([camera("sample:day?seed=0")])
            await until(lambda: any(result.objects for result in run.results[NAME]))
            given_up.set()
            await until(lambda: "no room for the teacher" in (engine.cameras()[0].error or ""))
    assert rung(run.results[NAME][0]).startswith("student")
    assert run.states[NAME][0] is (CameraState.LIVE if is_trusted else CameraState.DEGRADED)


async def test_recorded_live_inputs_replay_to_the_same_actions(learned_dir, tmp_path, monkeypatch):
    live, handle, log = [], Scheduler.handle, tmp_path / "scheduler.jsonl"

    def keeping_actions(*arguments):
        live.append(handle(*arguments))
        return live[-1]

    with monkeypatch.context() as patch:
        patch.setattr(Scheduler, "handle", keeping_actions)
        async with running(learned_dir, camera("sample:night"), scheduler_log=log) as run:
            await until(lambda: run.engine.running[NAME].learning.detector.training)
            await until(lambda: len(live) > 300)
    assert {RunBatch, RunStep} <= {type(action) for actions in live for action in actions}
    assert list(replay(log.read_text().splitlines())) == live
    assert "RunBatch" in driftline("simulate", log, "--replay").stdout


async def test_a_class_added_while_an_edit_restarts_the_camera_is_kept(data_dir):
    spec = camera("sample:day", paused=True)
    with Store.open(data_dir) as store:
        async with Engine(store, Options(serving=True)) as engine:
            await engine.add_camera(spec)
            editing = asyncio.create_task(engine.update_camera(replace(spec, fps=2)))
            added = []
            while not editing.done():
                added.append(f"class {len(added)}")
                await engine.add_class(NAME, "type", added[-1])
            [status] = engine.cameras()
    assert status.spec.fps == 2
    assert status.stages[1].classes == ("car", "truck", "bus", *added)
