import gzip
import json
import socket

import grpc
import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from tests.support.waiting import LIMIT_S

GOOD = {"name": "index", "datatype": "INT64", "shape": [1, 1], "data": [1]}
BINARY = {"name": "index", "datatype": "INT64", "shape": [1, 1]}


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ("conv", lambda x: x[:, :2], "unexpected shape"),
        ("conv", lambda x: x[:0], "batch size is 0"),
        ("conv", lambda x: np.tile(x, (5, 1, 1, 1)), "batch size is 10"),
        ("conv", lambda x: x.astype(np.float64), "expects FP32"),
        ("nothing", np.copy, "unknown model"),
        ("damaged", np.copy, "is not an ONNX model"),
    ],
)
def test_a_request_that_does_not_suit_its_model_is_told_why(client, pixels, model, change, message):
    with pytest.raises(InferenceServerException, match=message) as error:
        client.ask(model, {"pixels": change(pixels)})
    refusals = ("400", "404", "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION")
    assert error.value.status().endswith(refusals)


def test_a_wrong_byte_count_or_output_is_refused(client, pixels):
    (given,) = client.inputs({"pixels": pixels})
    with pytest.raises(InferenceServerException, match="'nothing' is unknown"):
        client.infer("conv", [given], outputs=[client.api.InferRequestedOutput("nothing")])
    given.set_shape([2, 3, 10, 1 << 30])
    with pytest.raises(InferenceServerException, match="has 2880 bytes"):
        client.infer("conv", [given])


def test_an_oversized_request_is_refused_and_the_next_is_served(client, pixels):
    with pytest.raises(InferenceServerException, match=r"413|RESOURCE_EXHAUSTED"):
        client.ask("conv", {"pixels": np.zeros((1, 3, 1200, 1200), np.float32)})
    assert client.ask("conv", {"pixels": pixels}).as_numpy("scores").shape == (2, 4)


def test_a_small_body_that_unpacks_to_an_oversized_one_is_refused(web):
    body, headers = gzip.compress(bytes(17 << 20)), {"Content-Encoding": "gzip"}
    assert web.post("/v2/models/conv/infer", content=body, headers=headers).status_code == 413
    assert web.post("/v2/models/conv/infer", content=body[:99], headers=headers).status_code == 400


@pytest.mark.parametrize(
    "body",
    [
        [],
        {},
        {"inputs": 3},
        {"inputs": [None]},
        {"inputs": [GOOD, GOOD]},
        {"inputs": [BINARY]},
        {"inputs": [GOOD], "id": 7},
        {"inputs": [GOOD], "outputs": ["value"]},
        {"inputs": [GOOD], "parameters": {"timeout": -1}},
        {"inputs": [GOOD], "parameters": {"priority": "high"}},
        *(
            {"inputs": [GOOD | change]}
            for change in (
                {"shape": [1, "1"]},
                {"shape": [-1, 1]},
                {"shape": None},
                {"datatype": "INT63"},
                {"name": ["index"]},
                {"data": [1, 2]},
                {"data": [1] * 40_000},
                {"data": [1.5]},
                {"data": ["1"]},
                {"data": [True]},
                {"data": [None]},
                {"data": [1 << 63]},
                {"data": [[1], 2]},
                {"data": 1},
                {"parameters": {"binary_data_size": 8}},
                {"parameters": {"shared_memory_region": "nowhere"}},
            )
        ),
    ],
)
def test_a_malformed_body_gets_the_protocols_error(web, body):
    reply = web.post("/v2/models/fours/infer", json=body)
    assert (reply.status_code, list(reply.json())) == (400, ["error"])


@pytest.mark.parametrize(
    ("tail", "stated"),
    [(7, None), (9, None), (8, "0"), (8, "-1"), (8, "many"), (8, "9999"), (8, "12")],
)
def test_binary_data_must_be_as_long_as_the_body_says(web, tail, stated):
    header = json.dumps({"inputs": [BINARY | {"parameters": {"binary_data_size": 8}}]}).encode()
    headers = {"Inference-Header-Content-Length": stated or str(len(header))}
    reply = web.post("/v2/models/fours/infer", content=header + bytes(tail), headers=headers)
    assert (reply.status_code, list(reply.json())) == (400, ["error"])


def test_an_unknown_route_gets_the_protocols_error(web):
    replies = web.get("/v2/nothing"), web.post("/v2/models/conv"), web.delete("/v2/models/conv")
    assert [each.status_code for each in replies] == [404, 404, 405]
    assert all(each.json()["error"] for each in replies)


def test_a_strangers_body_is_not_waited_for(triton):
    host, port = triton.url.removeprefix("http://").split(":")
    with socket.create_connection((host, port), LIMIT_S) as link:
        link.sendall(b"POST /v2/health/live HTTP/1.1\r\nhost: a\r\ncontent-length: 999\r\n\r\n")
        assert link.recv(12) == b"HTTP/1.1 404"


def test_bytes_that_are_no_grpc_message_are_refused(connect):
    client = connect("grpc")
    infer = client.stock._channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    with pytest.raises(grpc.RpcError) as error:
        infer(b"\xff\xff", metadata=client.headers.items())
    assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT
