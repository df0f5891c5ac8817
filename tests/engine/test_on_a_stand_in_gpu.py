"""A whole engine whose models are taken to be on a GPU, for which the CPU stands in."""

import pytest

from driftline.domain.results import Status
from driftline.execution.model_store import ModelStore
from driftline.inference.cuda.stand_in import StandInDriver
from tests.support.clips import patch_clip
from tests.support.engines import NAME, camera, running, until
from tests.support.tiny_models import own_detector


@pytest.mark.usefixtures("stated_admission")
async def test_a_camera_is_served_shown_and_admitted_in_its_pipelines_partition(
    data_dir, tmp_path, monkeypatch
):
    driver = StandInDriver()
    monkeypatch.setattr(
        ModelStore, "_open_gpus", lambda self, *_: self._dispatcher.gpus.open(driver.gpus(), driver)
    )
    spec = camera(patch_clip(tmp_path / "patch", range(10, 250, 10)), own_detector(tmp_path))
    async with running(data_dir, spec) as run:
        engine = run.engine
        (shown,) = await until(lambda: [each for each in engine.partitions() if each.inference])
        assert shown.name == f"cuda:0/{engine.running[NAME].pipeline.name}"
        assert engine.dispatcher.device_of(NAME) == "cuda:0"
        assert "of the GPU cuda:0" in (await engine.advise(spec)).message
    assert {result.status for result in run.results[NAME]} == {Status.ON_TIME}
    assert any(result.objects for result in run.results[NAME])
