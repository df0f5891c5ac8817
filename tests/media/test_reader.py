import threading

import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import ArrayPicture
from driftline.media.reader import ReaderState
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
