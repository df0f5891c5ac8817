import asyncio

from driftline.execution.memory_budget import Residency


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


async def test_a_student_gives_way_to_training_only_while_its_scene_is_still():
    residency, evicted = Residency(300), []
    busy, still, third = (
        residency.declare(name, 70, 10**9, lambda name=name: evicted.append(name))
        for name in ("busy", "still", "third")
    )
    assert [residency.pin(block) for block in (busy, still, third)] == [True, True, False]
    frames = residency.declare("frames", 100, 10**9, lambda: None)

    async def train():
        async with residency.hold(frames, working_bytes=100):
            return residency.manager.used_bytes()

    training = asyncio.ensure_future(train())
    await asyncio.sleep(0)
    assert (training.done(), evicted) == (False, [])
    residency.unpin(still)
    assert (await training, evicted) == (270, ["still"])
