"""What every backend promises."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from driftline.domain.errors import ModelError
from driftline.inference.backends import registry
from driftline.inference.backends.architecture import Architecture
from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.backends.registry import available_backends, get_backend
from driftline.inference.profiler import outputs_close
from tests.support.small_net import SmallNet, small_inputs
from tests.support.tiny_models import to_onnx

ONNX_BACKENDS = [name for name in available_backends() if name != "torch"]


def compile_module(backend, module, examples, *, dynamic_batch=False, callers=1):
    if backend.name == "torch":
        return TorchRunner(module)
    model = to_onnx(module, examples, dynamic_batch=dynamic_batch)
    return backend.compile_onnx(model, callers=callers)


@pytest.fixture(params=available_backends(), scope="module")
def backend(request):
    return get_backend(request.param)


@pytest.fixture(scope="module")
def runner(backend):
    return compile_module(backend, SmallNet(), small_inputs(), dynamic_batch=True, callers=2)


@pytest.fixture(scope="module")
def heavy(backend):
    inputs = small_inputs(side=160)
    compiled = compile_module(backend, SmallNet(width=96), inputs)
    compiled(*inputs)
    return lambda: compiled(*inputs)


@pytest.mark.parametrize("batch", [1, 3])
def test_it_answers_as_the_module_does_in_evaluation_mode(runner, batch):
    inputs = small_inputs(batch, seed=1)
    assert outputs_close(runner(*inputs), SmallNet().answer(*inputs))


def test_it_takes_strided_and_read_only_arrays(runner):
    pictures, offsets = small_inputs()
    offsets.flags.writeable = False
    flipped = pictures[..., ::-1]
    assert outputs_close(runner(flipped, offsets), SmallNet().answer(flipped.copy(), offsets))


def test_a_later_call_leaves_an_earlier_answer_alone(runner):
    first = runner(*small_inputs(seed=1))
    runner(*small_inputs(seed=2))
    assert outputs_close(first, SmallNet().answer(*small_inputs(seed=1)))


def test_a_compiled_architecture_is_a_snapshot_that_further_training_does_not_change(backend):
    module, inputs = SmallNet().train(), small_inputs()
    compiled = Architecture(module, inputs, backend=backend.name).compile(module.state_dict())
    with torch.no_grad():
        module.body[0].weight.zero_()
    assert module.training
    assert outputs_close(compiled(*inputs), SmallNet().answer(*inputs))


def test_more_threads_than_it_was_built_for_each_get_their_own_answer(runner):
    jobs = [small_inputs(1 + seed % 3, seed=seed) for seed in range(60)]
    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(lambda inputs: runner(*inputs), jobs))
    module = SmallNet()
    assert all(outputs_close(a, module.answer(*job)) for a, job in zip(answers, jobs, strict=True))


def test_the_work_is_done_by_the_calling_thread_which_stays_unpinned(heavy):
    def measure():
        affinity = getattr(os, "sched_getaffinity", lambda _: None)
        cores, own, total = affinity(0), time.thread_time(), time.process_time()
        while time.process_time() - total < 0.2:
            heavy()
        return (time.thread_time() - own) / (time.process_time() - total), affinity(0) == cores

    with ThreadPoolExecutor(1) as pool:
        own_share, same_cores = pool.submit(measure).result()
    assert own_share > 0.8
    assert same_cores


def test_python_threads_run_while_it_computes(heavy):
    started, noticed = threading.Event(), threading.Event()
    watcher = threading.Thread(target=lambda: (started.wait(), noticed.set()))
    watcher.start()
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL away, so only a release lets the watcher run.
    sys.setswitchinterval(1000)
    try:
        started.set()
        ran_meanwhile = any(heavy() and noticed.is_set() for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
    watcher.join()
    assert ran_meanwhile


def test_an_architecture_takes_new_weights_without_another_trace(backend):
    architecture = Architecture(SmallNet(), small_inputs(), backend=backend.name)
    modules, inputs = [SmallNet(1), SmallNet(2)], small_inputs(seed=1)
    runners = [architecture.compile(module.state_dict()) for module in modules]
    for module, compiled in zip(modules, runners, strict=True):
        assert outputs_close(compiled(*inputs), module.answer(*inputs))
    with pytest.raises(ValueError, match=r"body\.0\.weight"):
        architecture.compile(SmallNet(width=4).state_dict())


@pytest.mark.parametrize("name", ONNX_BACKENDS)
def test_an_exported_file_runs(name, tmp_path):
    path, inputs = tmp_path / "net.onnx", small_inputs(2)
    path.write_bytes(to_onnx(SmallNet(), small_inputs(), dynamic_batch=True))
    answer = get_backend(name).compile_onnx(path)(*inputs)
    assert outputs_close(answer, SmallNet().answer(*inputs))
    assert all(isinstance(output, np.ndarray) for output in answer)


def test_a_file_that_it_cannot_run_is_named_in_one_line(backend, tmp_path):
    path = tmp_path / "notes.onnx"
    path.write_text("not a model")
    with pytest.raises(ModelError, match=r"notes\.onnx") as caught:
        backend.compile_onnx(path)
    assert "\n" not in str(caught.value)


def test_without_openvino_the_default_is_onnx_runtime(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda name: None if name == "openvino" else name)
    assert get_backend().name == "onnxruntime"
    with pytest.raises(ModelError, match="pip install openvino"):
        get_backend("openvino")
