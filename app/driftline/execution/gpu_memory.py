"""Tells each GPU's memory its budget, and what a batch is for and will need next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from driftline.domain.errors import ConfigError
from driftline.execution.batch_runs import BatchRunner
from driftline.execution.gpu_partitions import device_of_pool
from driftline.inference.cuda.driver import Gpu
from driftline.scheduling.actions import RunBatch
from driftline.scheduling.events import Outcome
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.specs import StreamSpec

if TYPE_CHECKING:
    from driftline.inference.cuda.card_memory import CardMemory


def limit_gpu_memory(gpus: Sequence[Gpu], budget_mb: int) -> None:
    """Call it before any model is loaded."""
    for gpu in gpus:
        if budget_mb * 10**6 > gpu.memory_bytes:
            raise ConfigError(
                f"--gpu-memory-mb is {budget_mb}, but {gpu.device} has only "
                f"{gpu.memory_bytes // 10**6} MB. Lower it, or leave it out for half of the card."
            )
        _memory_of(gpu).limit(budget_mb * 10**6)


def prefetching(run: BatchRunner, batch: RunBatch, scheduler: Scheduler, gpu: Gpu) -> BatchRunner:
    """`run`, with its weights scored by its tightest SLO, and its later stages' fetched."""
    streams = [
        (stream, each.stage)
        for each in batch.requests
        if (stream := scheduler.stream(each.stream or ""))
    ]
    slo_ns = min((stream.slo_ns for stream, _ in streams if stream.slo_ns), default=None)
    later = {model for each in streams for model in _later_models(*each, gpu)}

    def run_in_stage(variant: str, frames: Sequence[tuple[Any, str]]) -> Sequence[Outcome]:
        with _memory_of(gpu).stage(batch.model, slo_ns, later):
            return run(variant, frames)

    return run_in_stage


def _later_models(stream: StreamSpec, first: str, gpu: Gpu) -> list[str]:
    reached = {first}
    models = []
    for stage in stream.stages:
        if stage.upstream in reached:
            reached.add(stage.name)
            if device_of_pool(stage.pool) == gpu.device:
                models.append(stage.model)
    return models


def _memory_of(gpu: Gpu) -> "CardMemory":
    # It imports torch, which an engine without a GPU may never need.
    from driftline.inference.cuda.card import card_of

    return card_of(gpu).memory
