"""`driftline perf` against a real server, and the traces that its requests leave."""

import base64
import csv
import json
import re
import socket
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from driftline.outputs.traces.reader import read_traces
from tests.support.command import driftline, started
from tests.support.served import data_folder
from tests.support.tiny_models import yolo_file
from tests.support.waiting import eventually

TOKEN = "a-token-for-the-tests"
BRIEFLY = ("-p", 20, "-s", 1_000_000)
DOUBLE = """<ir_version: 8, opset_import: ["" : 17]>
double (float[N, W] x) => (float[N, W] y) { y = Add(x, x) }"""
SETTINGS = {
    "double": "",
    "traced": "",
    "choked": (
        "dynamic_batching {preferred_batch_size: 8 max_queue_delay_microseconds: 20000 "
        "default_queue_policy {max_queue_size: 2}}"
    ),
}


@dataclass
class Server:
    urls: dict[str, str]
    trace_file: Path

    def perf(self, *arguments, protocol="http", status=0, token=TOKEN):
        where = "-u", self.urls[protocol], "-i", protocol
        return driftline("perf", *where, *BRIEFLY, *arguments, status=status, DRIFTLINE_TOKEN=token)

    def traces(self, model):
        """Once there are a few of them."""

        def written():
            found = read_traces(self.trace_file)
            roots = [trace for trace in found.stages()[None] if trace.model == model]
            return roots[1:] and (found, roots)

        return eventually(written)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_cache):
    folder = tmp_path_factory.mktemp("perf")
    models, log, trace_file = folder / "models", folder / "log", folder / "trace.json"
    for name, settings in SETTINGS.items():
        (models / name / "1").mkdir(parents=True)
        onnx.save(onnx.parser.parse_model(DOUBLE), models / name / "1" / "model.onnx")
        (models / name / "config.pbtxt").write_text(f"max_batch_size: 8\n{settings}")
    (models / "patches").mkdir()
    detector = f"{{family: onnx, source: '{yolo_file(folder).source}', size: 160}}"
    (models / "patches" / "pipeline.yaml").write_text(
        f"stages: {{find: {{kind: detect, model: {detector}, objects: {{patch: {{}}}}}}}}"
    )
    ports = {"http": free_port(), "grpc": free_port()}
    with started(
        *("serve", "--no-sample", "--data-dir", data_folder(folder, model_cache)),
        *("--port", ports["http"], "--grpc-port", ports["grpc"], "--shared-memory"),
        *("--model-repository", models),
        *("--trace-file", trace_file, "--trace-rate", 3, "--trace-level", "TENSORS"),
        log=log,
        DRIFTLINE_TOKEN=TOKEN,
    ) as process:
        eventually(lambda: "is running" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield Server({name: f"127.0.0.1:{port}" for name, port in ports.items()}, trace_file)


@pytest.mark.parametrize(
    ("protocol", "flags"),
    [
        ("http", ()),
        ("http", ("--shared-memory", "system")),
        ("grpc", ()),
        ("grpc", ("--streaming", "--shared-memory", "system")),
    ],
)
def test_each_transport_gives_a_latency_split_for_each_concurrency(
    server, tmp_path, protocol, flags
):
    sweep = "-m", "double", "--shape", "x:16", "-b", 2, "--concurrency-range", "1:3:2"
    regions = set(Path("/dev/shm").glob("driftline-*"))
    report = server.perf(*sweep, *flags, "-f", tmp_path / "perf.csv", protocol=protocol).stdout

    rows = list(csv.DictReader((tmp_path / "perf.csv").read_text().splitlines()))
    assert sorted(row["Concurrency"] for row in rows) == ["1", "3"]
    for row in rows:
        assert float(row["Inferences/Second"]) > 0 < int(row["Server Compute Infer"])
        assert 0 < int(row["p50 latency"]) <= int(row["p99 latency"])
    inferences, requests = (
        int(re.search(rf"{name} count: (\d+)", report)[1])
        for name in ("Inference", "Successful request")
    )
    assert inferences == 2 * requests
    assert set(Path("/dev/shm").glob("driftline-*")) <= regions


def test_windows_that_never_agree_are_said_to_and_still_saved(server, tmp_path):
    flags = "-m", "double", "--shape", "x:1", "-s", 0, "-r", 4, "-v"
    done = server.perf(*flags, "--plot", tmp_path / "perf.svg", status=1)
    assert done.stdout.count("Pass [") == 4
    assert "Failed to obtain stable measurement within 4" in done.stderr
    assert "Inferences a second" in (tmp_path / "perf.svg").read_text()


@pytest.mark.parametrize(("protocol", "flags"), [("http", ()), ("grpc", ("--streaming",))])
def test_overload_is_counted_and_does_not_stop_the_run(server, protocol, flags):
    crowd = "-m", "choked", "--shape", "x:1", "--concurrency-range", 6
    assert "Refused as overload" in server.perf(*crowd, *flags, protocol=protocol).stdout


def test_a_files_sequences_arrive_in_order_and_one_in_three_is_traced(server, tmp_path):
    steps = [{"x": {"content": [n] * n, "shape": [n]}} for n in (1, 2, 3, 4)]
    (tmp_path / "data.json").write_text(json.dumps({"data": [steps]}))
    server.perf("-m", "traced", "--input-data", tmp_path / "data.json")
    found, (first, second, *_) = server.traces("traced")

    assert found.tensors[second.id] == [
        "TENSOR_QUEUE_INPUT x FP32 [1,4]: 4.0,4.0,4.0,4.0",
        "TENSOR_BACKEND_OUTPUT y FP32 [1,4]: 8.0,8.0,8.0,8.0",
    ]
    assert (first.details["status"], first.details["batch_size"]) == ("ok", 1)
    assert " ".join(first.timestamps) == (
        "HTTP_RECV_START HTTP_RECV_END REQUEST_START QUEUE_START COMPUTE_START COMPUTE_INPUT_END "
        "COMPUTE_OUTPUT_START COMPUTE_END REQUEST_END HTTP_SEND_START HTTP_SEND_END"
    )


def test_a_pipeline_takes_a_picture_and_its_stages_are_linked(server, tmp_path):
    picture = base64.b64encode(cv2.imencode(".png", np.zeros((120, 160, 3), np.uint8))[1])
    (tmp_path / "data.json").write_text(
        json.dumps({"data": [{"image": {"b64": picture.decode()}}]})
    )
    server.perf("-m", "patches", "--input-data", tmp_path / "data.json", protocol="grpc")
    found, (call, *_) = server.traces("patches")

    stages = found.stages()
    (decode,) = stages[call.id]
    assert [decode.model, *(stage.model for stage in stages[decode.id])] == ["decode", "find"]
    assert {"GRPC_WAITREAD_START", "GRPC_SEND_END"} <= call.timestamps.keys()


@pytest.mark.parametrize(
    ("protocol", "arguments", "token", "cause"),
    [
        ("http", ("-m", "double"), "a-wrong-token", "--token"),
        ("grpc", ("-m", "double"), "a-wrong-token", "--token"),
        ("http", ("-m", "absent"), TOKEN, "unknown model"),
        ("http", ("-m", "patches"), TOKEN, "The server answered 400"),
    ],
)
def test_a_mistake_gets_one_message(server, protocol, arguments, token, cause):
    message = server.perf(*arguments, protocol=protocol, token=token, status=2).stderr
    assert cause in message
    assert token not in message


def test_the_other_protocols_port_is_named_as_the_cause(server):
    for protocol, url in zip(server.urls, reversed(server.urls.values()), strict=True):
        assert "-u" in driftline("perf", "-m", "double", "-i", protocol, "-u", url, status=2).stderr
