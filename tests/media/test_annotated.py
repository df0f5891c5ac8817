from pathlib import Path

import av
import numpy as np
import pytest

from driftline.domain.errors import StorageError
from driftline.domain.frames import Frame
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status
from driftline.media.annotated import AnnotatedVideo, draw_objects
from driftline.media.pictures import ArrayPicture
from tests.support.watching import read_all

CAR = FoundObject((40, 60, 120, 100), "vehicle", 0.9, 7, {"type": Attribute("car", 0.8)})


def pair(index, status=Status.ON_TIME, objects=(), size=(161, 121)):
    picture = ArrayPicture(np.zeros((size[1], size[0], 3), np.uint8))
    frame = Frame(index, index / 4, 0, picture)
    return frame, FrameResult("cam", index, frame.time_s, status, 1.0, *size, objects=objects)


def test_boxes_are_drawn_and_stay_through_skipped_frames_and_a_change_of_size(tmp_path):
    video = AnnotatedVideo(path := tmp_path / "out.mp4", wait=True)
    pairs = [pair(0, objects=(CAR,)), pair(1, Status.SKIPPED), pair(2), pair(4, size=(80, 60))]
    for frame, result in pairs:
        video.write(frame, result)
    video.close()

    frames = read_all(path).frames
    assert [frame.time_s for frame in frames] == [0, 0.25, 0.5, 1.0]
    assert [frame.picture.rgb()[99, 80].max() > 100 for frame in frames] == [1, 1, 0, 0]
    assert not pairs[0][0].picture.rgb().any()
    with av.open(str(path)) as container:
        assert container.streams.video[0].codec_context.name == "h264"


def test_every_frame_is_either_written_or_counted_as_dropped(tmp_path):
    video = AnnotatedVideo(path := tmp_path / "out.mp4")
    for frame, result in [pair(index) for index in range(200)]:
        video.write(frame, result)
    video.close()
    assert len(read_all(path).frames) + video.dropped == 200


def test_a_missing_folder_is_reported_at_once(tmp_path):
    with pytest.raises(StorageError, match="No such file"):
        AnnotatedVideo(tmp_path / "missing" / "out.mp4")


def test_a_full_disk_is_reported_and_blocks_nothing():
    video = AnnotatedVideo(Path("/dev/full"), wait=True)
    for index in range(100):
        video.write(*pair(index))
    with pytest.raises(StorageError, match="No space left"):
        video.close()


def test_an_object_whose_class_is_unknown_is_named_by_its_label():
    drawn = []
    for attributes in ({}, {"role": Attribute("unknown", 0.0)}, {"role": Attribute("staff", 0.9)}):
        drawn.append(np.zeros((90, 160, 3), np.uint8))
        draw_objects(drawn[-1], (FoundObject((20, 30, 60, 80), "person", 0.9, 1, attributes),))
    assert [np.array_equal(drawn[0], each) for each in drawn[1:]] == [True, False]
