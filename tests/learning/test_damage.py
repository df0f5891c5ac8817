"""A camera that has learned, after one of its stored files has gone bad."""

import shutil

import onnx
import pytest
from sqlalchemy import select

from driftline.domain.cameras import CameraState
from driftline.domain.errors import DamagedError, OutageError
from driftline.domain.history import MarkKind
from driftline.domain.results import Status
from driftline.domain.samples import Answer
from driftline.domain.versions import VersionState
from driftline.storage.folder_blobs import FolderBlobStore
from driftline.storage.store import Store
from driftline.storage.tables import camera_models
from tests.support.damage import HARMS, harm
from tests.support.engines import NAME, camera, rung, running, until

DAY = "sample:day?seed=0"


def restarted(folder, realtime=True):
    return running(folder, camera(DAY), realtime=realtime, duration_s=0.5)


def versions_of(run, stage):
    learners = run.engine.running[NAME].learning.learners
    return next(learner.versions for learner in learners if learner.name == stage)


def said(run):
    return " ".join(mark.text for mark in run.marks(NAME, MarkKind.DAMAGE))


async def served_on(run):
    await run.engine.finished()
    assert {result.status for result in run.results[NAME]} == {Status.ON_TIME}
    return rung(run.results[NAME][0])


@pytest.fixture
def serving(learned_dir):
    """By stage, a version that has just taken over from an earlier one, which has its weights."""
    newest = {}
    with Store.open(learned_dir) as store:
        for stage in ("detect", "type"):
            with store.database.read() as connection:
                model = connection.scalar(select(camera_models.c.model).filter_by(stage=stage))
            last, key = store.models.serving(model), f"weights/{model}/newest.bin"
            store.blobs.put(key, store.blobs.get(last.weights_key))
            newest[stage] = store.models.add_version(
                model,
                condition=last.condition,
                state=VersionState.SERVING,
                created_at=last.created_at,
                weights_key=key,
            )
    return newest


def file_of(folder, version):
    return folder / "blobs" / version.weights_key


@pytest.mark.parametrize("how", HARMS)
async def test_the_version_before_takes_the_place_of_a_damaged_one(learned_dir, serving, how):
    for version in serving.values():
        harm(file_of(learned_dir, version), how)
    async with restarted(learned_dir) as run:
        for stage, lost in serving.items():
            versions = versions_of(run, stage)
            assert versions.serving.number == lost.number - 1
            assert (await versions.get(lost.number)).state is VersionState.DAMAGED
            assert lost.weights_key in said(run)
        assert not run.is_settled
        # The trust was the lost version's, so the stand-in has to earn its own.
        assert await served_on(run) == "teacher"
        assert run.engine.running[NAME].meter.detected.has_student


async def test_a_pin_passes_to_the_stand_in_and_a_file_that_is_put_back_serves_again(
    learned_dir, serving
):
    lost = serving["detect"]
    with Store.open(learned_dir) as store:
        store.models.pin(lost.model, True)
    aside = file_of(learned_dir, lost).rename(learned_dir / "aside")
    async with restarted(learned_dir) as run:
        versions = versions_of(run, "detect")
        assert (versions.serving.number, versions.pinned) == (lost.number - 1, True)
        await run.engine.pin(NAME, "detect", False)
        with pytest.raises(DamagedError, match="Choose another version"):
            await run.engine.serve_version(NAME, "detect", lost.number)
        assert not versions.pinned

        aside.rename(file_of(learned_dir, lost))
        await run.engine.serve_version(NAME, "detect", lost.number)
        assert versions.serving.number == lost.number


async def test_with_no_version_left_the_teacher_serves_and_a_pin_is_lifted(learned_dir, serving):
    with Store.open(learned_dir) as store:
        store.models.pin(serving["detect"].model, True)
    shutil.rmtree(learned_dir / "blobs/weights")
    async with restarted(learned_dir, realtime=False) as run:
        assert not versions_of(run, "detect").pinned
        assert "unpinned and learns afresh" in said(run)
        assert await served_on(run) == "teacher"


async def test_a_condition_whose_version_is_damaged_comes_back_with_another(learned_dir, serving):
    lost = serving["detect"]
    async with running(learned_dir, camera("browser")) as run:
        versions = versions_of(run, "detect")
        await versions.choose(lost.number - 1)
        await versions.pin(False)
        versions.notes(2)["version"] = lost.number
        harm(file_of(learned_dir, lost), "garbage")
        await versions.recall(2)
        assert versions.notes(2)["version"] == versions.serving.number == lost.number - 1
        assert lost.weights_key in said(run)


async def test_an_outage_is_not_taken_for_damage(learned_dir, serving, monkeypatch):
    path = file_of(learned_dir, serving["detect"])
    aside = path.rename(learned_dir / "aside")
    path.mkdir()  # Reading it fails as a failing disk's file would, even for root.
    with monkeypatch.context() as disk, pytest.RaisesGroup(OutageError):
        disk.setattr(FolderBlobStore, "_takes_files", lambda _: False)  # All of the disk fails.
        async with restarted(learned_dir):
            pass
    path.rmdir()
    aside.rename(path)
    async with restarted(learned_dir) as run:
        assert versions_of(run, "detect").serving == serving["detect"]
        assert not said(run)


@pytest.mark.parametrize("how", ["missing", "truncated"])
async def test_lost_crops_frames_and_pictures_cost_no_version_and_no_label(learned_dir, how):
    with Store.open(learned_dir) as store:
        crops = [s for s in store.samples.queue(limit=500) if s.question.stage == "type"]
        unseen = crops[0]
        seen = next(s for s in crops if s.question.image_key != unseen.question.image_key)
        answered = [store.samples.answer(s.id, Answer("bus")) for s in (unseen, seen)]
    frames = sorted(learned_dir.glob("blobs/replay/*/*/*.npz"))
    (pool,) = learned_dir.glob("blobs/crops/*")
    for path in (frames[0], pool, learned_dir / "blobs" / unseen.question.image_key):
        harm(path, how)

    async with restarted(learned_dir) as run:
        assert run.engine.store.samples.answered(NAME) == answered
        # A head that was fitted to that one answer would call everything a bus.
        assert "car" in versions_of(run, "type").current.classes
        assert pool.name in said(run)
        assert unseen.question.image_key in said(run)
        assert how == "missing" or "training frames" in said(run)
        assert (await served_on(run)).startswith("student")
    assert not frames[0].exists()

    async with restarted(learned_dir) as run:
        assert "crops" not in said(run)


async def test_a_damaged_cache_is_made_again_and_the_camera_says_so(learned_dir):
    shared = (learned_dir / "cache").resolve()
    (learned_dir / "cache").unlink()
    shutil.copytree(shared, learned_dir / "cache")
    for name in ("detector.weights", "exit0.onnx"):
        for path in learned_dir.glob(f"cache/*/{name}"):
            harm(path, "truncated")
    async with running(learned_dir, camera(DAY), realtime=False) as run:
        assert "exit0.onnx" in said(run)
        assert "detector.weights" in said(run)
        await until(lambda: run.results[NAME])
        assert run.engine.running[NAME].state is CameraState.LIVE

        for path in learned_dir.glob("cache/*/exit*.weights"):
            harm(path, "empty")
        number = versions_of(run, "type").serving.number
        onnx.checker.check_model(await run.engine.export_onnx(NAME, "type", number))
