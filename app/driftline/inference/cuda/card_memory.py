"""Keeps weights on a GPU within a budget, by carrying out the memory manager's moves.

Weights never change, so each keeps its original in ordinary RAM, which is the manager's `disk`.
Eviction copies that to pinned memory, from where it comes back faster and without holding a thread.
"""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import torch
from torch import Tensor

from driftline.inference.cuda.device import Device
from driftline.scheduling.memory import Block, MemoryManager, Move, Tier

_MOST_PINNED_BYTES = 4 << 30  # The system cannot page it out, so it must stay a small part of RAM.
_COPY_PRIORITY = -2
"""torch hands out each priority's streams in a ring. No partition has this one, so the stream for
copies is never one that is capturing a graph."""


@dataclass(eq=False)
class CardWeights:
    """One model's weights, as one tensor. They leave the card when nothing refers to this."""

    block: Block
    original: Tensor
    moved: Callable[[Tensor], None] | None
    pinned: Tensor | None = None
    on_card: Tensor | None = None
    arrival: torch.cuda.Event | None = None
    users: int = 0


@dataclass(frozen=True, slots=True)
class MemoryFigures:
    budget_bytes: int
    resident_bytes: int
    pinned_bytes: int
    evictions: int
    prefetches: int
    misses: int
    """Uses that had to fetch their weights."""


@dataclass(slots=True)
class _Stage:
    slo_ns: int | None = None
    later: Collection[str] = ()
    used: list[str] = field(default_factory=list)


_STAGE: ContextVar[_Stage | None] = ContextVar("stage on a card", default=None)


