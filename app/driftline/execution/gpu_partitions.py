"""Gives each pipeline a partition of a GPU, and keeps the scheduler told of their shares."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from driftline.concurrency.tasks import in_thread
from driftline.inference.cuda.driver import Driver, DriverError, Gpu, GpuReading
from driftline.inference.cuda.partitions import (
    GpuPartition,
    Need,
    green_contexts,
    plain_stream,
    smallest_group,
)
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.shares import SplitPlanner
from driftline.scheduling.specs import GPU_REQUESTS, ModelSpec, Partition, StreamSpec

log = logging.getLogger(__name__)

_REQUEST_STREAMS = 2
"""Two, so that a client's long batch never holds up a short one."""


@dataclass(eq=False)
class _OpenGpu:
    gpu: Gpu
    driver: Driver
    planner: SplitPlanner
    pools: list[str] = field(default_factory=list)
    """One for each pipeline that it serves."""
    streams: dict[str, GpuPartition] = field(default_factory=dict)
    """By pool: what it runs on while it has no green context."""
    layouts: dict[tuple[int, ...], list[GpuPartition]] = field(default_factory=dict)
    """Every split that was made, for use again. Empty where the driver refused."""

    def stream_for(self, pool: str) -> GpuPartition:
        if pool not in self.streams:
            self.streams[pool] = plain_stream(self.gpu, Need(pool, 1), self.driver)
        return self.streams[pool]


class GpuPartitions:
    """For the event loop, apart from `read`.

    A pipeline's partition keeps its name and its worker, and a new split changes only what that
    worker enters. So work in flight ends where it began, beside the new partitions for a moment.
    """

    def __init__(self, scheduler: Scheduler, on_change: Callable[[], None]) -> None:
        self.current: dict[str, GpuPartition] = {}
        """By the scheduler's id, which for a pipeline's partition is also its pool's name."""
        self.readings: dict[Gpu, GpuReading] = {}
        self._scheduler = scheduler
        self._on_change = on_change
        self._open: dict[str, _OpenGpu] = {}
        self._for_requests: set[str] = set()
        self._changing = asyncio.Lock()

    def specs(self) -> list[Partition]:
        return [
            Partition(
                name,
                each.gpu.device,
                each.share,
                pool=GPU_REQUESTS if name in self._for_requests else name,
            )
            for name, each in self.current.items()
        ]

    def pools(self) -> dict[str, list[str]]:
        """By device, those of its pipelines."""
        return {device: list(each.pools) for device, each in self._open.items()}

    async def open(self, gpus: Sequence[Gpu], driver: Driver | None = None) -> tuple[str, ...]:
        """Make them ready for work. Returns their names, for `ModelSpec.devices`."""
        driver = driver or Driver()
        for gpu in gpus:
            async with self._changing:
                if gpu.device not in self._open:
                    await self._add(gpu, driver)
        return tuple(gpu.device for gpu in gpus)

    def placed(
        self, stream: StreamSpec, pipeline: str, models: Mapping[str, ModelSpec]
    ) -> StreamSpec:
        """With each stage whose model is on a GPU in its pipeline's pool there. Changes nothing."""
        before = self._scheduler.stream(stream.id)
        used = {stage.pool for stage in before.stages} if before else set()

        def crowding(device: str) -> tuple[bool, float, float]:
            """A camera stays where it is. Otherwise each pipeline is spread evenly."""
            opened = self._open[device]
            pool = pool_name(device, pipeline)
            rates = {each: self._scheduler.frame_rate(each) for each in opened.pools}
            size = opened.gpu.sm_count
            return pool not in used, rates.get(pool, 0.0) / size, sum(rates.values()) / size

        stages = []
        for stage in stream.stages:
            if (model := models.get(stage.model)) and model.devices:
                pool = pool_name(min(model.devices, key=crowding), pipeline)
                used.add(pool)
                stages.append(replace(stage, pool=pool))
            else:
                stages.append(stage)
        return replace(stream, stages=tuple(stages))

    def provide_for(self, stream: StreamSpec) -> None:
        """A new pipeline starts at once, on a plain stream, and has its share at the next split."""
        for stage in stream.stages:
            if stage.pool and stage.pool not in self.current:
                opened = self._open[device_of_pool(stage.pool)]
                self.current[stage.pool] = opened.stream_for(stage.pool)
                opened.pools.append(stage.pool)
                self._on_change()

    async def rebalance(self, *, at_once: bool = False) -> None:
        """Grant each pipeline its need over the total need. Call it every few seconds.

        `at_once` follows any change of needs, however small or brief.
        """
        async with self._changing:
            for opened in self._open.values():
                await self._rebalance(opened, at_once)

    def read(self) -> None:
        """Bring `readings` up to date, on any thread."""
        for opened in list(self._open.values()):
            with suppress(DriverError):
                self.readings[opened.gpu] = opened.driver.read(opened.gpu)

    async def _add(self, gpu: Gpu, driver: Driver) -> None:
        for index in range(_REQUEST_STREAMS):
            need = Need(f"{gpu.device} requests {index + 1}", 1, urgent=False)
            self.current[need.name] = await in_thread(plain_stream, gpu, need, driver)
            self._for_requests.add(need.name)
        planner = SplitPlanner(gpu.sm_count // smallest_group(gpu))
        self._open[gpu.device] = _OpenGpu(gpu, driver, planner)
        self._on_change()

    async def _rebalance(self, opened: _OpenGpu, at_once: bool) -> None:
        needs = {
            pool: self._scheduler.need(pool)
            for pool in opened.pools
            if not self._scheduler.is_unused(pool)
        }
        opened.planner.review(needs, at_once=at_once)
        counts = opened.planner.counts
        layout = tuple(counts.values())
        if layout and layout not in opened.layouts:
            opened.layouts[layout] = await in_thread(_split, opened.gpu, counts, opened.driver)
        green = dict(zip(counts, opened.layouts.get(layout, ()), strict=False))
        before = dict(self.current)
        # Cameras may have come or gone while the driver was at work.
        for pool in list(opened.pools):
            if pool not in needs and self._scheduler.is_unused(pool):
                opened.pools.remove(pool)
                del self.current[pool]
            else:
                self.current[pool] = green.get(pool) or opened.stream_for(pool)
                self.current[pool].name = pool
        if self.current != before:
            self._on_change()


def pool_name(device: str, pipeline: str) -> str:
    return f"{device}/{pipeline}"


def device_of_pool(pool: str) -> str:
    return pool.partition("/")[0] or "cpu"


def _split(gpu: Gpu, counts: Mapping[str, int], driver: Driver) -> list[GpuPartition]:
    try:
        return green_contexts(gpu, [Need(*each) for each in counts.items()], driver)
    except DriverError as error:
        log.info("%s is shared through streams, not green contexts: %s", gpu.device, error)
        return []
