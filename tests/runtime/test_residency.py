import asyncio

from driftline.runtime.residency import Residency


async def test_with_three_times_the_budget_every_job_gets_its_turn_within_it():
    residency, in_memory, peaks = Residency(300), set(), []
    blocks = {
        name: residency.declare(name, 100, 10**9, lambda name=name: in_memory.remove(name))
        for name in "abcdefghi"
    }

    async def work(name):
        for _ in range(3):
            async with residency.hold(blocks[name], working_bytes=50):
                in_memory.add(name)
                await asyncio.sleep(0)
                assert name in in_memory
                peaks.append(max(residency.manager.used_bytes(), 100 * len(in_memory)))

    await asyncio.gather(*map(work, blocks))
    assert len(peaks) == 27
    assert max(peaks) == 300
