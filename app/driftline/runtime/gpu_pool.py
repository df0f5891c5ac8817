"""Lends the GPUs' partitions to the workers, one batch at a time. Unverified on a GPU."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from driftline.inference.cuda.driver import Driver, Gpu
from driftline.inference.cuda.partitions import GpuPartition, Need, open_partitions

PARTITIONS_A_GPU = 2
"""So that a long batch of frames never holds up a short one of crops."""


class GpuPool:
    """Safe on any thread."""

    def __init__(self, driver: Driver | None = None) -> None:
        self._driver = driver
        self._changed = threading.Condition()
        self._busy_ns: dict[GpuPartition, int] = {}
        self._free: list[GpuPartition] = []

    def open(self, gpus: Sequence[Gpu]) -> int:
        """Split those that are new. Returns the number of partitions that they have."""
        with self._changed:
            for gpu in set(gpus) - {partition.gpu for partition in self._busy_ns}:
                needs = [Need(f"{gpu.device}/{index}", 1) for index in range(PARTITIONS_A_GPU)]
                for partition in open_partitions(gpu, needs, self._driver):
                    self._busy_ns[partition] = 0
                    self._free.append(partition)
            return sum(partition.gpu in gpus for partition in self._busy_ns)

    def busy_ns(self) -> dict[GpuPartition, int]:
        return dict(self._busy_ns)

    @contextmanager
    def enter(self, gpus: Collection[Gpu]) -> Iterator[None]:
        """The partition of these GPUs that has been free for longest. With none, does nothing."""
        if not gpus:
            yield
            return
        with self._changed:
            partition = self._changed.wait_for(
                lambda: next((each for each in self._free if each.gpu in gpus), None)
            )
            assert partition is not None
            self._free.remove(partition)
        start_ns = time.monotonic_ns()
        try:
            with partition.enter():
                yield
        finally:
            with self._changed:
                self._busy_ns[partition] += time.monotonic_ns() - start_ns
                self._free.append(partition)
                self._changed.notify_all()
