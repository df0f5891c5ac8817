import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException, shared_memory

from driftline.api.v2.shared_memory import SharedMemory, SystemRegion
from driftline.domain.serving import RequestError
from driftline.inference.cuda.devices import find_gpus
from tests.support.model_repository import CONV, onnx_runtime_says

KEY = f"/driftline-test-{os.getpid()}"
SIZE = 4096
SCORES_AT = 3200


@pytest.fixture
def region(client, pixels):
    handle = shared_memory.create_shared_memory_region("both", KEY, SIZE)
    shared_memory.set_shared_memory_region(handle, [pixels], offset=64)
    client.register_system_shared_memory("both", KEY, SIZE - 32, offset=32)
    yield handle
    client.unregister_system_shared_memory()
    shared_memory.destroy_shared_memory_region(handle)


def infer(client, pixels, source=(2880, 32), target=(32, SCORES_AT - 32)):
    given = client.api.InferInput("pixels", pixels.shape, "FP32")
    given.set_shared_memory("both", *source)
    scores, maps = (client.api.InferRequestedOutput(name) for name in ("scores", "maps"))
    scores.set_shared_memory("both", *target)
    return client.infer("conv", [given], outputs=[scores, maps])


def test_tensors_pass_through_shared_memory_beside_those_that_do_not(client, region, pixels):
    expected, result = onnx_runtime_says(CONV, pixels=pixels), infer(client, pixels)
    scores = shared_memory.get_contents_as_numpy(region, np.float32, [2, 4], SCORES_AT).copy()
    np.testing.assert_array_equal(scores, expected["scores"])
    np.testing.assert_array_equal(result.as_numpy("maps"), expected["maps"])

    status = client.get_system_shared_memory_status("both")
    assert (status[0] if client.is_http else status["regions"]["both"])["key"] == KEY
    assert not client.get_cuda_shared_memory_status()
    client.unregister_system_shared_memory("both")
    assert not client.get_system_shared_memory_status()
    with pytest.raises(InferenceServerException, match="Register it first"):
        infer(client, pixels)


def test_a_bad_range_is_refused(client, region, pixels):
    for ranges, message in (
        ({"source": (2880, 2000)}, "ends at 4880"),
        ({"source": (2880, -4)}, "not negative"),
        ({"source": (2000, 32)}, "has 2000 bytes"),
        ({"target": (32, 1 << 62)}, "ends at"),
        ({"target": (16, 0)}, "takes 32 bytes"),
    ):
        with pytest.raises(InferenceServerException, match=message):
            infer(client, pixels, **ranges)


def test_memory_that_shrinks_after_it_was_registered_does_no_harm(client, region, pixels):
    os.truncate(f"/dev/shm{KEY}", 100)
    with pytest.raises(InferenceServerException, match="has 100 bytes"):
        infer(client, pixels)


def test_only_shared_memory_that_is_there_can_be_registered(client, region, tmp_path):
    (tmp_path / "private").write_bytes(bytes(64))
    link = Path(f"/dev/shm{KEY}-link")
    link.symlink_to(tmp_path / "private")
    try:
        for name, key, size, message in (
            ("both", KEY, 8, "already registered"),
            ("other", KEY, SIZE + 1, "ends at"),
            ("other", f"{KEY}-missing", 8, "Unable to open"),
            ("other", f"{KEY}-link", 8, "Unable to open"),
            ("other", f"/../..{tmp_path}/private", 8, "no shared-memory key"),
        ):
            with pytest.raises(InferenceServerException, match=message):
                client.register_system_shared_memory(name, key, size)
    finally:
        link.unlink()
    with pytest.raises(InferenceServerException, match="no CUDA IPC handle"):
        client.register_cuda_shared_memory("other", "c2hvcnQ=", 0, 8)


def test_shared_memory_is_off_until_it_is_configured():
    with pytest.raises(RequestError, match="--shared-memory"):
        SharedMemory(enabled=False).register("system", "both", lambda: SystemRegion(KEY, 0, 8))


@pytest.mark.gpu
def test_tensors_pass_through_cuda_shared_memory(triton):
    if not find_gpus():
        pytest.skip("no CUDA device")
    # A process cannot open its own IPC handle, so the client is another.
    program = [sys.executable, "-m", "tests.support.cuda_client"]
    address = triton.url.removeprefix("http://")
    subprocess.run([*program, address, triton.settings.token], check=True, timeout=300)
