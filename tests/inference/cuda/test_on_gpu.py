"""The code that touches the device. `pytest -m gpu` runs these on a machine that has one.

All but the trunk's need only torch, transformers, NumPy, OpenCV and cuda-bindings.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch

from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.cuda.capture_policy import WARM_RUNS
from driftline.inference.cuda.card import card_of
from driftline.inference.cuda.devices import find_gpus
from driftline.inference.cuda.driver import Driver
from driftline.inference.cuda.partitions import Need, open_partitions
from driftline.inference.cuda.recovery import GpuMemoryError, Recovering
from driftline.inference.cuda.torch_runner import TorchGpuRunner
from driftline.inference.patterns import dead_leaves
from driftline.inference.student_runner import detect_together
from driftline.inference.training.student_trainer import StudentTrainer
from tests.support.random_students import assert_as_alone, batches, random_student, views
from tests.support.small_net import SmallNet, small_inputs

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not find_gpus(), reason="needs a CUDA device")]


@pytest.fixture(scope="module")
def gpu():
    return find_gpus()[0]


@pytest.fixture(scope="module")
def partitions(gpu):
    return open_partitions(gpu, [Need("serving", 3), Need("learning", 1, urgent=False)])


def close(actual, expected):
    return all(
        ours.shape == theirs.shape and np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)
        for ours, theirs in zip(actual, expected, strict=True)
    )


def graph_count(gpu, partition=None):
    with partition.enter() if partition else nullcontext(), card_of(gpu).working() as stream:
        return len(stream.graphs)


@contextmanager
def room_for(gpu, size_bytes):
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved(gpu.index) + size_bytes
    torch.cuda.set_per_process_memory_fraction(room / gpu.memory_bytes, gpu.index)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, gpu.index)


def test_the_driver_and_torch_describe_the_same_card(gpu):
    theirs = torch.cuda.get_device_properties(gpu.index)
    assert (gpu.name, gpu.sm_count) == (theirs.name, theirs.multi_processor_count)
    assert gpu.capability == (theirs.major, theirs.minor)


def test_torch_leaves_the_context_with_the_flags_that_ffmpeg_demands(gpu):
    from cuda.bindings import driver

    torch.ones(1, device=gpu.device)
    _, flags, active = driver.cuDevicePrimaryCtxGetState(driver.cuDeviceGet(gpu.index)[1])
    assert active and flags == int(driver.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC)


def test_nvml_sees_memory_being_taken_and_a_temperature(gpu):
    held = torch.empty(256 << 20, dtype=torch.uint8, device=gpu.device)
    reading = Driver().read(gpu)
    assert held.numel() <= reading.memory_used_bytes <= 2 * gpu.memory_bytes
    assert 0 < reading.temperature_c < 120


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
            launch(source, "mark", gpu, partition.stream, seen)
            used.append(set(seen.nonzero().flatten().tolist()))
        assert 0 < len(used[-1]) <= round(partition.share * gpu.sm_count)
    assert used[0].isdisjoint(used[1])


def launch(source, name, gpu, stream, tensor):
    """Through NVRTC itself, since torch's wrapper of it wants a CUDA toolkit for its headers."""
    from cuda.bindings import driver, nvrtc

    def checked(answer):
        assert int(answer[0]) == 0, answer[0]
        return answer[-1]

    program = checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    checked(nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_%d%d" % gpu.capability]))
    cubin = b" " * checked(nvrtc.nvrtcGetCUBINSize(program))
    checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    module = checked(driver.cuModuleLoadData(cubin))
    kernel = checked(driver.cuModuleGetFunction(module, name.encode()))
    arguments = (tensor.data_ptr(),), (ctypes.c_void_p,)
    checked(driver.cuLaunchKernel(kernel, 65536, 1, 1, 256, 1, 1, 0, stream, arguments, 0))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_batches_of_one_bucket_become_one_graph_that_follows_its_input(gpu, precision):
    runner, before = TorchGpuRunner(SmallNet(), gpu, precision, capture=True), graph_count(gpu)
    for seed in range(WARM_RUNS + 3):
        inputs = small_inputs(7 + seed % 2, seed=seed)
        assert close(runner(*inputs), SmallNet().answer(*inputs))
    assert graph_count(gpu) == before + 1


def test_partitions_run_one_model_at_once_each_with_its_own_graph(gpu, partitions):
    module = SmallNet()
    runner = TorchGpuRunner(module, gpu, "f16", capture=True)

    def work(partition):
        before = graph_count(gpu, partition)
        with partition.enter():
            jobs = [small_inputs(seed=seed) for seed in range(50)]
            assert all(close(runner(*job), module.answer(*job)) for job in jobs)
        return graph_count(gpu, partition) - before

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, partitions)) == [1, 1]


def test_a_transformers_detector_becomes_a_graph(gpu):
    import transformers

    class Boxes(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = transformers.RTDetrV2ForObjectDetection(transformers.RTDetrV2Config())

        def forward(self, pixels):
            return self.model(pixel_values=pixels).pred_boxes

    runner, before = TorchGpuRunner(Boxes(), gpu, "f16", capture=True), graph_count(gpu)
    pixels = np.random.default_rng(0).random((1, 3, 320, 320), np.float32)
    answers = [runner(pixels) for _ in range(WARM_RUNS + 1)]
    assert graph_count(gpu) == before + 1
    assert close(answers[-1], answers[0])


def test_models_with_graphs_answer_right_while_they_evict_each_other(gpu, partitions):
    modules = [SmallNet(seed) for seed in range(3)]
    runners = [TorchGpuRunner(module, gpu, "f32", capture=True) for module in modules]
    memory = card_of(gpu).memory
    before = memory.figures()

    def work(partition):
        for turn in np.random.default_rng(partition.stream).integers(3, size=20).repeat(5):
            inputs = small_inputs(seed=turn)
            with partition.enter():
                assert close(runners[turn](*inputs), modules[turn].answer(*inputs))

    memory.limit(runners[0].weights.original.nbytes)
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, partitions))
    finally:
        memory.limit(before.budget_bytes)
    assert memory.figures().evictions > before.evictions
    assert any(each.weights.pinned is not None for each in runners)
    assert all(each.weights.pinned is None or each.weights.pinned.is_pinned() for each in runners)


def test_students_share_a_batch_on_the_card(gpu, partitions):
    students = [random_student(seed) for seed in range(5)]
    with partitions[0].enter():
        assert_as_alone(detect_together(students, *views(students)), students)
    assert all(student.on(card_of(gpu)).on_card.is_cuda for student in students)


def test_training_lowers_the_loss_while_its_steps_move_between_partitions(partitions):
    trainer, losses = StudentTrainer(1, None), []
    for step, batch in enumerate(batches(40)):
        with partitions[step % 2].enter():
            losses.append(trainer.step(batch))
            assert torch.cuda.current_stream().query()
    assert trainer._net.head.weight.is_cuda
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
    assert not any(value.is_cuda for value in trainer.snapshot().values())


def test_it_keeps_answering_when_memory_runs_out(gpu):
    module, inputs = SmallNet(width=64), small_inputs(16, side=256)
    runner = TorchGpuRunner(module, gpu, "f32", capture=True)
    with room_for(gpu, 200 << 20):
        with pytest.raises(GpuMemoryError):
            runner(*inputs)
        answer = Recovering(runner, TorchRunner(module))(*inputs)
    assert close(answer, module.answer(*inputs))


def test_it_keeps_learning_when_memory_runs_out(gpu, partitions, caplog):
    trainer = StudentTrainer(1, None)
    with room_for(gpu, 0), partitions[1].enter():
        losses = [trainer.step(batch) for batch in batches(10, size=64)]
    assert "Training on the CPU" in caplog.text
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_onnx_runtime_runs_inside_a_partition(gpu, partitions, precision, tmp_path):
    pytest.importorskip("onnxruntime")
    from driftline.inference.cuda.onnx_runner import OnnxGpuRunner, gpu_precisions
    from tests.support.tiny_models import to_onnx

    if precision not in gpu_precisions():
        pytest.skip("needs onnxruntime-gpu, and TensorRT for f16")
    module, path = torch.nn.Conv2d(3, 8, 3), tmp_path / "net.onnx"
    batch = np.random.default_rng(0).random((3, 3, 32, 32), np.float32)
    path.write_bytes(to_onnx(module, [batch], dynamic_batch=True))
    runner = OnnxGpuRunner(path, gpu, precision, (4, 3, 32, 32), tmp_path / "engines")
    with partitions[0].enter():
        assert close(runner(batch), TorchRunner(module)(batch))


def test_a_trunk_moves_to_the_gpu_by_itself(tmp_path):
    from driftline.domain.manifests import ClassifierManifest
    from driftline.inference.trunks.trunk import load_trunk
    from tests.support.tiny_models import ON_CPU

    source, crops = "timm/resnet18.a1_in1k", dead_leaves(5, 64, 64, seed=3)
    trunk = load_trunk(ClassifierManifest("r", source), tmp_path)
    on_cpu = load_trunk(
        ClassifierManifest("r", source, backend="torch", instances=ON_CPU), tmp_path
    )
    assert trunk.target.device == "cuda:0"
    assert close(trunk.features(crops, 2), on_cpu.features(crops, 2))
