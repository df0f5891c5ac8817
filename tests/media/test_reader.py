import threading
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import ArrayPicture, encode_jpeg
from driftline.media.reader import ReaderState
from driftline.media.supervised_thread import MAX_ABANDONED
from tests.support.waiting import eventually
from tests.support.watching import Watch


def picture(width):
    return ArrayPicture(np.zeros((24, width, 3), np.uint8))


def test_a_busy_reader_takes_only_the_newest_pushed_picture():
    busy = threading.Event()
    with Watch("browser", each=lambda _: busy.wait(60)) as watch:
        watch.reader.push(picture(10))
        watch.until_frames(1)
        for width in (20, 30, 40):
            watch.reader.push(picture(width))
        busy.set()
        watch.until_frames(2)
    assert [frame.picture.width for frame in watch.frames] == [10, 40]
    assert watch.reader.lost_frames == 2


def test_only_a_browser_source_takes_pushed_pictures():
    with pytest.raises(SourceError, match="browser"):
        Watch("sample").reader.push(picture(10))


def test_nothing_is_reported_after_a_stop(base_clip):
    watch = Watch(base_clip, each=lambda frame: frame.index == 3 and watch.reader.stop())
    with watch:
        watch.until_frames(4)
    watch.reader.stop(wait_s=60)
    assert (len(watch.frames), watch.state) == (4, ReaderState.STREAMING)


def test_a_fault_in_the_consumer_does_not_end_supervision(base_clip):
    def fail_once(_):
        if len(watch.frames) == 1:
            raise RuntimeError("a bug")

    watch = Watch(base_clip, each=fail_once, loop=True, retry_s=(0, 0))
    with watch:
        watch.until_frames(3)
    assert [state for state, _ in watch.states] == [
        "connecting",
        "streaming",
        "offline",
        "streaming",
    ]
    assert [frame.index for frame in watch.frames[:3]] == [0, 1, 2]


def test_a_looped_file_that_is_missing_is_retried_until_it_appears(base_clip, tmp_path):
    with Watch(tmp_path / "a.ts", loop=True, retry_s=(0.02, 0.02)) as watch:
        assert "no file or folder" in watch.until_state(ReaderState.OFFLINE)
        (tmp_path / "a.ts").symlink_to(base_clip)
        watch.until_state(ReaderState.STREAMING)


def test_a_local_camera_that_is_not_plugged_in_is_offline():
    with Watch("/dev/video987") as watch:
        assert "no camera at /dev/video987" in watch.until_state(ReaderState.OFFLINE)


def test_a_reader_that_is_stuck_is_replaced_and_its_old_thread_says_no_more(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / f"{name}.jpg").write_bytes(encode_jpeg(np.zeros((8, 8, 3), np.uint8)))
    read_bytes, share_is_up, stuck = Path.read_bytes, threading.Event(), []

    def read_from_a_share(path):
        if path.name == "b.jpg" and not share_is_up.is_set():
            stuck.append(threading.current_thread())
            share_is_up.wait(120)
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_from_a_share)
    with Watch(tmp_path, fps=100, realtime=True, loop=True) as watch:
        for count in range(1, MAX_ABANDONED + 2):
            eventually(lambda count=count: len(stuck) == count)
            watch.reader.revive(stuck_s=3600)
            assert watch.reader.restarts == count - 1
            time.sleep(0.02)
            watch.reader.revive(stuck_s=0)
        assert (watch.reader.restarts, watch.state) == (MAX_ABANDONED, ReaderState.OFFLINE)
        assert "stuck" in watch.message
        share_is_up.set()
        for thread in stuck[:-1]:
            thread.join(60)
        watch.until_frames(MAX_ABANDONED + 7)
        assert [thread.is_alive() for thread in stuck] == [False] * MAX_ABANDONED + [True]
    names = "".join(frame.name[0] for frame in watch.frames)
    assert names.startswith("a" * MAX_ABANDONED + "abcabc")
    assert all(b.index == a.index + 1 and b.time_s > a.time_s for a, b in pairwise(watch.frames))