class CardMemory:
    """Safe on any thread."""

    def __init__(self, device: Device, budget_bytes: int) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._manager = MemoryManager(0)
        self._weights: weakref.WeakValueDictionary[str, CardWeights] = weakref.WeakValueDictionary()
        self._collected: deque[str] = deque()
        """The garbage collector may run while the lock is held, so it only leaves word here."""
        self._last_used: dict[str, list[str]] = {}
        self._numbers = count()
        self._evictions = self._prefetches = self._misses = 0
        self.limit(budget_bytes)

    def limit(self, budget_bytes: int) -> None:
        with self._locked():
            self._budget_bytes = budget_bytes
            self._manager.resize(budget_bytes, _MOST_PINNED_BYTES)
            if self._manager.used_bytes() > budget_bytes:
                self._carry_out(self._manager.vacate(time.monotonic_ns()))

    def add(
        self, name: str, original: Tensor, moved: Callable[[Tensor], None] | None = None
    ) -> CardWeights:
        """`moved` is given the tensor to use from then on. Raises `CapacityError`."""
        with self._locked():
            block = Block(f"{name} ({next(self._numbers)})", original.nbytes)
            self._manager.add(block)
            weights = self._weights[block.id] = CardWeights(block, original, moved)
        weakref.finalize(weights, self._collected.append, block.id)
        return weights

    @contextmanager
    def stage(self, model: str, slo_ns: int | None, later: Collection[str]) -> Iterator[None]:
        """Around a batch of `model`, whose frames go on to the `later` models.

        What it holds is scored by its SLO. The weights that the later models last used are fetched
        as soon as its own are safe, or at its end if it has none.
        """
        stage = _Stage(slo_ns, later)
        token = _STAGE.set(stage)
        try:
            yield
        finally:
            _STAGE.reset(token)
        with self._locked():
            self._last_used[model] = stage.used or self._last_used.get(model, [])
            self._prefetch(stage)

    @contextmanager
    def holding(self, wanted: Sequence[CardWeights]) -> Iterator[list[Tensor]]:
        """Their tensors on the card, for the current stream. On leaving, it waits for that stream.

        A deadline comes before the budget: what finds no room, since all else is in use too, is on
        the card only meanwhile.
        """
        stage = _STAGE.get() or _Stage()
        taken: list[tuple[CardWeights, bool]] = []
        try:
            with self._locked():
                # Those that are here go first, or the others could evict them.
                for weights in sorted(wanted, key=lambda each: each.on_card is None):
                    moves = self._acquire(weights, stage)
                    taken.append((weights, moves is not None))
                    self._carry_out(moves or [])
                    self._misses += self._fetch(weights)
                self._prefetch(stage)
            yield [self._awaited(weights) for weights in wanted]
        finally:
            try:
                self._device.wait()
            finally:
                self._release(taken)

    def vacate(self) -> None:
        with self._locked():
            self._carry_out(self._manager.vacate(time.monotonic_ns()))

    def tier(self, weights: CardWeights) -> Tier:
        with self._locked():
            return self._manager.tier(weights.block.id)

    def figures(self) -> MemoryFigures:
        with self._locked():
            used = self._manager.used_bytes(), self._manager.used_bytes("pinned")
            counts = self._evictions, self._prefetches, self._misses
            return MemoryFigures(self._budget_bytes, *used, *counts)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            while self._collected:
                self._manager.remove(self._collected.popleft())
            yield

    def _acquire(self, weights: CardWeights, stage: _Stage) -> list[Move] | None:
        block = weights.block
        if stage.slo_ns not in (None, block.slo_ns) and block.size_bytes <= self._budget_bytes:
            weights.block = replace(block, slo_ns=stage.slo_ns)
            self._manager.add(weights.block)
        stage.used.append(block.id)
        weights.users += 1
        return self._manager.acquire(block.id, time.monotonic_ns())

    def _release(self, taken: Sequence[tuple[CardWeights, bool]]) -> None:
        with self._locked():
            for weights, had_room in taken:
                weights.users -= 1
                if had_room:
                    self._manager.release(weights.block.id)
                if self._manager.tier(weights.block.id) != "resident":
                    self._drop(weights)

    def _prefetch(self, stage: _Stage) -> None:
        blocks = [block for model in stage.later for block in self._last_used.get(model, ())]
        stage.later = ()
        moves = self._manager.expect(blocks, time.monotonic_ns())
        self._carry_out(moves)
        for block in blocks:
            if (weights := self._weights.get(block)) and self._manager.tier(block) == "resident":
                with suppress(torch.OutOfMemoryError):  # Its use will try again, and recover.
                    self._prefetches += self._fetch(weights)

    def _carry_out(self, moves: Sequence[Move]) -> None:
        """All but the arrivals."""
        for move in moves:
            if move.target != "resident" and (weights := self._weights.get(move.block)):
                self._evictions += move.source == "resident"
                self._drop(weights)
                weights.pinned = None
                if move.target == "pinned":
                    with suppress(RuntimeError):  # With no memory to pin, the original serves.
                        weights.pinned = self._device.pinned(weights.original)

    def _drop(self, weights: CardWeights) -> None:
        """Each user waited for its stream, so no kernel is reading them."""
        if weights.on_card is not None and not weights.users:
            weights.on_card = weights.arrival = None
            if weights.moved:
                weights.moved(weights.original)

    def _fetch(self, weights: CardWeights) -> bool:
        """Start the copy, if one is needed."""
        if weights.on_card is not None:
            return False
        source = weights.original if weights.pinned is None else weights.pinned
        if self._device.is_cuda:
            with torch.cuda.stream(self._copies):
                weights.on_card = source.to(self._device.where, non_blocking=True)
            weights.arrival = self._copies.record_event()
        else:
            weights.on_card = source.clone()
        if self._manager.tier(weights.block.id) == "resident":
            weights.pinned = None
        if weights.moved:
            weights.moved(weights.on_card)
        return True

    def _awaited(self, weights: CardWeights) -> Tensor:
        if weights.arrival is not None and not weights.arrival.query():  # type: ignore[no-untyped-call]
            torch.cuda.current_stream(self._device.where).wait_event(weights.arrival)
        assert weights.on_card is not None
        return weights.on_card

    @cached_property
    def _copies(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self._device.where, _COPY_PRIORITY)  # type: ignore[no-untyped-call]
