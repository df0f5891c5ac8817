"""`driftline.analyse`, as a script or a notebook uses it."""

import dataclasses
import gc
import json
import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import torch
from typer.testing import CliRunner

import driftline
from driftline import DriftlineError, analyse, background_run
from driftline.camera.foreground import Foreground
from driftline.cli.main import app
from driftline.domain import results as internal
from driftline.domain.cameras import DEFAULT_FPS
from driftline.domain.errors import UserError
from driftline.engine.engine import Engine
from driftline.execution import model_store
from driftline.execution.detector_processes.launcher import Launcher
from driftline.storage.known_cameras import known_names
from driftline.storage.store import Store
from tests.support.rtsp import free_port
from tests.support.tiny_models import yolo_file
from tests.support.waiting import LIMIT_S, eventually

PICTURES = 30


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """It finds what is red, and needs no teacher's process."""
    folder = tmp_path_factory.mktemp("pipeline")
    model = f"{{family: onnx, source: '{yolo_file(folder).source}', size: 160, serve: direct}}"
    stage = f"{{kind: detect, model: {model}, objects: {{patch: {{threshold: 0.5}}}}}}"
    (path := folder / "red.yaml").write_text(f"stages: {{detect: {stage}}}")
    return path


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """Pictures of a red patch that moves to the right."""
    (folder := tmp_path_factory.mktemp("pictures") / "yard").mkdir()
    for index in range(PICTURES):
        picture = np.random.default_rng(0).integers(90, 130, (128, 160, 3), np.uint8)
        picture[40:80, 10 + 3 * index : 50 + 3 * index] = (0, 0, 255)
        cv2.imwrite(str(folder / f"{index:02}.png"), picture)
    return folder


@pytest.fixture
def published(monkeypatch):
    """Every result that an engine has made, whether or not it was taken."""
    results, enter = [], Engine.__aenter__

    async def listening(engine):
        engine.listen(lambda _frame, result: results.append(result))
        return await enter(engine)

    monkeypatch.setattr(Engine, "__aenter__", listening)
    return results


def as_line(result):
    """A line leaves out `image` and `region` where there is none."""

    def present(pairs):
        return {k: v for k, v in pairs if v is not None or k not in ("image", "region")}

    return json.loads(json.dumps(dataclasses.asdict(result, dict_factory=present)))


def in_process():
    threads = set(threading.enumerate())
    return threads, set(psutil.Process().children(recursive=True))


def stored_frames(data_dir, camera):
    """Opening it also shows that the folder is free."""
    with Store.open(data_dir) as store:
        points = store.history.frames(camera, time.time() - 3600, time.time() + 3600)
        return sum(sum(point.frames.values()) for point in points)


def test_the_public_names_are_few_and_importing_them_loads_no_library():
    names = ["Attribute", "DetectedObject", "DriftlineError", "Result", "__version__", "analyse"]
    assert driftline.__all__ == names
    assert analyse.__kwdefaults__["fps"] == DEFAULT_FPS
    assert (Path(driftline.__file__).parent / "py.typed").exists()
    code = "import driftline, sys; assert not {'torch', 'numpy', 'av'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_frame_gives_the_values_of_its_line(yard, pipeline, data_dir, published, capfd):
    results = list(analyse(yard, pipeline, data_dir=data_dir, duration=2))
    assert [as_line(each) for each in results] == [each.to_json() for each in published]
    assert [(each.camera, each.frame) for each in results] == [("yard", n) for n in range(10)]
    last = results[-1]
    assert (last.status, last.time, last.image, last.width) == ("on_time", 1.8, "09.png", 160)
    assert type(last.status) is str
    assert last.objects[0].box == pytest.approx((37, 40, 77, 80), abs=3)
    assert pickle.loads(pickle.dumps(last)) == last
    with pytest.raises(dataclasses.FrozenInstanceError):
        last.frame = 0
    assert capfd.readouterr() == ("", "")


def test_attributes_and_regions_are_those_of_the_line(yard, pipeline, monkeypatch):
    answers = {"occupancy": internal.Attribute("free", 0.87654)}
    bay = internal.FoundObject((1.26, 2, 3, 4), "regions", 1.0, None, answers, "bay 1")
    made = internal.FrameResult("bays", 0, 0.0, internal.Status.ON_TIME, 3.21, 8, 8, {}, (bay,))
    monkeypatch.setattr(background_run, "results_of", lambda *_: (each for each in [made]))
    (result,) = analyse(yard, pipeline)
    assert as_line(result) == made.to_json()
    assert result.objects[0].attributes["occupancy"] == driftline.Attribute(
        label="free", score=0.877
    )


async def test_it_runs_inside_an_event_loop_and_in_the_commands_folder(
    pipeline, data_dir, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(data_dir.parent))
    folder = data_dir.rename(data_dir.with_name("driftline"))
    results = list(analyse("sample:day?fps=4", str(pipeline), duration=1, fps=2))
    assert sorted(each.status for each in results) == ["on_time"] * 2 + ["skipped"] * 2
    with Store.open(folder) as store:
        assert known_names(store) == {"sample-day"}


