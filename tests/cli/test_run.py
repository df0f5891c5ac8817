import signal
import subprocess
import sys
from pathlib import Path

import av
import psutil
import pytest

from driftline.adaptation.examples import FrameExample
from driftline.config.pipelines import load_pipeline
from tests.support.car_park import car_park
from tests.support.clips import write_clip
from tests.support.command import LIMIT_S, driftline, lines, started
from tests.support.rtsp import free_port
from tests.support.waiting import eventually

CLASSIFY = "{kind: classify, model: resnet18, classes: [x, y], input: "


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "cam.mp4", seconds=8)


def test_a_run_writes_a_line_and_a_picture_for_each_frame(clip, learned_dir, tmp_path):
    out, video = tmp_path / "out.jsonl", tmp_path / "boxes.mp4"
    person = "--labels", clip.truth_csv, "--label-budget", 3, "--label-after", 2
    done = driftline(
        *("run", clip.path, "--out", out, "--video", video, "--data-dir", learned_dir),
        *("--realtime", "--slo-ms", 20_000, *person, "--events", tmp_path / "events.jsonl"),
    )
    raised = lines(tmp_path / "events.jsonl")
    assert ("cam", "object", "vehicle") in {(e["camera"], e["kind"], e["label"]) for e in raised}
    results = lines(out)
    assert [(line["camera"], line["frame"]) for line in results] == [("cam", n) for n in range(40)]
    assert {line["status"] for line in results} == {"on_time"}
    assert results[-1]["objects"][0]["attributes"]["type"]["label"] in ("car", "truck", "bus")
    with av.open(str(video)) as container:
        assert len(list(container.decode(video=0))) == 40
    assert "student v" in done.stderr
    assert "with 3 answers" in done.stderr
    assert "too slow" not in done.stderr


def test_parking_starts_from_a_file_of_labels(data_dir, tmp_path):
    park, out = car_park(tmp_path), tmp_path / "out.jsonl"
    driftline(
        *("run", park.frames, "--pipeline", "parking", "--out", out, "--data-dir", data_dir),
        *("--regions", park.truth_csv, "--start-labels", park.start_csv),
    )
    served = [[o["attributes"]["occupancy"]["label"] for o in x["objects"]] for x in lines(out)]
    assert served == park.labels


@pytest.mark.parametrize(
    ("arguments", "files", "cause"),
    [
        ("gone.mp4", {}, "gone.mp4"),
        ("notes.mp4", {"notes.mp4": "not a video"}, "notes.mp4"),
        ("sample --pipeline trafic", {}, "traffic"),
        ("admin:hunter2@127.0.0.1/x", {}, "admin:***@"),
        ("sample --pipeline parking", {}, "--regions"),
        ("sample --policy eager", {}, "adaptive"),
        ("sample --fps 0", {}, "fps"),
        ("sample --duration -1", {}, "--duration"),
        (
            "sample --pipeline p.yaml",
            {"p.yaml": f"stages: {{a: {CLASSIFY}b}}, b: {CLASSIFY}a}}}}"},
            "cycle",
        ),
        (
            "sample --pipeline p.yaml",
            {"p.yaml": f"stages: {{a: {CLASSIFY}regions, colour: 1}}}}"},
            "colour",
        ),
        ("sample --labels out.jsonl", {}, "overwritten"),
        ("sample --events out.jsonl", {}, "overwritten"),
        ("sample --start-labels s.csv", {"s.csv": ""}, "one source"),
    ],
)
def test_a_mistake_gets_one_message_and_loses_nothing(
    arguments, files, cause, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, text in {**files, "out.jsonl": "earlier"}.items():
        Path(name).write_text(text)
    done = driftline("run", *arguments.split(), "--out", "out.jsonl", "--data-dir", "d", status=2)
    (message,) = done.stderr.splitlines()
    assert cause in message
    assert Path("out.jsonl").read_text() == "earlier"


def test_an_unreachable_hub_gets_one_message(tmp_path):
    hub = f"http://127.0.0.1:{free_port()}"
    done = driftline(
        *("run", "sample", "--out", tmp_path / "out.jsonl", "--data-dir", tmp_path / "data"),
        status=2,
        HF_ENDPOINT=hub,
        HF_HUB_CACHE=str(tmp_path / "hub"),
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
    )
    (message,) = done.stderr.splitlines()
    assert "facebook/detr-resnet-50" in message


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_with_whole_lines_and_no_orphan(number, data_dir, tmp_path):
    out, log = tmp_path / "out.jsonl", tmp_path / "log"
    arguments = "run", "sample", "--realtime", "--slo-ms", 20_000, "--data-dir", data_dir

    def labelled():
        return list(data_dir.glob("blobs/replay/**/*.npz"))

    with started(*arguments, "--out", out, log=log) as run:
        eventually(lambda: any(line["objects"] for line in lines(out)) and labelled(), LIMIT_S)
        children = eventually(lambda: run.children(recursive=True), LIMIT_S)
        run.send_signal(number)
        assert run.wait(60) == 128 + number
    assert not any(map(psutil.Process.is_running, children))
    assert out.read_text().endswith("\n")
    assert "Traceback" not in log.read_text()
    assert labelled()
    stage = load_pipeline("traffic").detect
    assert all(FrameExample.from_bytes(x.read_bytes(), x.name, stage) for x in labelled())


def test_installed_from_a_wheel_it_runs_outside_the_checkout(clip, learned_dir, tmp_path):
    checkout, target = Path(__file__).parents[2], tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, checkout]
    subprocess.run(pip, check=True, capture_output=True)
    check = f"import driftline; assert driftline.__file__.startswith({str(target)!r})"
    out, log = tmp_path / "out.jsonl", tmp_path / "log"
    arguments = "run", clip.path, "--out", out, "--data-dir", learned_dir, "--policy", "frozen"
    with started(*arguments, log=log, before=check, PYTHONPATH=str(target)) as run:
        assert run.wait(200) == 0, log.read_text()
    assert len(lines(out)) == 40
    assert (target / "driftline/_bundled/web/index.html").is_file()
