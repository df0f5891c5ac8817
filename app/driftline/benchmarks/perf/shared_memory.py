"""Moves a workload's tensors into shared memory, so that only their places are sent."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing.shared_memory import SharedMemory
from typing import Any

import numpy as np

from driftline.benchmarks.perf.client import Client, ServerError
from driftline.benchmarks.perf.inputs import InputData
from driftline.benchmarks.perf.model import ModelInfo, PerfRequest, Place
from driftline.domain.errors import ConfigError

_ALIGNMENT = 64


@contextmanager
def shared(
    client: Client,
    kind: str,
    model: ModelInfo,
    workload: InputData,
    batch_size: int,
    spare_bytes: int,
) -> Iterator[InputData]:
    """`spare_bytes` is the room for one item of an output whose size is not known beforehand.

    Nothing reads the outputs, so all requests write to the same place.
    """
    region = f"driftline-{secrets.token_hex(6)}"
    contents = bytearray()

    def place(data: bytes) -> Place:
        contents.extend(bytes(-len(contents) % _ALIGNMENT))
        contents.extend(data)
        return Place(region, len(contents) - len(data), len(data))

    outputs = {
        name: place(bytes((port.size_bytes(port.shape) or spare_bytes) * batch_size))
        for name, port in model.outputs.items()
    }

    def moved(request: PerfRequest) -> PerfRequest:
        inputs = {name: place(tensor.data) for name, tensor in request.inputs.items()}
        return replace(request, input_places=inputs, output_places=outputs)

    streams = [[moved(request) for request in stream] for stream in workload.streams]
    with ExitStack() as stack:
        allocate = _in_cuda_memory if kind == "cuda" else _in_system_memory
        description = allocate(stack, region, contents)
        client.register(kind, region, {**description, "byte_size": len(contents)})
        try:
            yield replace(workload, streams=streams)
        finally:
            with suppress(ServerError):  # What ended the run matters more.
                client.unregister(kind, region)


def _in_system_memory(stack: ExitStack, region: str, contents: bytearray) -> dict[str, Any]:
    # A full /dev/shm shows only as SIGBUS, on the first write to a page.
    with suppress(FileNotFoundError):
        if shutil.disk_usage("/dev/shm").free < len(contents):
            raise ConfigError(
                f"/dev/shm has no room for {len(contents)} bytes. Enlarge it, or send less data."
            )
    try:
        memory = SharedMemory(region, create=True, size=len(contents))
    except OSError as error:
        raise ConfigError(
            f"Cannot create shared memory: {error.strerror}. Leave out --shared-memory."
        ) from None
    stack.callback(memory.unlink)
    stack.callback(memory.close)
    assert memory.buf is not None
    memory.buf[: len(contents)] = contents
    return {"key": f"/{region}", "offset": 0}


def _in_cuda_memory(stack: ExitStack, region: str, contents: bytearray) -> dict[str, Any]:
    try:
        from tritonclient.utils import cuda_shared_memory as cuda

        memory = cuda.create_shared_memory_region(region, len(contents), 0)
    except Exception:  # A missing package, driver and device each raise something else.
        raise ConfigError(
            "CUDA shared memory needs an NVIDIA GPU and `pip install 'tritonclient[cuda]'`. "
            "Without them, use --shared-memory system."
        ) from None
    stack.callback(cuda.destroy_shared_memory_region, memory)
    cuda.set_shared_memory_region(memory, [np.frombuffer(contents, np.uint8)])
    return {"raw_handle": {"b64": cuda.get_raw_handle(memory).decode()}, "device_id": 0}
