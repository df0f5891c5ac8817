"""Decides what stays in a limited memory, after AdaInf (Shubha and Shen, SIGCOMM 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from driftline.domain.errors import CapacityError

Tier: TypeAlias = Literal["resident", "pinned", "disk"]
"""Resident is where work runs: RAM on a CPU, the card's memory on a GPU."""

_GAIN = 0.3
_ALPHA = 0.4
"""The weight of a block's SLO in its score. The rest goes to its time to reuse."""


@dataclass(frozen=True, slots=True)
class Block:
    """Something that moves as a whole, such as a student or one entry of a bank."""

    id: str
    size_bytes: int
    slo_ns: int | None = None
    """The SLO of the work that needs it. None for work with no deadline."""
    period_ns: int | None = None
    """How often it is needed. None learns that from its uses."""
    followers: tuple[str, ...] = ()
    """Blocks that the next stages of the graph will need."""
    intermediate: bool = False
    """It is made when acquired and freed when released, so it never moves."""


@dataclass(frozen=True, slots=True)
class Move:
    block: str
    source: Tier
    target: Tier
    copied_bytes: int
    """0 for a move to a disk that already holds this content: just let it go."""


@dataclass(eq=False, slots=True)
class Residence:
    block: Block
    tier: Tier
    on_disk: bool
    users: int = 0
    used_ns: int | None = None
    gap_ns: float | None = None
    announced_ns: int | None = None
    """When a stage upstream of it started, if it has not been used since."""

    def reuse_ns(self, now_ns: int) -> float:
        """The longer a use is overdue, the less it is expected."""
        if self.announced_ns is not None:
            return now_ns - self.announced_ns
        gap_ns = self.block.period_ns or self.gap_ns
        if self.used_ns is None or gap_ns is None:
            return float("inf")
        return abs(self.used_ns + gap_ns - now_ns)