@pytest.mark.parametrize(
    "wrong",
    [
        {"source": "missing.mp4"},
        {"source": "ftp://127.0.0.1/a"},
        {"pipeline": "peeple"},
        {"pipeline": "parking"},
        {"pipeline": "parking", "regions": "missing.csv"},
        {"duration": 0},
        {"fps": 1000},
    ],
    ids=str,
)
def test_a_mistake_is_raised_by_the_call_in_the_commands_words(wrong, tmp_path, monkeypatch):
    monkeypatch.setattr(app, "registered_callback", None)  # It would set up logging.
    given = {"source": "sample", "data_dir": tmp_path / "data"} | wrong
    with pytest.raises(DriftlineError) as raised:
        analyse(**given)
    source = given.pop("source")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    refusal = CliRunner().invoke(app, ["run", source, f"--out={tmp_path}/out", *flags]).exception
    assert isinstance(refusal, UserError)
    assert str(raised.value) == str(refusal)
    assert not (tmp_path / "data").exists()


def test_a_path_is_never_taken_for_the_sample():
    with pytest.raises(DriftlineError, match="/sample"):
        analyse(Path("sample"))


def test_an_unreachable_camera_is_an_error_without_its_password(pipeline, data_dir):
    source = f"rtsp://ann:hunter2@127.0.0.1:{free_port()}/gate"
    with pytest.raises(DriftlineError, match="refused") as raised:
        next(analyse(source, pipeline, data_dir=data_dir))
    assert "hunter2" not in str(raised.value)


def test_the_engine_waits_for_a_slow_caller_who_loses_nothing(yard, pipeline, data_dir, published):
    results = analyse(yard, pipeline, data_dir=data_dir)
    first = next(results)
    eventually(lambda: len(published) >= 6)
    time.sleep(0.5)
    assert len(published) == 6  # One taken, four that wait, and one held back.
    assert [each.frame for each in (first, *results)] == list(range(PICTURES))


def test_leaving_the_loop_saves_and_leaves_the_process_as_it_was(
    pipeline, data_dir, tmp_path, monkeypatch
):
    def settings():
        handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
        root = logging.getLogger()
        cores = os.sched_getaffinity(0)
        return handlers, root.level, list(root.handlers), cores, torch.get_num_threads()

    # With no passes in the foreground, the teacher's process is needed from the first frame.
    monkeypatch.setattr(Foreground, "open", lambda *_: ())
    monkeypatch.setattr(model_store, "Launcher", Launcher)  # The one that tests share never ends.
    taught = tmp_path / "taught.yaml"
    taught.write_text(pipeline.read_text().replace("serve: direct", "serve: student"))
    gc.unfreeze()
    gc.collect()  # With this, Python 3.12 freezes a few objects of its own.
    frozen = gc.get_freeze_count()
    before, (threads, children) = settings(), in_process()
    for result in analyse("sample", taught, data_dir=data_dir):
        if result.frame == 2:
            assert in_process()[1] - children, "The teacher has a process."
            break
    assert in_process()[1] <= children
    assert stored_frames(data_dir, "sample") >= 3
    assert (settings(), gc.get_freeze_count()) == (before, frozen)
    eventually(lambda: in_process()[0] <= threads)


def test_a_folder_takes_one_call_at_a_time(yard, pipeline, data_dir):
    def first_frame():
        return next(analyse(yard, pipeline, data_dir=data_dir)).frame

    with Store.open(data_dir), pytest.raises(DriftlineError, match="Another Driftline"):
        first_frame()
    with closing(analyse(yard, pipeline, data_dir=data_dir)) as results:
        next(results)
        with pytest.raises(DriftlineError, match="An earlier analyse"):
            first_frame()
        assert [each.frame for each in islice(results, 2)] == [1, 2]
        forked = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True)
        forked.start()
    try:
        assert first_frame() == 0
    finally:
        forked.kill()


def test_one_that_is_collected_on_the_engines_own_thread_stops(pipeline, data_dir, monkeypatch):
    cycle = [analyse("sample", pipeline, data_dir=data_dir)]
    cycle.append(cycle)
    dropped, publish = threading.Event(), background_run._Run._publish

    def collecting(run, frame, result):
        if result.frame == 1:
            dropped.wait(LIMIT_S)
            gc.collect()
        publish(run, frame, result)

    monkeypatch.setattr(background_run._Run, "_publish", collecting)
    next(cycle[0])
    del cycle
    dropped.set()
    eventually(lambda: all(each.name != "driftline-engine" for each in threading.enumerate()))
    assert stored_frames(data_dir, "sample") >= 1


SCRIPT = """
import os, signal, sys, threading
import driftline

pipeline, data_dir = sys.argv[1:]
try:
    for result in driftline.analyse("sample:day", pipeline, data_dir=data_dir):
        if result.frame == 1:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
except KeyboardInterrupt:
    print("interrupted")
left_open = driftline.analyse("sample:night", pipeline, data_dir=data_dir)
print(next(left_open).camera)
"""


def test_a_plain_script_saves_on_ctrl_c_and_on_exit(pipeline, data_dir, tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, script, pipeline, data_dir],
        capture_output=True,
        text=True,
        timeout=LIMIT_S,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "interrupted\nsample-night\n", "")
    assert stored_frames(data_dir, "sample-day") >= 2
    assert stored_frames(data_dir, "sample-night") >= 1
