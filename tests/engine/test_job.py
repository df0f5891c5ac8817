"""The end of `driftline run`."""

import asyncio
import time
from dataclasses import replace

import pytest

from driftline.domain.errors import SourceError
from driftline.engine.engine import Engine
from driftline.engine.job import EngineJob
from driftline.engine.options import Options
from driftline.media.annotated import AnnotatedVideo
from driftline.storage.store import Store
from tests.support.car_park import car_park
from tests.support.engines import NAME, camera, until
from tests.support.http_camera import HttpCamera
from tests.support.logins import Guard


async def test_ctrl_c_waits_for_a_video_that_is_being_finished(tmp_path, monkeypatch):
    close, loop, closed = AnnotatedVideo.close, asyncio.get_running_loop(), []

    def close_through_ctrl_c(video):
        loop.call_soon_threadsafe(ending.cancel)
        time.sleep(0.2)
        close(video)
        closed.append(video)

    monkeypatch.setattr(AnnotatedVideo, "close", close_through_ctrl_c)
    with Store.open(tmp_path) as store:
        async with Engine(store, Options()) as engine:
            job = EngineJob(engine)
            await job.begin({"yard": tmp_path / "yard.mp4"})
            ending = asyncio.create_task(job.aclose())
            with pytest.raises(asyncio.CancelledError):
                await ending
            assert closed


async def test_a_camera_that_refuses_its_password_does_not_cut_the_others_short(data_dir, tmp_path):
    park = car_park(tmp_path)
    sound = camera(park.frames, "parking", regions=park.regions)
    with HttpCamera(Guard("Basic").before(None)) as locked, Store.open(data_dir) as store:
        refused = replace(sound, name="locked", source=f"http://admin:wrong@{locked.place}/")
        async with Engine(store, Options(realtime=False)) as engine:
            await engine.prepare([refused, sound])
            finished = asyncio.create_task(engine.finished())
            engine.running["locked"].begin()
            await until(engine.running["locked"].ended.is_set)
            engine.running[NAME].begin()
            with pytest.raises(SourceError, match="rejected the username or password"):
                await finished
            assert sum(engine.cameras()[1].frames.values()) == len(park.labels)
