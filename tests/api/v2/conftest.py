"""One server for the protocol's tests, and the stock client for each way of reaching it."""

import socket
import time
from functools import partial

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

from driftline.api.settings import V2Settings
from tests.support.model_repository import CONV, LOOKUP, SPIN, add_model, echo
from tests.support.served import Served, data_folder
from tests.support.waiting import eventually

TOKEN = "the-admin-token"
KINDS = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float double string"

CONV_TENSORS = """
platform: "onnxruntime_onnx"
max_batch_size: 8
input [ { name: "pixels", data_type: TYPE_FP32, format: FORMAT_NCHW, dims: [ 3, -1, -1 ] } ]
output [
  { name: "maps", data_type: TYPE_FP32, dims: [ 4, -1, -1 ] },
  { name: "scores", data_type: TYPE_FP32, dims: [ 4 ], label_filename: "labels.txt" }
]
"""
LOOKUP_TENSORS = """
backend: "onnxruntime"
max_batch_size: 8
input [ { name: "index", data_type: TYPE_INT64, dims: [ 1 ], reshape: { shape: [ ] } } ]
output [ { name: "value", data_type: TYPE_FP32, dims: [ 1 ], reshape: { shape: [ ] } } ]
"""
MODELS = {
    "conv": (
        CONV,
        CONV_TENSORS
        + """version_policy { all { } }  response_cache { enable: true }
        parameters { key: "Trained On" value { string_value: "yard 007" } }
        optimization { execution_accelerators { gpu_execution_accelerator { name: "cuda" } } }""",
    ),
    "fast": (
        CONV,
        CONV_TENSORS
        + """optimization { execution_accelerators { cpu_execution_accelerator: [
             { name: "openvino" } ] } }
        model_warmup [ { name: "noise", batch_size: 2, inputs { key: "pixels", value {
            data_type: TYPE_FP32, dims: [ 3, 8, 8 ], random_data: true } } } ]""",
    ),
    "echo": (echo(*KINDS.split()), None),
    "fours": (
        LOOKUP,
        LOOKUP_TENSORS
        + "dynamic_batching { preferred_batch_size: [ 4 ] max_queue_delay_microseconds: 90000000 }",
    ),
    "delayed": (
        LOOKUP,
        LOOKUP_TENSORS
        + "dynamic_batching { preferred_batch_size: [ 4 ] max_queue_delay_microseconds: 200000 }",
    ),
    "three": (SPIN, "max_batch_size: 0  instance_group [ { count: 3, kind: KIND_CPU } ]"),
    "narrow": (
        SPIN,
        """instance_group [ { count: 1 } ]
        dynamic_batching { priority_levels: 3 default_priority_level: 2
                           default_queue_policy { max_queue_size: 2 } }""",
    ),
    "impatient": (
        SPIN,
        """instance_group [ { count: 1 } ]
        dynamic_batching { default_queue_policy { default_timeout_microseconds: 1000 } }""",
    ),
    "stateful": (LOOKUP, LOOKUP_TENSORS + "sequence_batching { }"),
    "damaged": (LOOKUP, LOOKUP_TENSORS),
}


class Client:
    """The stock client, with a token on every call and answers as plain values."""

    def __init__(self, api, address, token):
        self.api, self.is_http = api, api is tritonclient.http
        settings = {"concurrency": 8, "network_timeout": 300} if self.is_http else {}
        self.stock = api.InferenceServerClient(address, **settings)
        self.headers = {"authorization": f"Bearer {token}"} if token else None

    def __getattr__(self, name):
        describes = name.startswith("get_") and not self.is_http
        extra = {"as_json": True} if describes else {}
        return partial(getattr(self.stock, name), headers=self.headers, **extra)

    def inputs(self, arrays, **how):
        inputs = []
        for name, array in arrays.items():
            each = self.api.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
            inputs.append(each.set_data_from_numpy(array, **how))
        return inputs

    def ask(self, model, arrays, **settings):
        return self.infer(model, self.inputs(arrays), **settings)

    def states(self):
        index = self.get_model_repository_index()
        return {each["name"]: each for each in (index if self.is_http else index["models"])}


class Calls(list):
    """An observer that keeps the calls of this test. The last test's may still be ending."""

    def __init__(self):
        self._since_ns = time.monotonic_ns()

    def call(self, call):
        if call.receive_start_ns >= self._since_ns:
            self.append(call)

    def batch(self, *_):
        pass

    def step(self, *_):
        pass


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, (graph, config) in MODELS.items():
        model = add_model(folder, name, graph, config, (1, 3) if name == "conv" else (1,))
        (model / "labels.txt").write_text("north\neast\nsouth\nwest\n")
    (folder / "damaged/1/model.onnx").write_bytes(b"not a model")
    return folder


@pytest.fixture(scope="package")
def triton(tmp_path_factory, model_cache, repository):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    data = data_folder(tmp_path_factory.mktemp("site"), model_cache)
    v2 = V2Settings(port, shared_memory=True, max_request_mb=16)
    with Served(data, repository, cores=2, token=TOKEN, v2=v2) as served:
        with served.client() as stranger:
            eventually(lambda: stranger.get("/v2/health/ready").is_success)
        yield served


@pytest.fixture
def connect(triton):
    clients = []

    def connect(protocol, token=TOKEN):
        http = triton.url.removeprefix("http://")
        address = http if protocol == "http" else f"127.0.0.1:{triton.settings.v2.grpc_port}"
        clients.append(Client(getattr(tritonclient, protocol), address, token))
        return clients[-1]

    yield connect
    for each in clients:
        each.stock.close()


@pytest.fixture(params=["http", "grpc"])
def protocol(request):
    return request.param


@pytest.fixture
def client(connect, protocol):
    return connect(protocol)


@pytest.fixture(scope="package")
def web(triton):
    """For what the stock client would not send."""
    with triton.client(TOKEN) as client:
        yield client


@pytest.fixture
def calls(triton):
    dispatcher = triton.engine.dispatcher
    dispatcher.observer = Calls()
    yield dispatcher.observer
    dispatcher.observer = None


@pytest.fixture
def pixels():
    return np.random.default_rng(0).random((2, 3, 10, 12), np.float32)
