"""Plays periodic cameras to a memory manager, and counts the bytes that it moves."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from driftline.scheduling.memory import Block, MemoryManager, Residence


class LruManager(MemoryManager):
    """The baseline: the same manager, but the block that was used longest ago leaves first."""

    def scores(self, holdings: Sequence[Residence], now_ns: int) -> list[float]:
        return [
            float("inf") if each.used_ns is None else now_ns - each.used_ns for each in holdings
        ]


@dataclass(frozen=True, slots=True)
class Use:
    time_ns: int
    block: str
    updated: bool


@dataclass(frozen=True, slots=True)
class Paging:
    moved_bytes: int
    peak_bytes: int
    waits: int
    """Uses that had to wait for their block."""


def draw_site(cameras: int, seconds: float, seed: int) -> tuple[list[Block], list[Use]]:
    """Each camera has a student, then a head, and a bank of two students that it rarely tries."""
    rng = random.Random(seed)
    blocks = []
    uses = []
    for camera in range(cameras):
        period_ns = round(1e9 / rng.choice((2, 5, 5, 10)))
        slo_ns = rng.choice((100, 250, 500, 1000)) * 1_000_000
        size = rng.randint(4, 12) * 100_000
        student = f"student {camera}"
        head = f"head {camera}"
        bank = [f"bank {camera}.{condition}" for condition in range(2)]
        blocks += [Block(student, size, slo_ns, period_ns, followers=(head,))]
        blocks += [Block(head, size // 4, slo_ns, period_ns), *(Block(name, size) for name in bank)]
        for due_ns in range(rng.randrange(period_ns), round(seconds * 1e9), period_ns):
            time_ns = due_ns + rng.randrange(period_ns // 10)
            uses.append(Use(time_ns, student, False))
            if rng.random() < 0.8:
                uses.append(Use(time_ns + 5_000_000, head, updated=rng.random() < 0.05))
            if rng.random() < 0.01:
                uses += [Use(time_ns + 10_000_000, name, False) for name in bank]
    return blocks, sorted(uses, key=lambda use: use.time_ns)


def page(
    manager: MemoryManager, blocks: Sequence[Block], uses: Sequence[Use], *, prefetch: bool = False
) -> Paging:
    """The peak comes from the moves themselves, not from the manager's own count."""
    sizes = {block.id: block.size_bytes for block in blocks}
    for block in blocks:
        manager.add(block)
    moved = resident = peak = waits = 0
    for use in uses:
        moves = manager.acquire(use.block, use.time_ns)
        assert moves is not None, "nothing else is in use"
        waits += bool(moves)
        if prefetch:
            moves += manager.prefetch(use.block, use.time_ns)
        manager.release(use.block, updated=use.updated)
        for move in moves:
            moved += move.copied_bytes
            resident += sizes[move.block] * (
                (move.target == "resident") - (move.source == "resident")
            )
            peak = max(peak, resident)
    return Paging(moved, peak, waits)
