"""The live dispatcher, with the CPU standing in for a card that holds two models of three."""

import asyncio
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from driftline.domain.errors import ConfigError
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.gpu_memory import limit_gpu_memory
from driftline.inference.cuda.card import card_of
from driftline.inference.cuda.stand_in import StandInDriver
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import Outcome
from driftline.scheduling.specs import ModelSpec, StageSpec, StreamSpec, Variant

SLO_NS = 60 * 10**9


async def test_a_frames_trunk_comes_back_to_the_card_while_its_detector_runs():
    driver = StandInDriver()
    gpu = replace(driver.gpus()[0], name="for prefetching")
    limit_gpu_memory([gpu], 2)
    memory = card_of(gpu).memory
    weights = {name: memory.add(name, torch.zeros(250_000)) for name in ("find", "name", "other")}
    dispatcher = Dispatcher(1, 0.2)
    devices = await dispatcher.gpus.open([gpu], driver)
    on_card = []

    def offer(model):
        def run(variant, frames):
            with memory.holding([weights[model]]):
                on_card.append({name for name, each in weights.items() if each.on_card is not None})
            return [Outcome({"second": 1})] * len(frames)

        variant = Variant("only", 1.0, CostCurve(item_ns=10**6))
        dispatcher.set_model(ModelSpec(model, (variant,), 1, devices=devices), run)

    async def frame():
        ended = asyncio.get_running_loop().create_future()
        arrived = SimpleNamespace(arrived_ns=time.monotonic_ns())
        work = SimpleNamespace(frame=arrived, stage_ns={}, cpu_ns={}, is_typical=False)
        work.piece = lambda *_: work
        dispatcher.submit("yard", work, arrived.arrived_ns + SLO_NS, ended.set_result)
        assert await ended

    offer("find")
    offer("name")
    stages = StageSpec("first", "find"), StageSpec("second", "name", "first")
    dispatcher.set_stream(StreamSpec("yard", 10**8, SLO_NS, stages), "traffic")
    try:
        await frame()
        memory.vacate()
        with memory.holding([weights["other"]]):
            pass
        await frame()
    finally:
        dispatcher.close()
    assert on_card == [{"find"}, *[{"find", "name"}] * 3]
    assert (memory.figures().prefetches, memory.tier(weights["other"])) == (1, "pinned")
    assert weights["name"].block.slo_ns == SLO_NS


def test_a_budget_larger_than_the_card_is_refused():
    with pytest.raises(ConfigError, match="is 2000, but cuda:0 has only 1000 MB"):
        limit_gpu_memory(StandInDriver(10**9).gpus(), 2000)
