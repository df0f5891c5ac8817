import asyncio
import threading
import time
from types import SimpleNamespace

import pytest

from driftline.camera.graph import FrameWork
from driftline.concurrency.cpu import CpuAccount
from driftline.domain.frames import Frame
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.workers import HUNG_CHECKS
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import Outcome, SetStream
from driftline.scheduling.specs import ModelSpec, StageSpec, StreamSpec, Variant
from tests.support.engines import until

S = 10**9


@pytest.fixture
async def dispatcher():
    dispatcher = Dispatcher(1, 0.2)
    yield dispatcher
    dispatcher.close()


def serve(dispatcher, run):
    """Gives a function that submits a frame with a minute to spare, and awaits its end."""
    dispatcher.set_model(ModelSpec("m", (Variant("v", 1.0, CostCurve(1e6)),)), run)
    dispatcher.send(SetStream(StreamSpec("cam", S, 60 * S, (StageSpec("first", "m"),))))

    def submit():
        ended, now_ns = asyncio.get_running_loop().create_future(), time.monotonic_ns()
        work = FrameWork(Frame(0, 0.0, now_ns, None), SimpleNamespace())
        dispatcher.submit("cam", work, now_ns + 60 * S, ended.set_result)
        return ended

    return submit


async def test_a_hung_worker_loses_its_frame_and_another_serves_the_next(dispatcher):
    threads, freed = [], threading.Event()

    def run(variant, frames):
        threads.append(threading.current_thread())
        if len(threads) == 1:
            freed.wait()
        return [Outcome()]

    submit = serve(dispatcher, run)
    stuck, waiting = submit(), submit()
    await until(lambda: threads)
    for _ in range(HUNG_CHECKS):
        dispatcher.revive()
    assert (await stuck, await waiting, dispatcher.restarts) == (False, True, 1)
    freed.set()
    threads[0].join()
    assert await submit()
    assert threads[0] is not threads[1] is threads[2]


async def test_a_hung_training_step_fails_its_job_alone(dispatcher):
    began, freed = threading.Event(), threading.Event()

    def steps():
        began.set()
        yield freed.wait()

    job = asyncio.ensure_future(dispatcher.in_slack(steps(), 1.0, CpuAccount()))
    await until(began.is_set)
    for _ in range(HUNG_CHECKS):
        dispatcher.revive()
    with pytest.raises(TimeoutError, match="hung"):
        await job
    assert await serve(dispatcher, lambda *_: [Outcome()])()
    freed.set()


async def test_a_frame_with_time_to_spare_is_served_by_the_update_that_it_waited_for(dispatcher):
    version, served_by = [1], []
    submit = serve(dispatcher, lambda *_: served_by.append(version[0]) or [Outcome()])
    async with dispatcher.updates.turn("cam", "first", 20 * S) as granted:
        ended = submit()
        await asyncio.sleep(0.05)
        version[0] = 2
    assert (granted, await ended, served_by) == (True, True, [2])


async def test_an_update_that_no_frame_could_wait_for_gets_no_turn(dispatcher):
    submit = serve(dispatcher, lambda *_: [Outcome()])
    async with dispatcher.updates.turn("cam", "first", 600 * S) as granted:
        assert (granted, await submit()) == (False, True)
