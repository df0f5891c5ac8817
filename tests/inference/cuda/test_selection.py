from dataclasses import replace

import numpy as np
import pytest

from driftline.domain.errors import ModelError
from driftline.domain.manifests import ClassifierManifest, InstanceGroup
from driftline.inference.backends.interface import Target
from driftline.inference.cuda.devices import choose_gpus, find_gpus
from driftline.inference.cuda.driver import DriverError
from driftline.inference.cuda.partitions import Need, open_partitions
from driftline.inference.cuda.recovery import GpuMemoryError
from driftline.inference.cuda.selection import place_on_gpus
from driftline.inference.network import Network
from driftline.inference.profiler import Placement, ProbeBatch, outputs_close

ONES = np.ones(4)


def manifest(*devices, backend=None):
    instances = tuple(InstanceGroup(device=device) for device in devices)
    return ClassifierManifest("model", "acme/model", backend=backend, instances=instances)


class Machine:
    """Builds models that double their input, unless `wrong`, and notes where they run."""

    def __init__(self, driver, entry):
        self.cards, self.network = driver.cards, Network("net", entry, None, object, (4,))
        self.built, self.ran_on = [], None
        self.wrong = lambda target: False
        self.full = False

    def place(self, manifest):
        self.built.clear()
        probe, gpus = (
            ProbeBatch([ONES], [ONES * 2], outputs_close),
            choose_gpus(manifest, self.cards),
        )
        return place_on_gpus(manifest, [self.network], probe, gpus, self.on_cpu, self.build)

    def on_cpu(self):
        return Placement(Target("torch"), (self.build(None, None, Target("torch")),), ())

    def build(self, network, gpu, target):
        def run(values):
            if self.full and gpu:
                raise GpuMemoryError
            self.ran_on = target.device
            return [values * (3 if self.wrong(target) else 2)]

        self.built.append(target)
        run.release = lambda: None
        return run

    def where(self, placement):
        np.testing.assert_array_equal(placement.runners[0](ONES), [ONES * 2])
        return self.ran_on


@pytest.fixture
def machine(driver, tmp_path):
    return Machine(driver, tmp_path)


@pytest.mark.parametrize(
    ("wish", "indices"),
    [
        (manifest(), [0, 1]),
        (manifest("cuda"), [0, 1]),
        (manifest("cuda:1", "cpu"), [1]),
        (manifest("cpu"), []),
        (manifest(backend="openvino"), []),
    ],
)
def test_the_manifest_says_which_gpus_are_used(driver, wish, indices):
    assert [gpu.index for gpu in choose_gpus(wish, driver.cards)] == indices


def test_a_missing_gpu_is_an_error_only_if_it_was_asked_for(driver):
    def absent():
        raise DriverError

    driver.gpus = absent
    assert choose_gpus(manifest(), find_gpus(driver)) == []
    with pytest.raises(ModelError, match="CUDA sees no GPU"):
        choose_gpus(manifest("cuda"), [])
    with pytest.raises(ModelError, match="cuda:2, but CUDA sees cuda:0, cuda:1"):
        choose_gpus(manifest("cuda:2"), driver.cards)


def test_half_precision_that_disagrees_gives_way_to_full(machine):
    machine.wrong = lambda target: target.precision == "f16"
    assert machine.place(manifest()).target == Target("torch", "f32", "cuda:0")
    assert all(target.device != "cpu" for target in machine.built)


def test_old_cards_are_not_tried_in_half_precision(machine):
    machine.cards = [replace(machine.cards[0], capability=(6, 1))]
    machine.place(manifest())
    assert machine.built == [Target("torch", "f32", "cuda:0")]


def test_the_last_winner_is_tested_again_at_every_start(machine, caplog):
    winner = machine.place(manifest("cuda:0")).target
    assert (machine.place(manifest("cuda:0")).target, machine.built) == (winner, [winner])
    machine.wrong = lambda target: target.device != "cpu"
    assert machine.where(machine.place(manifest())) == "cpu"
    assert "failed its self-test on cuda:1" in caplog.text
    with pytest.raises(ModelError, match="failed its self-test on cuda:0"):
        machine.place(manifest("cuda"))


def test_a_call_runs_on_the_gpu_of_the_partition_that_it_is_made_in(machine, driver):
    (second,) = open_partitions(driver.cards[1], [Need("all", 1)], driver)
    everywhere, mixed = machine.place(manifest()), machine.place(manifest("cpu", "cuda:1"))
    assert (machine.where(everywhere), machine.where(mixed)) == ("cuda:0", "cpu")
    with second.enter():
        assert machine.where(everywhere) == machine.where(mixed) == "cuda:1"


def test_a_gpu_that_fails_is_left_out_and_a_full_one_falls_back_to_the_cpu(machine):
    machine.wrong = lambda target: target.device == "cuda:0"
    placement = machine.place(manifest())
    assert machine.where(placement) == "cuda:1"
    machine.full = True
    assert machine.where(placement) == "cpu"


def test_a_card_without_room_for_every_exit_leaves_the_model_on_the_cpu(machine):
    early = replace(machine.network, name="early")

    def build(network, gpu, target):
        if network is early:
            raise RuntimeError("CUDA out of memory")
        return machine.build(network, gpu, target)

    probe = ProbeBatch([ONES], [ONES * 2], outputs_close)
    networks = [early, machine.network]
    placement = place_on_gpus(manifest(), networks, probe, machine.cards, machine.on_cpu, build)
    assert machine.where(placement) == "cpu"
