import random

import pytest

from driftline.domain.errors import CapacityError
from driftline.scheduling.memory import Block, MemoryManager, Move

MS = 1_000_000


def manager_of(*blocks, budget=20, pinned=0):
    manager = MemoryManager(budget, pinned)
    for block in blocks:
        manager.add(block)
    return manager


def block(name, period_ms=100, slo_ms=500, **rest):
    return Block(name, 10, slo_ms * MS, period_ms * MS, **rest)


def use(manager, name, updated=False):
    moves = manager.acquire(name, 0)
    manager.release(name, updated=updated)
    return moves


@pytest.mark.parametrize("loser", [block("b", period_ms=1000), block("b", slo_ms=2000)])
def test_the_block_needed_later_or_less_urgently_leaves_first(loser):
    manager = manager_of(block("a"), loser, block("c"))
    use(manager, "a")
    use(manager, "b")
    assert use(manager, "c") == [
        Move("b", "resident", "disk", 0),
        Move("c", "disk", "resident", 10),
    ]


def test_blocks_in_use_stay_and_the_newcomer_must_wait():
    manager = manager_of(*map(block, "abc"))
    manager.acquire("a", 0)
    manager.acquire("b", 0)
    assert manager.acquire("c", 0) is None
    manager.release("a")
    assert manager.acquire("c", 0)[0].block == "a"


def test_updated_parameters_are_written_before_they_go_and_only_once():
    manager = manager_of(block("a"), block("b"), budget=10)
    use(manager, "a", updated=True)
    assert use(manager, "b")[0] == Move("a", "resident", "disk", 10)
    use(manager, "a")
    assert use(manager, "b")[0] == Move("a", "resident", "disk", 0)


def test_an_intermediate_is_freed_when_its_stage_ends():
    manager = manager_of(block("features", intermediate=True))
    assert manager.acquire("features", 0) == []
    assert manager.used_bytes() == 10
    manager.release("features")
    assert manager.used_bytes() == 0


def test_low_scorers_go_to_the_pinned_tier_and_the_rest_to_disk():
    manager = manager_of(block("rare", 5000), block("often"), block("c"), budget=10, pinned=10)
    for name in ("rare", "often", "c"):
        use(manager, name)
    assert [manager.tier(name) for name in ("rare", "often", "c")] == ["disk", "pinned", "resident"]


def test_the_next_stage_is_fetched_while_this_one_runs():
    manager = manager_of(block("detect", followers=("type",)), block("type"), block("other"))
    use(manager, "other")
    manager.acquire("detect", 0)
    assert manager.prefetch("detect", 0)[-1] == Move("type", "disk", "resident", 10)
    assert manager.acquire("type", MS) == []


def test_a_block_larger_than_the_budget_is_refused_with_the_fix():
    with pytest.raises(CapacityError, match="Raise the budget"):
        manager_of(block("a"), budget=9)


@pytest.mark.parametrize("seed", range(10))
def test_no_move_breaks_a_budget_takes_a_block_in_use_or_loses_an_update(seed):
    rng = random.Random(seed)
    sizes = {str(n): rng.randint(1, 30) for n in range(20)}
    blocks = [Block(n, size, followers=(rng.choice(list(sizes)),)) for n, size in sizes.items()]
    manager = manager_of(*blocks, budget=100, pinned=40)
    tiers, held, unsaved = dict.fromkeys(sizes, "disk"), [], set()
    for now_ns in range(300):
        if held and rng.random() < 0.55:
            name, updated = held.pop(rng.randrange(len(held))), rng.random() < 0.3
            manager.release(name, updated=updated)
            unsaved |= {name} if updated else set()
        name = rng.choice(list(sizes))
        if len(held) > 4 or (moves := manager.acquire(name, now_ns)) is None:
            continue
        held.append(name)
        for move in moves + manager.prefetch(name, now_ns):
            assert tiers[move.block] == move.source
            assert move.target == "resident" or move.block not in held
            if move.target == "disk":
                assert bool(move.copied_bytes) == (move.block in unsaved)
                unsaved.discard(move.block)
            tiers[move.block] = move.target
            for tier, budget in [("resident", 100), ("pinned", 40)]:
                assert sum(sizes[each] for each in sizes if tiers[each] == tier) <= budget
        assert tiers[name] == "resident"
