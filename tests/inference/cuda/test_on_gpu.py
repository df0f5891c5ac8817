"""The code that touches the device. `pytest -m gpu` runs these on a machine that has one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from driftline.domain.manifests import ClassifierManifest
from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.cuda.capture_policy import WARM_RUNS
from driftline.inference.cuda.devices import find_gpus
from driftline.inference.cuda.driver import Driver
from driftline.inference.cuda.onnx_runner import OnnxGpuRunner, gpu_precisions
from driftline.inference.cuda.partitions import Need, open_partitions
from driftline.inference.cuda.recovery import GpuMemoryError, Recovering
from driftline.inference.cuda.torch_runner import TorchGpuRunner
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import outputs_close
from driftline.inference.trunks.trunk import load_trunk
from tests.support.tiny_models import ON_CPU, SmallNet, small_inputs, to_onnx

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not find_gpus(), reason="needs a CUDA device")]


@pytest.fixture(scope="module")
def gpu():
    return find_gpus()[0]


@pytest.fixture(scope="module")
def partitions(gpu):
    return open_partitions(gpu, [Need("serving", 3), Need("learning", 1, urgent=False)])


def test_the_driver_and_torch_describe_the_same_card(gpu):
    theirs = torch.cuda.get_device_properties(gpu.index)
    assert (gpu.name, gpu.sm_count) == (theirs.name, theirs.multi_processor_count)
    assert gpu.capability == (theirs.major, theirs.minor)


def test_nvml_sees_memory_being_taken(gpu):
    held = torch.empty(256 << 20, dtype=torch.uint8, device=gpu.device)
    assert held.numel() <= Driver().read(gpu).memory_used_bytes <= 2 * gpu.memory_bytes


def test_kernels_of_two_partitions_never_share_a_multiprocessor(gpu, partitions):
    source = """extern "C" __global__ void mark(int* seen) {
        unsigned sm;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
        seen[sm] = 1;
    }"""
    used = []
    for partition in partitions:
        assert partition.kind == "CUDA green context"
        with partition.enter():
            seen = torch.zeros(1024, dtype=torch.int32, device=gpu.device)
            torch.cuda._compile_kernel(source, "mark")((65536, 1, 1), (256, 1, 1), [seen])
            used.append(set(seen.nonzero().flatten().tolist()))
        assert 0 < len(used[-1]) <= round(partition.share * gpu.sm_count)
    assert used[0].isdisjoint(used[1])


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_a_recurring_shape_becomes_a_graph_that_follows_its_input(gpu, precision):
    runner = TorchGpuRunner(SmallNet(), gpu, precision, capture=True)
    for seed in range(WARM_RUNS + 3):
        inputs = small_inputs(seed=seed)
        assert outputs_close(runner(*inputs), SmallNet().answer(*inputs), "f16")
    assert len(runner._recordings) == 1


def test_partitions_run_one_model_at_once_each_with_its_own_graph(gpu, partitions):
    module = SmallNet()
    runner = TorchGpuRunner(module, gpu, "f16", capture=True)

    def work(partition):
        with partition.enter():
            jobs = [small_inputs(seed=seed) for seed in range(50)]
            return all(outputs_close(runner(*job), module.answer(*job), "f16") for job in jobs)

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(work, partitions))
    assert len(runner._recordings) == 2


def test_it_keeps_answering_when_memory_runs_out(gpu):
    module, inputs = SmallNet(width=64), small_inputs(16, side=256)
    runner = TorchGpuRunner(module, gpu, "f32", capture=True)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved(gpu.index) + (200 << 20)
    torch.cuda.set_per_process_memory_fraction(room / gpu.memory_bytes, gpu.index)
    try:
        with pytest.raises(GpuMemoryError):
            runner(*inputs)
        answer = Recovering(runner, TorchRunner(module))(*inputs)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, gpu.index)
    assert outputs_close(answer, module.answer(*inputs), "f16")


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_onnx_runtime_runs_inside_a_partition(gpu, partitions, precision, tmp_path):
    if precision not in gpu_precisions():
        pytest.skip("needs onnxruntime-gpu, and TensorRT for f16")
    module, path = torch.nn.Conv2d(3, 8, 3), tmp_path / "net.onnx"
    batch = np.random.default_rng(0).random((3, 3, 32, 32), np.float32)
    path.write_bytes(to_onnx(module, [batch], dynamic_batch=True))
    runner = OnnxGpuRunner(path, gpu, precision, (4, 3, 32, 32), tmp_path / "engines")
    with partitions[0].enter():
        assert outputs_close(runner(batch), TorchRunner(module)(batch), "f16")


def test_a_trunk_moves_to_the_gpu_by_itself(tmp_path):
    source, crops = "timm/resnet18.a1_in1k", dead_leaves(5, 64, 64, seed=3)
    trunk = load_trunk(ClassifierManifest("r", source), tmp_path)
    on_cpu = load_trunk(
        ClassifierManifest("r", source, backend="torch", instances=ON_CPU), tmp_path
    )
    assert trunk.target.device == "cuda:0"
    assert outputs_close(trunk.features(crops, 2), on_cpu.features(crops, 2), "f16")
