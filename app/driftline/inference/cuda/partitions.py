"""Divides a GPU between workers: into disjoint green contexts, else into prioritised streams."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, TypeAlias

from driftline.inference.cuda.driver import Driver, DriverError, Gpu, GreenStream
from driftline.scheduling.shares import apportion

log = logging.getLogger(__name__)

Kind: TypeAlias = Literal["CUDA green context", "CUDA stream", "thread standing in"]


@dataclass(frozen=True, slots=True)
class Need:
    name: str
    amount: float
    """In any unit. It is granted its part of the total."""
    urgent: bool = True
    """False for work without a deadline, whose kernels then give way to the others'."""

    @property
    def priority(self) -> int:
        return -1 if self.urgent else 0


class GpuPartition:
    """Lasts as long as the process, since torch's allocators keep referring to its stream."""

    def __init__(
        self, name: str, kind: Kind, share: float, gpu: Gpu, stream: int, driver: Driver
    ) -> None:
        self.name = name
        self.kind: Kind = "thread standing in" if gpu.is_stand_in else kind
        self.gpu = gpu
        self.stream = stream
        self.share = share
        """The part of the GPU's multiprocessors that it can use. Streams all have the whole."""
        self._driver = driver
        self._occupied = threading.RLock()

    @contextmanager
    def enter(self) -> Iterator[None]:
        """Runs this thread's models and torch operations here. Other threads wait their turn."""
        # A kernel from a second thread would be recorded into a graph that the first is capturing.
        with self._occupied, self._driver.use_stream(self.gpu, self.stream):
            token = _CURRENT.set(self)
            try:
                yield
            finally:
                _CURRENT.reset(token)


_CURRENT: ContextVar[GpuPartition | None] = ContextVar("GPU partition", default=None)


def current_partition(gpu: Gpu | None = None) -> GpuPartition | None:
    """The partition that this thread has entered, provided that it is on `gpu`, if one is given."""
    partition = _CURRENT.get()
    return partition if partition and gpu in (None, partition.gpu) else None


def smallest_group(gpu: Gpu) -> int:
    """The fewest multiprocessors in a green context, by NVIDIA's table. The driver may round up."""
    major = gpu.capability[0]
    return 8 if major >= 9 else 4 if major == 8 else 2


def open_partitions(
    gpu: Gpu, needs: Sequence[Need], driver: Driver | None = None
) -> list[GpuPartition]:
    """One partition for each need. Those of two calls overlap."""
    if not needs or not all(need.amount > 0 for need in needs):
        raise ValueError("partitions need at least one amount, and each above zero")
    driver = driver or Driver()
    if len(needs) > 1:
        try:
            return green_contexts(gpu, needs, driver)
        except DriverError as error:
            log.info("%s is shared through streams, not green contexts: %s", gpu.device, error)
    return [plain_stream(gpu, need, driver) for need in needs]


def plain_stream(gpu: Gpu, need: Need, driver: Driver) -> GpuPartition:
    """It shares all the multiprocessors with whatever else runs."""
    handle = driver.plain_stream(gpu, need.priority)
    return GpuPartition(need.name, "CUDA stream", 1.0, gpu, handle, driver)


def green_contexts(gpu: Gpu, needs: Sequence[Need], driver: Driver) -> list[GpuPartition]:
    """Disjoint from each other, but not from those of another call. Raises `DriverError`."""
    # A split makes equal groups, so unequal shares are put together from the smallest ones.
    groups, rest = driver.split(gpu, smallest_group(gpu))
    if len(groups) < len(needs):
        raise DriverError(f"it splits into {len(groups)} parts, and {len(needs)} are needed")
    counts = apportion(len(groups), [need.amount for need in needs])
    streams: list[GreenStream] = []
    partitions = []
    try:
        for index, need in enumerate(needs):
            start = sum(counts[:index])
            own = groups[start : start + counts[index]]
            stream = None
            if rest.sm_count and index == counts.index(max(counts)):
                # Some drivers will not join the leftover multiprocessors to regular groups.
                with suppress(DriverError):
                    stream = driver.green_stream(gpu, [*own, rest], need.priority)
                    own = [*own, rest]
            streams.append(stream or driver.green_stream(gpu, own, need.priority))
            share = sum(group.sm_count for group in own) / gpu.sm_count
            handle = streams[-1].handle
            partitions.append(
                GpuPartition(need.name, "CUDA green context", share, gpu, handle, driver)
            )
    except DriverError:
        for made in streams:
            driver.destroy(made)
        raise
    return partitions
