"""A whole engine whose models are taken to be on a GPU, for which the CPU stands in."""

from dataclasses import replace

import pytest

from driftline.camera import student_rung
from driftline.camera.inbox import InstallStudent
from driftline.domain.results import Status
from driftline.execution.model_store import ModelStore
from driftline.inference.cuda.partitions import current_partition
from driftline.inference.cuda.stand_in import StandInDriver
from driftline.inference.student import StudentNet, input_size
from driftline.inference.student_runner import Student
from tests.support.clips import patch_clip
from tests.support.engines import NAME, camera, running, until
from tests.support.tiny_models import own_detector


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    driver = StandInDriver()
    monkeypatch.setattr(
        ModelStore, "_open_gpus", lambda self, *_: self._dispatcher.gpus.open(driver.gpus(), driver)
    )


@pytest.mark.usefixtures("stated_admission")
async def test_a_camera_is_served_shown_and_admitted_in_its_pipelines_partition(data_dir, tmp_path):
    spec = camera(patch_clip(tmp_path / "patch", range(10, 250, 10)), own_detector(tmp_path))
    async with running(data_dir, spec) as run:
        engine = run.engine
        (shown,) = await until(lambda: [each for each in engine.partitions() if each.inference])
        assert shown.name == f"cuda:0/{engine.running[NAME].pipeline.name}"
        assert engine.dispatcher.device_of(NAME) == "cuda:0"
        assert "of the GPU cuda:0" in (await engine.advise(spec)).message
    assert {result.status for result in run.results[NAME]} == {Status.ON_TIME}
    assert any(result.objects for result in run.results[NAME])


def served(tmp_path, serve):
    pipeline = own_detector(tmp_path)
    pipeline.write_text(pipeline.read_text().replace("size: 160", f"size: 160, serve: {serve}"))
    return camera(patch_clip(tmp_path / "patch", range(10, 250, 10)), pipeline)


async def test_it_is_labelled_and_trained_there_with_no_teachers_process(data_dir, tmp_path):
    async with running(data_dir, served(tmp_path, "direct"), serving=True) as run:
        engine = run.engine
        await until(lambda: engine.running[NAME].learning.detector.training)
        await until(lambda: any(x.training for x in engine.partitions() if "own" in x.name))
        assert engine.dispatcher.scheduler.usage(0)["cuda:0/own"].labelling_ns
        assert not any(teacher.cpu_s for teacher in engine.teachers.values())


@pytest.mark.parametrize("serve", ["direct", "student"])
async def test_cameras_students_share_a_batch_there(data_dir, tmp_path, monkeypatch, serve):
    batches = []

    def detect_together(students, *pictures, real=student_rung.detect_together):
        batches.append((len(set(students)), current_partition().name))
        return real(students, *pictures)

    monkeypatch.setattr(student_rung, "detect_together", detect_together)
    spec = served(tmp_path, serve)
    async with running(data_dir, spec, serving=True) as run:
        for name in ("second", "third"):
            await run.engine.host(replace(spec, name=name))
        for each in run.engine.running.values():
            student = Student(StudentNet(1).state_dict(), input_size(320, 256))
            each.graph.inbox.post(InstallStudent("detect", student, "v1"))
        await until(lambda: any(count > 1 for count, _ in batches))
    assert {name for _, name in batches} == {"cuda:0/own"}
