import asyncio

from driftline.learning.lockstep import Lockstep


async def test_a_stop_that_comes_with_a_label_is_not_lost():
    lockstep, labelled = Lockstep(is_on=True), asyncio.Event()
    lockstep.add(asyncio.create_task(labelled.wait()))
    waiting = asyncio.create_task(lockstep.advance())
    await asyncio.sleep(0)
    labelled.set()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled()


async def test_a_long_job_ends_at_its_stated_time_in_the_video_however_quick_it_was():
    lockstep, ended = Lockstep(is_on=True), []

    async def job(name, seconds, real_s):
        async with lockstep.lasting(seconds):
            await asyncio.sleep(real_s)
        ended.append(name)

    lockstep.add(asyncio.create_task(job("slow", 1, 0.05)))
    lockstep.add(asyncio.create_task(job("quick", 2, 0)))
    by_second = []
    for seconds in (0, 1, 1):
        await lockstep.advance(seconds)
        by_second.append(list(ended))
    assert by_second == [[], ["slow"], ["slow", "quick"]]
