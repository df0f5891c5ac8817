import asyncio

import pytest

from driftline.api.v2.turns import Turns


@pytest.mark.parametrize("slack_cores", [4.0, 0.5])
async def test_a_crowd_gets_through_a_few_in_each_pass_of_the_loop(slack_cores):
    turns = Turns(lambda: slack_cores)
    crowd = [asyncio.create_task(turns.take(1000)) for _ in range(40)]
    through = 0
    while through < len(crowd):
        await asyncio.sleep(0)
        before, through = through, sum(task.done() for task in crowd)
        assert through - before <= 4
