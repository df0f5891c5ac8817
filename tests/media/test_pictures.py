from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import ArrayPicture, decode_jpeg, encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.media.video_picture import Scalers, VideoPicture


@pytest.fixture(scope="module")
def road():
    return SampleScene().render(3).rgb


def as_video(rgb, scalers=None):
    frame = av.VideoFrame.from_ndarray(rgb, format="rgb24").reformat(format="yuv420p")
    return VideoPicture(frame, scalers)


@pytest.mark.parametrize("wrap", [ArrayPicture, as_video])
@pytest.mark.parametrize("size", [(640, 360), (320, 180), (320, 320), (211, 97), (800, 450)])
def test_scaling_agrees_with_an_area_filter(road, wrap, size):
    picture = wrap(road)
    pixels = picture.rgb(size)
    assert cv2.absdiff(pixels, cv2.resize(road, size, interpolation=cv2.INTER_AREA)).mean() < 4.5
    assert pixels.flags.c_contiguous
    assert picture.rgb(size) is pixels


@pytest.mark.parametrize("wrap", [ArrayPicture, as_video])
def test_fine_detail_does_not_alias(wrap):
    stripes = np.zeros((1080, 1920, 3), np.uint8)
    stripes[:, ::2] = 255
    assert np.ptp(wrap(stripes).rgb((300, 170))) < 8


def test_threads_can_share_pictures_and_scalers(road):
    scalers = Scalers()
    pictures = [as_video(road, scalers) for _ in range(4)]
    sizes = [(64 + 16 * n, 48) for n in range(6)]
    jobs = [(picture, size) for picture in pictures for size in sizes] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda job: job[0].rgb(job[1]), jobs))
    alone = as_video(road)
    assert all(
        np.array_equal(got, alone.rgb(job[1])) for got, job in zip(results, jobs, strict=True)
    )


def test_a_jpeg_keeps_its_colours(road):
    assert cv2.absdiff(decode_jpeg(encode_jpeg(road)), road).mean() < 4


@pytest.mark.parametrize("data", [b"", b"hello", b"\xff\xd8\xff"])
def test_what_is_not_a_picture_is_refused(data):
    with pytest.raises(SourceError, match="not a picture"):
        decode_jpeg(data)


def test_a_jpeg_above_8k_is_refused_from_its_header():
    data = encode_jpeg(np.zeros((8, 9000, 3), np.uint8))
    with pytest.raises(SourceError, match="9000×8, which is above 8K"):
        decode_jpeg(data[: data.index(b"\xff\xda") + 14])  # Up to where the pixels begin.
