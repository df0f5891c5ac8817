"""A real run's traces, after it has been killed."""

import json
from itertools import pairwise

import pytest

from driftline.outputs.traces.reader import read_traces
from tests.support.car_park import car_park
from tests.support.command import driftline, lines, started
from tests.support.served import data_folder
from tests.support.waiting import eventually

KINDS = {"batch", "training"}


@pytest.fixture(scope="module")
def killed(tmp_path_factory, model_cache):
    """The trace file and the results of a car park that was learning as it served."""
    folder = tmp_path_factory.mktemp("traced")
    park, path, out = car_park(folder, 300), folder / "trace.json", folder / "out.jsonl"
    with started(
        *("run", park.frames, "--pipeline", "parking", "--regions", park.truth_csv, "--out", out),
        *("--start-labels", park.start_csv, "--data-dir", data_folder(folder, model_cache)),
        *("--realtime", "--slo-ms", 20_000, "--labels", park.truth_csv),
        *("--trace-file", path, "--trace-rate", 1, "--trace-level", "TENSORS"),
        log=folder / "log",
    ) as process:

        def has_learned():
            assert process.poll() is None, (folder / "log").read_text()
            return len(lines(out)) > 8 and {run.kind for run in read_traces(path).runs} == KINDS

        eventually(has_learned, 400)
        eventually(lambda: len(read_traces(path).stages()[None]) > 4)
    return path, lines(out)


def test_a_frames_stages_hang_from_one_another(killed):
    path, results = killed
    found = read_traces(path)
    stages = found.stages()
    frame = stages[None][3]
    (regions,) = stages[frame.id]
    classified = stages[regions.id]

    assert (frame.model, frame.request_id) == ("parking", "3")
    assert frame.details == {"camera": "bays", "status": results[3]["status"]}
    assert "boxes FP32 [8,4]: 0.0,0.0,64.0,64.0,64.0" in found.tensors[frame.id][0]
    assert (regions.model, {each.model for each in classified}) == ("regions", {"occupancy"})
    assert frame.start_ns <= regions.start_ns < regions.end_ns <= classified[0].start_ns
    assert classified[-1].end_ns <= frame.end_ns
    assert (frame.end_ns - frame.start_ns) / 1e6 >= results[3]["latency_ms"] - 0.1


def test_the_command_summarises_them_and_lists_the_slowest(killed):
    (group,) = json.loads(driftline("trace", killed[0], "--json").stdout)
    assert (group["model_name"], group["origin"]) == ("parking", "frames")
    assert group["stages"][0]["stages"][0]["spans_us"]["Compute"]["avg"] > 0

    listed = driftline("trace", killed[0], "--slowest", 2, "--camera", "bays").stdout
    assert listed.count("FRAME_ARRIVED") == 2
    assert "Stage occupancy" in listed
    assert (
        "Did you mean 'bays'" in driftline("trace", killed[0], "--camera", "bay", status=2).stderr
    )


def test_the_timeline_shows_training_steps_between_the_batches(killed, tmp_path):
    driftline("trace", killed[0], "--perfetto", tmp_path / "timeline.json")
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    work = [event for event in events if event.get("cat") in ("batch", "training")]

    assert {event["cat"] for event in work} == KINDS
    for before, after in pairwise(work):
        assert before["tid"] != after["tid"] or before["ts"] + before["dur"] <= after["ts"]
