"""Puts the GPUs' live wall times to the scheduler's admission test."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import median

from driftline.domain.status import Advice
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.gpu_partitions import device_of_pool
from driftline.scheduling.gpu_admission import admit_to_gpu
from driftline.scheduling.shares import StageLoad
from driftline.scheduling.specs import ModelSpec, StageSpec, StreamSpec


def gpu_utilisation(dispatcher: Dispatcher) -> float:
    """The part of the GPUs that is spoken for, on average. 0 without any."""
    needs = [
        min(sum(map(dispatcher.scheduler.need, pools)), 1.0)
        for pools in dispatcher.gpus.pools().values()
    ]
    return sum(needs) / max(len(needs), 1)


def advise_gpus(
    dispatcher: Dispatcher, stream: StreamSpec, models: Mapping[str, ModelSpec], replacing: str
) -> list[Advice]:
    """One for each GPU that a placed stream would use."""
    advices = []
    for pool in dict.fromkeys(stage.pool for stage in stream.stages if stage.pool):
        device = device_of_pool(pool)
        present = {
            each: dispatcher.scheduler.loads(each) for each in dispatcher.gpus.pools()[device]
        }
        candidate = [
            _load(stream, stage, models[stage.model], present.get(pool, []))
            for stage in stream.stages
            if stage.pool == pool
        ]
        others = {
            each: [load for load in loads if load.stream != replacing]
            for each, loads in present.items()
        }
        advices.append(admit_to_gpu(device, others, pool, candidate, dispatcher.learning_share))
    return advices


def _load(
    stream: StreamSpec, stage: StageSpec, model: ModelSpec, present: list[StageLoad]
) -> StageLoad:
    """It is taken to cost what its like do in that partition, or else what the profile says."""
    assert stream.slo_ns is not None
    alike = [load for load in present if load.stage == stage.name]
    load = StageLoad(
        stream.id,
        stage.name,
        model.id,
        model.variants[0].cost,
        model.max_batch,
        median(each.items for each in alike) if alike else stage.items,
        stream.period_ns,
        stream.slo_ns,
    )
    measured = next((each.cost for each in alike if each.model == model.id), None)
    return replace(load, cost=measured) if measured else load
