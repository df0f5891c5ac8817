import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from unittest.mock import Mock

import av
import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from driftline.adaptation.heads import Heads
from driftline.benchmarks.capacity.learned import LearnedFolder
from driftline.benchmarks.capacity.ramp import most_held
from driftline.benchmarks.capacity.rivals import PeerLoop
from driftline.benchmarks.capacity.scenes import Footage, fingerprint
from driftline.benchmarks.capacity.step import Counts, frames_due
from driftline.benchmarks.process_tree import tree_memory
from driftline.benchmarks.rtsp_publisher import RtspPublisher
from driftline.benchmarks.rtsp_rig import RtspRig, sample_clip
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Detections
from driftline.domain.errors import ConfigError
from driftline.media.video_picture import VideoPicture
from driftline.storage.migrate import FORMAT_VERSION
from tests.support.engines import camera, copy_of, rung, running, until

STREET = Footage("copy", "street", None)


@pytest.mark.parametrize("guess", [1, 7, 24, 60])
def test_the_search_finds_the_limit_to_one_camera_and_tries_no_count_twice(guess):
    for limit in range(80):
        tried = []

        def holds(count, limit=limit, tried=tried):
            tried.append(count)
            return count <= limit

        assert most_held(holds, guess) == limit
        assert len(tried) == len(set(tried))
        assert abs(limit - guess) >= 0.1 * guess or len(tried) <= 5


def counts(now_s, age_s, **frames):
    frames = {"on_time": 0, "skipped": 0, **frames}
    return {"cam": Counts.of({"frames": frames, "frame_age_s": age_s}, now_s)}


@pytest.mark.parametrize(
    ("after", "due"),
    [
        (counts(20, 0.1, on_time=110, skipped=100), {"on_time": 100}),
        (counts(20, 0.1, on_time=100, late=4, dropped=6), {"on_time": 90, "late": 4, "dropped": 6}),
        # An engine's report that is a little old.
        (counts(20, 0.9, on_time=106), {"on_time": 96}),
        # Every other frame was lost.
        (counts(20, 0.1, on_time=60), {"on_time": 50, "never_arrived": 49}),
        # It stalled half way.
        (counts(20, 10.1, on_time=60), {"on_time": 50, "never_arrived": 42}),
    ],
)
def test_frames_that_never_arrive_are_due_all_the_same(after, due):
    assert frames_due(counts(0, 0.1, on_time=10), after) == due


def test_a_camera_that_never_connects_misses_every_frame():
    assert frames_due(counts(0, None), counts(20, None)) == {"never_arrived": 99}


def test_pages_that_a_child_shares_are_counted_once():
    script = "import os; kept = b'x' * 10**8; os.fork() and print(flush=True); os.read(0, 1)"
    command = [sys.executable, "-S", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        memory = tree_memory(parent.pid)
    assert len(memory) == 2
    assert 100e6 < sum(each.proportional for each in memory) < 130e6
    assert sum(each.private for each in memory) < 30e6


def test_a_published_clip_loops_with_even_times_and_never_runs_ahead(tmp_path):
    clip = sample_clip(tmp_path, seconds=0.5, fps=10)
    with RtspRig() as rig, RtspPublisher(rig) as publisher:
        began_s = time.monotonic()
        url = publisher.publish("gate", clip)
        with av.open(url, options={"rtsp_transport": "tcp"}, timeout=60) as stream:
            times = [frame.time for frame in islice(stream.decode(video=0), 2, 16)]
        assert time.monotonic() - began_s > 1.4
    assert np.diff(times) == pytest.approx([0.1] * 13, abs=0.001)


@pytest.mark.parametrize(("program", "cause"), [("absent", "Cannot run"), ("true", "no release")])
def test_a_baseline_that_is_no_release_is_refused(tmp_path, program, cause):
    (tmp_path / "true").symlink_to("/bin/true")
    with pytest.raises(ConfigError, match=cause):
        LearnedFolder(tmp_path, tmp_path, tmp_path / program)


@pytest.fixture
def learned(first_day, model_cache, tmp_path):
    folder = copy_of(first_day[0], tmp_path / "kept" / f"format-{FORMAT_VERSION}")
    with closing(sqlite3.connect(folder / "driftline.db")) as database, database:
        database.execute("UPDATE camera_models SET camera = 'first-street'")
    return LearnedFolder(folder.parent, model_cache)


async def test_a_camera_with_copied_models_is_trusted_from_its_first_frame(learned, tmp_path):
    learned.copy_to(tmp_path / "site", [STREET])
    spec = replace(camera("sample:day?seed=0"), name=STREET.name)
    async with running(tmp_path / "site", spec) as run:
        await until(lambda: len(run.results["copy"]) >= 3 and run.is_trusted)
    assert {rung(result) for result in run.results["copy"][:3]} == {"student v1"}


async def test_the_peer_classifies_what_it_is_told_was_found(learned, data_dir, tmp_path):
    pixels = ops.parameter([1, 3, 32, 32], np.float32)
    maps = ops.reshape(pixels, [1, 6, 512], special_zero=False)
    ov.save_model(ov.Model([maps], [pixels]), tmp_path / "peer.xml")
    with av.open(str(sample_clip(tmp_path, seconds=1, fps=5))) as file:
        frames = list(file.decode(video=0))
    box = np.array([[40, 100, 120, 150]], np.float32)
    car = Detections.untracked(box, np.array([0.9], np.float32), np.zeros(1, np.int64))
    found = {fingerprint(VideoPicture(frame)): car for frame in frames}
    (stage,) = load_pipeline("traffic").classifiers
    heads = Heads.from_bytes(learned.models(STREET)[stage.name].weights)
    async with running(data_dir, camera("sample:day", "traffic", paused=True)) as run:
        trunk = await run.engine.model_store.trunk(stage.model)
        watched = Mock(wraps=trunk)
        peer = PeerLoop(tmp_path / "peer.xml", stage, watched, heads, found)
        for frame in frames:
            peer(frame)
    assert watched.features.called
