"""Video whose pixels are not square, such as 960×1080 flagged as 16:9."""

import pytest

from driftline.domain.results import FoundObject, FrameResult, Status
from driftline.media.annotated import AnnotatedVideo
from driftline.media.pictures import decode_jpeg, shown_size
from driftline.media.privacy import Privacy
from driftline.media.probe import probe
from tests.support.clips import ffmpeg, pattern_clip
from tests.support.watching import read_all


def first_picture(path):
    return read_all(path).frames[0].picture


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return pattern_clip(tmp_path_factory.mktemp("shapes") / "plain.mp4", "160x180", seconds=0.3)


@pytest.fixture(scope="module")
def wide(plain):
    return ffmpeg(f"-i {plain} -vf setsar=2", plain.with_name("wide.mp4"))


@pytest.mark.parametrize(
    ("options", "name", "shape"),
    [
        ("-c copy", "a.mp4", (160, 180)),
        ("-vf setsar=2", "a.mp4", (320, 180)),
        ("-vf setsar=2", "a.h264", (320, 180)),
        ("-vf setsar=2 -c:v libx264", "a.ts", (320, 180)),
        ("-c copy -aspect 16:9", "a.mp4", (320, 180)),
        ("-c copy -aspect 16:9", "a.mkv", (320, 180)),
        ("-vf setsar=1/2", "a.mp4", (160, 360)),
        ("-vf setsar=100", "a.mp4", (160, 180)),
    ],
)
def test_a_frame_keeps_its_pixels_and_knows_its_shape(plain, tmp_path, options, name, shape):
    picture = first_picture(ffmpeg(f"-i {plain} {options}", tmp_path / name))
    assert (picture.width, picture.height, *picture.rgb().shape) == (160, 180, 180, 160, 3)
    assert shown_size(picture) == shape
    assert shown_size(Privacy([((0, 0), (1, 0), (1, 1))]).cover(picture)) == shape


def test_the_shape_turns_with_the_picture(wide, tmp_path):
    turned = ffmpeg(f"-i {wide} -c copy -metadata:s:v rotate=90", tmp_path / "turned.mp4")
    picture = first_picture(turned)
    assert ((picture.width, picture.height), shown_size(picture)) == ((180, 160), (180, 320))


def test_the_probe_shows_the_shape_and_reports_the_pixels(wide):
    found = probe(str(wide))
    assert (found.width, found.height, decode_jpeg(found.snapshot).shape) == (
        160,
        180,
        (180, 320, 3),
    )


def test_the_annotated_video_has_the_shape_and_its_boxes_follow(wide, tmp_path):
    frame, found = read_all(wide).frames[0], FoundObject((40, 60, 120, 100), "person", 0.9, 1, {})
    pixels = []
    for objects in ((), (found,)):
        video = AnnotatedVideo(path := tmp_path / "out.mp4", wait=True)
        video.write(frame, FrameResult("cam", 0, 0, Status.ON_TIME, 1, 160, 180, objects=objects))
        video.close()
        pixels.append(first_picture(path).rgb().astype(int))
    drawn = abs(pixels[1] - pixels[0])[70:90].mean(axis=(0, 2))
    assert pixels[1].shape == (180, 320, 3)
    assert [drawn[:160].argmax(), 160 + drawn[160:].argmax()] == pytest.approx([80, 240], abs=2)
