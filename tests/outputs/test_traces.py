import errno
import json
import os

import numpy as np
import pytest

from driftline.domain.errors import ConfigError, StorageError
from driftline.outputs.traces import writer
from driftline.outputs.traces.perfetto import to_perfetto
from driftline.outputs.traces.reader import read_traces
from driftline.outputs.traces.records import INPUT, Run, Tensor, Trace
from driftline.outputs.traces.settings import TraceSettings, trace_settings
from driftline.outputs.traces.summary import summarise, trace_lines
from driftline.outputs.traces.writer import TraceWriter

MICROSECONDS = {
    "HTTP_RECV_START": 0,
    "HTTP_RECV_END": 20,
    "REQUEST_START": 50,
    "QUEUE_START": 60,
    "COMPUTE_START": 160,
    "COMPUTE_INPUT_END": 170,
    "COMPUTE_OUTPUT_START": 470,
    "COMPUTE_END": 475,
    "REQUEST_END": 480,
    "HTTP_SEND_START": 490,
    "HTTP_SEND_END": 500,
}


def request(number, start_us=0, **fields):
    times = {name: (start_us + us) * 1000 for name, us in MICROSECONDS.items()}
    return Trace(number, "simple", 1, times, **fields)


def written(path, *entries, **limits):
    out = TraceWriter(path, **limits)
    for entry in entries:
        out.write([entry])
    out.close()
    return out


def test_a_trace_is_written_in_tritons_form(tmp_path):
    numbers = Tensor(INPUT, "x", np.array([[0.5, 0.1]], np.float32))
    strings = Tensor(INPUT, "y", np.array([b"cat", b"\xff\xd8\xff"], object))
    written(tmp_path / "t.json", request(7, request_id="a", tensors=[numbers, strings]))

    times, header, x, y = json.loads((tmp_path / "t.json").read_text())
    assert header == {"id": 7, "model_name": "simple", "model_version": 1, "request_id": "a"}
    assert times["timestamps"][1] == {"name": "HTTP_RECV_END", "ns": 20_000}
    tensor = {"name": "x", "data": "0.5,0.1", "shape": "1,2", "dtype": "FP32"}
    assert x == {"id": 7, "activity": "TENSOR_QUEUE_INPUT", "tensor": tensor}
    assert (y["tensor"]["data"], y["tensor"]["dtype"]) == ('"cat","(3 bytes)"', "BYTES")


def test_the_summary_of_a_file_with_a_record_for_each_timestamp_splits_the_time(tmp_path):
    records = [{"id": 1, "model_name": "simple", "model_version": 1}]
    for name, us in MICROSECONDS.items():
        records.append({"id": 1, "timestamps": [{"name": name, "ns": us * 1000}]})
    (tmp_path / "t.json").write_text(json.dumps(records, indent=2))

    found = read_traces(tmp_path / "t.json")
    (group,) = summarise(found, found.traces)

    assert (group["origin"], group["count"]) == ("HTTP requests", 1)
    assert {name: span["avg"] for name, span in group["spans_us"].items()} == {
        "Total": 500,
        "Receive": 20,
        "Handler": 430,
        "Send": 10,
        "Overhead": 40,
        "Queue": 100,
        "Compute": 315,
        "Handler overhead": 15,
        "Input": 10,
        "Infer": 300,
        "Output": 5,
    }


def test_a_file_cut_anywhere_gives_the_traces_before_the_cut(tmp_path):
    written(tmp_path / "t.json", request(1), request(2))
    whole = (tmp_path / "t.json").read_bytes()
    first_ends = whole.index(b',\n{"id":2')
    for size in range(first_ends, whole.rindex(b"}"), 7):
        (tmp_path / "cut.json").write_bytes(whole[:size] + bytes(size % 2))
        found = read_traces(tmp_path / "cut.json")
        assert [trace.id for trace in found.traces] == [1]
        assert found.cut_at_line


