from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from driftline.domain.errors import CapacityError
from driftline.inference.cuda.card import card_of
from driftline.inference.cuda.card_memory import CardMemory
from driftline.inference.cuda.device import CPU
from driftline.inference.cuda.recovery import GpuMemoryError
from driftline.inference.cuda.torch_runner import TorchGpuRunner
from tests.support.small_net import SmallNet, small_inputs


def filled(budget_bytes, names):
    memory = CardMemory(CPU, budget_bytes)
    return memory, *(memory.add(name, torch.full((25,), float(ord(name)))) for name in names)


def run(memory, weights, model="", slo_ns=None, later=()):
    with memory.stage(model, slo_ns, later), memory.holding([weights]) as (held,):
        assert held.equal(weights.original) and held is not weights.original


def test_the_weights_with_the_loosest_slo_leave_for_pinned_memory_and_come_back():
    memory, tight, loose, new = filled(200, "abc")
    run(memory, tight, slo_ns=10**8)
    run(memory, loose, slo_ns=10**10)
    run(memory, new)
    assert [memory.tier(each) for each in (tight, loose, new)] == ["resident", "pinned", "resident"]
    assert loose.on_card is None and loose.pinned is not None
    run(memory, loose)
    assert loose.pinned is None
    assert memory.figures().resident_bytes == 200


def test_a_later_stages_weights_are_fetched_while_the_first_runs():
    memory, detector, trunk, other = filled(200, "abc")
    run(memory, trunk, "trunk", 10**8)
    memory.vacate()
    run(memory, other)
    with memory.stage("detector", 10**8, ["trunk"]), memory.holding([detector]):
        assert trunk.on_card is not None and other.on_card is None
    misses = memory.figures().misses
    run(memory, trunk, "trunk")
    assert (memory.figures().misses, memory.figures().prefetches) == (misses, 1)


def test_a_batch_that_needs_more_than_the_budget_runs_and_then_gives_the_excess_back():
    memory, *weights = filled(200, "abcd")
    with memory.holding(weights) as held:
        assert [tensor[0] for tensor in held] == list(map(ord, "abcd"))
    assert sum(each.on_card is not None for each in weights) == 2


def test_weights_that_nothing_refers_to_give_up_their_room():
    memory, weights = filled(200, "a")
    run(memory, weights)
    del weights
    assert memory.figures().resident_bytes == 0


def test_a_model_larger_than_the_budget_is_refused(stand_in):
    card_of(stand_in[0].gpu).memory.limit(1000)
    with pytest.raises(CapacityError, match=r"The detector.*Raise the budget"):
        TorchGpuRunner(SmallNet(), stand_in[0].gpu, "f32", capture=True, name="The detector")


def test_models_that_evict_each_other_from_two_threads_still_answer_right(stand_in):
    gpu = stand_in[0].gpu
    modules = [SmallNet(seed) for seed in range(3)]
    runners = [TorchGpuRunner(module, gpu, "f16", capture=True) for module in modules]
    memory = card_of(gpu).memory
    memory.limit(runners[0].weights.original.nbytes)

    def work(partition):
        for turn in np.random.default_rng(partition.stream).integers(3, size=60):
            inputs = small_inputs(batch=5, seed=turn)
            with partition.enter():
                answers = runners[turn](*inputs)
            for ours, theirs in zip(answers, modules[turn].answer(*inputs), strict=True):
                np.testing.assert_allclose(ours, theirs, atol=1e-5)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, stand_in))
    assert memory.figures().evictions > 0
    assert sum(runner.weights.on_card is not None for runner in runners) == 1


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED",
        "GET was unable to find an engine to execute this computation",
    ],
)
def test_a_runner_that_ran_out_of_memory_can_empty_the_card(stand_in, message):
    def full(*_):
        raise RuntimeError(message)

    module = SmallNet()
    module.register_forward_hook(full)
    runner = TorchGpuRunner(module, stand_in[0].gpu, "f32", capture=False)
    with pytest.raises(GpuMemoryError):
        runner(*small_inputs())
    assert runner.weights.on_card is not None
    runner.release()
    assert runner.weights.on_card is None
