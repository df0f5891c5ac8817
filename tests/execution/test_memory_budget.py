import asyncio

from driftline.execution.memory_budget import MemoryBudget


async def test_with_three_times_the_budget_every_job_gets_its_turn_within_it():
    memory, in_memory, peaks = MemoryBudget(300), set(), []
    blocks = {
        name: memory.declare(name, 100, 10**9, lambda name=name: in_memory.remove(name))
        for name in "abcdefghi"
    }

    async def work(name):
        for _ in range(3):
            async with memory.hold(blocks[name], working_bytes=50):
                in_memory.add(name)
                await asyncio.sleep(0)
                assert name in in_memory
                peaks.append(max(memory.manager.used_bytes(), 100 * len(in_memory)))

    await asyncio.gather(*map(work, blocks))
    assert len(peaks) == 27
    assert max(peaks) == 300


async def test_a_student_gives_way_to_training_only_while_its_scene_is_still():
    memory, evicted = MemoryBudget(300), []
    busy, still, third = (
        memory.declare(name, 70, 10**9, lambda name=name: evicted.append(name))
        for name in ("busy", "still", "third")
    )
    assert [memory.pin(block) for block in (busy, still, third)] == [True, True, False]
    frames = memory.declare("frames", 100, 10**9, lambda: None)

    async def train():
        async with memory.hold(frames, working_bytes=100):
            return memory.manager.used_bytes()

    training = asyncio.ensure_future(train())
    await asyncio.sleep(0)
    assert (training.done(), evicted) == (False, [])
    memory.unpin(still)
    assert (await training, evicted) == (270, ["still"])
