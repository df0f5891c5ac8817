"""Lends the GPUs' partitions to the workers, one batch at a time. Unverified on a GPU."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from driftline.inference.cuda.driver import Driver, DriverError, Gpu, GpuReading
from driftline.inference.cuda.partitions import GpuPartition, Need, open_partitions

PARTITIONS_A_GPU = 2
"""Until needs are known. Two, so that a long batch never holds up a short one."""

_MOST_SPLITS = 4
"""A green context lasts as long as the process, so each new split costs memory for good."""
_WORTH_SPLITTING = 0.15


class GpuPool:
    """Safe on any thread."""

    def __init__(self, driver: Driver | None = None) -> None:
        self.readings: dict[Gpu, GpuReading] = {}
        self._driver = driver
        self._changed = threading.Condition()
        self._busy_ns: dict[GpuPartition, int] = {}
        self._free: list[GpuPartition] = []
        self._owners: dict[GpuPartition, str] = {}
        self._work: defaultdict[Gpu, Counter[str]] = defaultdict(Counter)
        """Each model's time since the last rebalancing, as if on the whole card."""
        self._granted: dict[Gpu, dict[str, float]] = {}
        self._splits: Counter[Gpu] = Counter()

    def open(self, gpus: Sequence[Gpu]) -> int:
        """Split those that are new. Returns the number of partitions that they have."""
        with self._changed:
            for gpu in set(gpus) - self._splits.keys():
                self._split(gpu, dict.fromkeys(map(str, range(PARTITIONS_A_GPU)), 1.0))
            return sum(partition.gpu in gpus for partition in self._busy_ns)

    def busy_ns(self) -> dict[GpuPartition, int]:
        return dict(self._busy_ns)

    def read(self) -> None:
        """Bring `readings` up to date."""
        for gpu in list(self._splits):
            with suppress(DriverError):
                self.readings[gpu] = (self._driver or Driver()).read(gpu)

    def rebalance(self) -> None:
        """Where several models share a card, give each a partition of its need ÷ the total need."""
        with self._changed:
            work, self._work = self._work, defaultdict(Counter)
            for gpu, needs in work.items():
                wanted = {model: ns / needs.total() for model, ns in needs.items()}
                granted = self._granted.get(gpu, {})
                shift = max(abs(part - granted.get(model, 0)) for model, part in wanted.items())
                if (
                    len(wanted) > 1
                    and shift > _WORTH_SPLITTING
                    and self._splits[gpu] < _MOST_SPLITS
                ):
                    self._owners.update(zip(self._split(gpu, wanted), wanted, strict=True))
                    self._granted[gpu] = wanted

    @contextmanager
    def enter(self, gpus: Collection[Gpu], model: str = "") -> Iterator[None]:
        """The model's own partition if it is free, or else the one that has been free for longest.

        With no GPUs, does nothing.
        """
        if not gpus:
            yield
            return
        with self._changed:
            partition = self._changed.wait_for(lambda: self._choose(gpus, model))
            assert partition is not None
            self._free.remove(partition)
        start_ns = time.monotonic_ns()
        try:
            with partition.enter():
                yield
        finally:
            with self._changed:
                busy_ns = time.monotonic_ns() - start_ns
                if model:
                    self._work[partition.gpu][model] += max(round(busy_ns * partition.share), 1)
                if partition in self._busy_ns:
                    self._busy_ns[partition] += busy_ns
                    self._free.append(partition)
                self._changed.notify_all()

    def _choose(self, gpus: Collection[Gpu], model: str) -> GpuPartition | None:
        free = [partition for partition in self._free if partition.gpu in gpus]
        return min(free, key=lambda each: self._owners.get(each, model) != model, default=None)

    def _split(self, gpu: Gpu, amounts: Mapping[str, float]) -> list[GpuPartition]:
        """The last split's partitions overlap the new ones, so they are never lent again."""
        needs = [Need(f"{gpu.device}/{name}", amount) for name, amount in amounts.items()]
        made = open_partitions(gpu, needs, self._driver)
        self._splits[gpu] += 1
        kept = {each: ns for each, ns in self._busy_ns.items() if each.gpu != gpu}
        self._busy_ns = kept | dict.fromkeys(made, 0)
        self._free = [*(each for each in self._free if each.gpu != gpu), *made]
        self._changed.notify_all()
        return made
