import asyncio
from types import SimpleNamespace

from driftline.learning.teacher_requests import TeacherRequests


async def test_a_stop_that_comes_with_a_label_is_not_lost():
    progress, poked = asyncio.Event(), asyncio.Event()
    requests = SimpleNamespace(
        _asking=True,
        unread=0,
        bid=lambda: None,
        _progress=progress,
        teacher=SimpleNamespace(poke=poked.set),
    )
    waiting = asyncio.create_task(TeacherRequests.caught_up(requests))
    await poked.wait()
    requests._asking = False
    progress.set()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled()