class MemoryManager:
    """Keeps blocks within byte budgets, and says how to move them. The caller does the moving.

    Carry out the moves in order, and neither budget is ever exceeded. The block with the highest
    score leaves first: (1 − α) × time to reuse + α × SLO, each normalised.
    """

    def __init__(self, budget_bytes: int, pinned_bytes: int = 0) -> None:
        self._budgets: dict[Tier, int] = {"resident": budget_bytes, "pinned": pinned_bytes}
        self._used: dict[Tier, int] = {"resident": 0, "pinned": 0, "disk": 0}
        self._holdings: dict[str, Residence] = {}

    def resize(self, budget_bytes: int, pinned_bytes: int) -> None:
        """What no longer fits leaves when the next block arrives."""
        self._budgets = {"resident": budget_bytes, "pinned": pinned_bytes}

    def add(self, block: Block) -> None:
        """Declare a block that is on disk, or describe a known one anew at the same size."""
        if block.size_bytes > self._budgets["resident"]:
            raise CapacityError(
                f"{block.id} needs {block.size_bytes / 1e6:.1f} MB, and the memory budget is "
                f"{self._budgets['resident'] / 1e6:.1f} MB. Raise the budget."
            )
        if known := self._holdings.get(block.id):
            if known.block.size_bytes != block.size_bytes:
                raise ValueError(f"{block.id} changed its size: remove it first")
            known.block = block
        else:
            self._holdings[block.id] = Residence(block, "disk", on_disk=True)
            self._used["disk"] += block.size_bytes

    def remove(self, block: str) -> None:
        """Forget a block that the caller has freed."""
        if holding := self._holdings.pop(block, None):
            self._used[holding.tier] -= holding.block.size_bytes

    def tier(self, block: str) -> Tier:
        return self._holdings[block].tier

    def used_bytes(self, tier: Tier = "resident") -> int:
        return self._used[tier]

    def acquire(self, block: str, now_ns: int) -> list[Move] | None:
        """Make a block resident, and keep it so until `release`.

        None, with nothing changed, if blocks in use leave no room. Ask again after a release.
        """
        holding = self._holdings[block]
        moves = [] if holding.tier == "resident" else self._bring(holding, now_ns, forced=True)
        if moves is None:
            return None
        if holding.used_ns is not None and now_ns > holding.used_ns:
            gap_ns = now_ns - holding.used_ns
            holding.gap_ns = _GAIN * gap_ns + (1 - _GAIN) * (holding.gap_ns or gap_ns)
        holding.users += 1
        holding.used_ns = now_ns
        holding.announced_ns = None
        for follower in self._followers(holding):
            follower.announced_ns = now_ns
        return moves

    def release(self, block: str, *, updated: bool = False) -> None:
        """`updated` says that its content changed, so it must be written before it is let go."""
        if (holding := self._holdings.get(block)) is None:
            return
        if not holding.users:
            raise ValueError(f"{block} was not acquired")
        holding.users -= 1
        holding.on_disk &= not updated
        if holding.block.intermediate and not holding.users:
            self._move(holding, "disk")

    def prefetch(self, block: str, now_ns: int) -> list[Move]:
        """While a block is in use, fetch its followers, displacing only what scores higher."""
        return self._fetch(self._followers(self._holdings[block]), now_ns)

    def expect(self, blocks: Sequence[str], now_ns: int) -> list[Move]:
        """Prefetch these, for a caller that knows by itself that they are needed next."""
        holdings = [self._holdings[each] for each in blocks if each in self._holdings]
        for holding in holdings:
            holding.announced_ns = now_ns
        return self._fetch(holdings, now_ns)

    def vacate(self, now_ns: int) -> list[Move]:
        """Evict all that is not in use."""
        idle = [h for h in self._holdings.values() if h.tier == "resident" and not h.users]
        return [move for each in idle for move in self._evict(each, now_ns, spared=each)]

    def scores(self, holdings: Sequence[Residence], now_ns: int) -> list[float]:
        """The highest is evicted first."""
        reuses = _normalised([each.reuse_ns(now_ns) for each in holdings])
        slos = _normalised([each.block.slo_ns or float("inf") for each in holdings])
        return [
            (1 - _ALPHA) * reuse + _ALPHA * slo for reuse, slo in zip(reuses, slos, strict=True)
        ]

    def _followers(self, holding: Residence) -> list[Residence]:
        return [self._holdings[each] for each in holding.block.followers if each in self._holdings]

    def _bring(self, holding: Residence, now_ns: int, *, forced: bool) -> list[Move] | None:
        victims = self._victims("resident", holding, now_ns, forced=forced, spared=holding)
        if victims is None:
            return None
        moves = [move for each in victims for move in self._evict(each, now_ns, spared=holding)]
        arrival = self._move(holding, "resident")
        return moves if holding.block.intermediate else [*moves, arrival]

    def _fetch(self, holdings: Sequence[Residence], now_ns: int) -> list[Move]:
        moves = []
        for holding in holdings:
            if holding.tier != "resident" and not holding.block.intermediate:
                moves += self._bring(holding, now_ns, forced=False) or []
        return moves

    def _evict(self, victim: Residence, now_ns: int, *, spared: Residence) -> list[Move]:
        displaced = self._victims("pinned", victim, now_ns, forced=False, spared=spared)
        moves = [self._move(each, "disk") for each in displaced or ()]
        return [*moves, self._move(victim, "disk" if displaced is None else "pinned")]

    def _victims(
        self, tier: Tier, incoming: Residence, now_ns: int, *, forced: bool, spared: Residence
    ) -> list[Residence] | None:
        """Who must leave a tier to make room. Unless forced, only those that score higher do."""
        lacking = self._used[tier] + incoming.block.size_bytes - self._budgets[tier]
        if lacking <= 0:
            return []
        idle = [
            each
            for each in self._holdings.values()
            if each.tier == tier and not each.users and each is not spared
        ]
        own, *scores = self.scores([incoming, *idle], now_ns)
        victims = []
        for score, each in sorted(zip(scores, idle, strict=True), key=lambda pair: -pair[0]):
            if not forced and score <= own:
                break
            victims.append(each)
            lacking -= each.block.size_bytes
            if lacking <= 0:
                return _without_needless(victims, -lacking)
        return None

    def _move(self, holding: Residence, target: Tier) -> Move:
        source = holding.tier
        size = holding.block.size_bytes
        copied = 0 if target == "disk" and holding.on_disk else size
        self._used[source] -= size
        self._used[target] += size
        holding.tier = target
        holding.on_disk |= target == "disk"
        return Move(holding.block.id, source, target, copied)


def _without_needless(victims: list[Residence], excess_bytes: int) -> list[Residence]:
    """A large last victim may free enough for smaller ones to stay."""
    needed = []
    for victim in reversed(victims):
        if victim.block.size_bytes <= excess_bytes:
            excess_bytes -= victim.block.size_bytes
        else:
            needed.append(victim)
    return needed


def _normalised(values: list[float]) -> list[float]:
    """From 0 to 1. An unknown value counts as twice the largest known one."""
    largest = max((value for value in values if value != float("inf")), default=0.0) or 1.0
    if float("inf") in values:
        largest *= 2
    return [min(value / largest, 1.0) for value in values]
