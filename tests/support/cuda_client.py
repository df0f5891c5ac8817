"""A program that calls the model `conv` through CUDA shared memory, and checks the answer."""

import sys

import numpy as np
import tritonclient.http as api
from tritonclient.utils import cuda_shared_memory as memory

import driftline  # noqa: F401  Switches ONNX Runtime's telemetry off.
from tests.support.model_repository import CONV, onnx_runtime_says


def main(address, token):
    client, headers = api.InferenceServerClient(address), {"Authorization": f"Bearer {token}"}
    pixels = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    region = memory.create_shared_memory_region("gpu", 4096, 0)
    memory.set_shared_memory_region(region, [pixels])
    client.register_cuda_shared_memory("gpu", memory.get_raw_handle(region), 0, 4096, headers)
    given = api.InferInput("pixels", pixels.shape, "FP32")
    given.set_shared_memory("gpu", pixels.nbytes)
    wanted = api.InferRequestedOutput("scores")
    wanted.set_shared_memory("gpu", 16)
    client.infer("conv", [given], outputs=[wanted], headers=headers)
    client.unregister_cuda_shared_memory(headers=headers)
    scores = memory.get_contents_as_numpy(region, np.float32, [1, 4])
    np.testing.assert_allclose(scores, onnx_runtime_says(CONV, pixels=pixels)["scores"], atol=1e-2)


if __name__ == "__main__":
    main(*sys.argv[1:])