@pytest.mark.parametrize("text", ["", "a,b\n", '{"id": 1}', "[1]", '[{"id":1,"timestamps":[3]}]'])
def test_another_kind_of_file_is_refused(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(ConfigError, match="--trace-file"):
        read_traces(tmp_path / "t.json")


def test_a_full_file_and_an_earlier_runs_are_set_aside(tmp_path):
    path, older = tmp_path / "t.json", tmp_path / "t.json.1"
    written(path, *map(request, range(1, 21)), max_bytes=3000)
    ids = [trace.id for each in (older, path) for trace in read_traces(each).traces]
    assert ids == list(range(21 - len(ids), 21))
    assert max(path.stat().st_size, older.stat().st_size) < 3010

    before = path.read_bytes()
    written(path)
    assert (older.read_bytes(), json.loads(path.read_text())) == (before, [])


def test_what_is_too_much_to_hold_is_dropped_and_counted(tmp_path):
    huge = Tensor(INPUT, "x", np.zeros(writer.MAX_WAITING_BYTES, np.uint8))
    out = written(tmp_path / "t.json", request(1, tensors=[huge]), request(2))
    assert out.dropped == 1
    assert [trace.id for trace in read_traces(tmp_path / "t.json").traces] == [2]


def test_a_full_disk_leaves_whole_json_and_one_warning(tmp_path, caplog, monkeypatch):
    real = os.pwrite

    def within_2000_bytes(file, data, offset):
        if offset >= 2000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(file, data[: 2000 - offset], offset)

    monkeypatch.setattr(os, "pwrite", within_2000_bytes)
    out = written(tmp_path / "t.json", *map(request, range(1, 11)))

    kept = len(json.loads((tmp_path / "t.json").read_text())) // 2
    assert 0 < kept == 10 - out.dropped < 10
    assert caplog.text.count("No space left") == 1


def test_only_an_ordinary_file_takes_traces(tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "t.json"):
        with pytest.raises(StorageError, match="Cannot write"):
            TraceWriter(path)


def test_a_requests_id_cannot_steer_the_terminal(tmp_path):
    written(tmp_path / "t.json", request(1, request_id="\x1b[2J\n"))
    found = read_traces(tmp_path / "t.json")
    assert r"request_id \x1b[2J\n" in list(trace_lines(found, found.traces))[1]


def test_the_timeline_has_a_track_for_each_partition_and_for_requests_that_overlap(tmp_path):
    runs = [
        Run("batch", "cpu0", "simple", 160_000, 475_000, "f32", 2),
        Run("training", "cpu0", "job1", 480_000, 900_000),
        Run("batch", "cpu0", "simple", 1_160_000, 1_475_000, "f32", 1),
        Run("training", "cpu1", "job2", 0, 900_000),
    ]
    written(tmp_path / "t.json", *runs, request(1), request(2, 5), request(3, 1000))
    found = read_traces(tmp_path / "t.json")

    events = to_perfetto(found, found.traces)["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = {name: [] for name in names.values()}
    for event in events:
        if event.get("cat") in ("batch", "training", "trace"):
            tracks[names[event["tid"]]].append((event["name"], event["ts"], event["dur"]))
    assert tracks == {
        "cpu0": [("simple", 160, 315), ("training step", 480, 420), ("simple", 1160, 315)],
        "cpu1": [("training step", 0, 900)],
        "HTTP requests 1": [("simple", 0, 500), ("simple", 1000, 500)],
        "HTTP requests 2": [("simple", 5, 500)],
    }


def test_the_flags_choose_what_is_traced(tmp_path):
    path = tmp_path / "t.json"
    assert trace_settings(path, 5, ["timestamps,TENSORS"]) == TraceSettings(path, 5, True)
    assert trace_settings(path, None, None) == TraceSettings(path, 100, False)
    for flags in ((None, None, None), (path, 0, None), (path, 1, ["OFF"])):
        assert trace_settings(*flags) is None
    for flags in ((None, 1, None), (path, -1, None), (path, 1, ["MAX"])):
        with pytest.raises(ConfigError, match="--trace-"):
            trace_settings(*flags)
