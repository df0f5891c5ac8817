"""The end of `driftline run`."""

import asyncio
import time

import pytest

from driftline.media.annotated import AnnotatedVideo
from driftline.runtime.engine import Engine
from driftline.runtime.job import EngineJob
from driftline.runtime.options import Options
from driftline.storage.store import Store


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
