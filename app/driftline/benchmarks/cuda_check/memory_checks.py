"""Checks of the card's memory. Each returns its evidence, or raises `CheckError`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from driftline.benchmarks.cuda_check.answers import KnownFrames
from driftline.benchmarks.cuda_check.cameras import (
    PIPELINES,
    STUDENTS,
    TRUNK,
    Cameras,
    GeneratedFrame,
    run_stage,
)
from driftline.benchmarks.cuda_check.retraining import Retraining
from driftline.benchmarks.cuda_check.verdicts import require
from driftline.inference.backends.interface import Array
from driftline.inference.cuda.card import Card
from driftline.inference.cuda.device import Device
from driftline.inference.cuda.recovery import CAUTIOUS_CALLS

_BUDGET_SHARE = 0.8  # Of all the weights. The detector alone still fits.
_TIGHT_SHARE = 0.7  # Of what the frames took, so that smaller batches may fit.


async def check_prefetch(cameras: Cameras, known: KnownFrames) -> str:
    await known.start()
    await known.serve()
    memory = cameras.card.memory
    memory.vacate()
    before = memory.figures()
    await known.serve()
    count = memory.figures().prefetches - before.prefetches
    return require(count, f"fetches of the trunk's weights during a first stage: {count}")


async def check_eviction(cameras: Cameras, known: KnownFrames) -> str:
    await known.start()
    memory = cameras.card.memory
    memory.vacate()
    await known.serve()
    whole = memory.figures()
    memory.limit(round(whole.resident_bytes * _BUDGET_SHARE))
    before = memory.figures()
    try:
        *_, served = [await known.serve() for _ in range(2)]
        after = memory.figures()
    finally:
        memory.limit(whole.budget_bytes)
    evictions = after.evictions - before.evictions
    evidence = (
        f"{whole.resident_bytes / 1e6:.1f} MB of weights took turns in a budget of "
        f"{after.budget_bytes / 1e6:.1f} MB, with {evictions} evictions and "
        f"{after.resident_bytes / 1e6:.1f} MB left on the card, and the answers stayed within "
        f"{known.error(served, *PIPELINES, TRUNK):.1g}"
    )
    is_kept = after.resident_bytes <= after.budget_bytes
    return require(evictions and after.pinned_bytes and is_kept, evidence)


async def check_recovery(cameras: Cameras, known: KnownFrames, retraining: Retraining) -> str:
    """It leaves the models cautious and without graphs, so nothing may be timed after it."""
    await known.start()
    card = cameras.card
    card.release()
    allocator = _InjectedLimit(card) if card.gpu.is_stand_in else _TorchLimit(card)
    await known.serve()
    try:
        for room_bytes in (allocator.peak_bytes() * _TIGHT_SHARE, 0):
            card.release()
            allocator.limit(room_bytes)
            served = await known.serve()
        await retraining.round(cameras, STUDENTS, 2)
    finally:
        allocator.limit(math.inf)
    require(allocator.failures(), "no allocation failed, so nothing was recovered from")
    require(math.isfinite(retraining.losses[-1]), "training did not survive")
    card.release()
    for _ in range(CAUTIOUS_CALLS):
        run_stage(cameras.models, TRUNK, [GeneratedFrame.of(*known.inputs[0])])
    require(card.memory.figures().resident_bytes, "the trunk did not come back to the card")
    return (
        f"through {allocator.failures()} {allocator.kind} failures to allocate, every frame was "
        f"answered within {known.error(served, *PIPELINES, TRUNK):.1g} and training went on, and "
        "then the trunk came back to the card"
    )


class _TorchLimit:
    """Has torch's allocator refuse memory, beyond what it held at the start."""

    kind = "real"

    def __init__(self, card: Card) -> None:
        self._gpu = card.gpu
        self._held_bytes = torch.cuda.memory_reserved(card.gpu.index)
        torch.cuda.reset_peak_memory_stats(card.gpu.index)
        torch.cuda.reset_accumulated_memory_stats(card.gpu.index)

    def peak_bytes(self) -> int:
        return torch.cuda.max_memory_reserved(self._gpu.index) - self._held_bytes

    def limit(self, room_bytes: float) -> None:
        fraction = min((self._held_bytes + room_bytes) / self._gpu.memory_bytes, 1.0)
        torch.cuda.set_per_process_memory_fraction(fraction, self._gpu.index)

    def failures(self) -> int:
        return int(torch.cuda.memory_stats(self._gpu.index)["num_ooms"])


class _InjectedLimit:
    """Raises torch's error for any input that is larger than the room."""

    kind = "injected"

    def __init__(self, card: Card) -> None:
        self._room_bytes = math.inf
        self._asked_bytes: list[int] = []
        self._refused_bytes: list[int] = []
        card.device = _AskingDevice(card.device.where, self._ask)

    def peak_bytes(self) -> int:
        return max(self._asked_bytes)

    def limit(self, room_bytes: float) -> None:
        self._room_bytes = room_bytes

    def failures(self) -> int:
        return len(self._refused_bytes)

    def _ask(self, size_bytes: int) -> None:
        self._asked_bytes.append(size_bytes)
        if size_bytes > self._room_bytes:
            self._refused_bytes.append(size_bytes)
            raise torch.OutOfMemoryError("an injected failure to allocate")


@dataclass(frozen=True)
class _AskingDevice(Device):
    ask: Callable[[int], None]

    def put(self, array: Array) -> torch.Tensor:
        self.ask(array.nbytes)
        return super().put(array)
