"""Picture files of every format: measured before they are decoded, and 16 bits made visible."""

import io
import struct
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import decode_jpeg, encode_jpeg
from driftline.media.sample.scene import SampleScene
from tests.support.clips import ffmpeg
from tests.support.watching import read_all

FORMATS = ["jpg", "png", "bmp", "webp", "tiff", "gif", "jp2", "ppm", "ras", "avif"]


@pytest.fixture(scope="module")
def road():
    return SampleScene(condition="day").render(3).rgb


@pytest.fixture
def never_decoded(monkeypatch):
    monkeypatch.setattr(cv2, "imdecode", lambda *_: pytest.fail("It was decoded."))


def saved(pixels, suffix):
    return cv2.imencode(f".{suffix}", pixels)[1].tobytes()


def tiff_that_declares(side):
    tags = {256: side, 257: side, 258: 8, 259: 32773, 262: 1, 273: 8, 278: side, 279: 2}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IHH", 10, 0x81, len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_is_read(road, suffix):
    bgr = np.ascontiguousarray(road[100:228, 200:328, ::-1])
    assert cv2.absdiff(decode_jpeg(saved(bgr, suffix)), road[100:228, 200:328]).mean() < 25


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_is_measured_before_it_is_decoded(never_decoded, suffix):
    with pytest.raises(SourceError, match="8200×32, which is above 8K"):
        decode_jpeg(saved(np.zeros((32, 8200, 3), np.uint8), suffix))


@pytest.mark.parametrize("suffix", ["hdr", "pam", "pfm"])
def test_a_format_that_cannot_be_measured_is_not_decoded(never_decoded, suffix):
    with pytest.raises(SourceError, match="Use a complete JPEG or PNG"):
        decode_jpeg(saved(np.zeros((8, 8, 3), np.uint8), suffix))


def test_pillow_adds_no_warning_of_its_own():
    code = "import sys, driftline.media.pictures as p; p.decode_jpeg(sys.stdin.buffer.read())"
    data = tiff_that_declares(10_000)
    errors = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True).stderr
    assert b"10000" in errors
    assert b"Warning" not in errors


def test_a_huge_picture_in_a_folder_is_left_out_by_name(road, tmp_path):
    (tmp_path / "1.tif").write_bytes(tiff_that_declares(30_000))
    (tmp_path / "2.jpg").write_bytes(encode_jpeg(road))
    watch = read_all(tmp_path)
    assert [frame.name for frame in watch.frames] == ["2.jpg"]
    assert "1.tif: The picture is far above 8K" in watch.message


def test_a_turned_photograph_is_made_upright(road):
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(road).save(file, "JPEG", exif=exif, quality=95)
    assert np.abs(decode_jpeg(file.getvalue()).astype(int) - np.rot90(road, -1)).mean() < 4


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("channels", [1, slice(None)], ids=["grey", "colour"])
@pytest.mark.parametrize(("floor", "gain"), [(7000, 2), (0, 16), (29_000, 0.5)])
def test_a_narrow_16_bit_range_is_stretched(road, tmp_path, suffix, channels, floor, gain):
    counts = (floor + road[..., channels] * float(gain)).astype(np.uint16)
    counts[0, 0], counts[0, 3] = 0, 65535  # A dead pixel and a stuck one.
    (tmp_path / f"1.{suffix}").write_bytes(saved(counts, suffix))
    (frame,) = read_all(tmp_path).frames
    green = frame.picture.rgb()[..., 1]
    assert frame.fault is None
    assert np.ptp(np.percentile(green, (0.1, 99.9))) > 200
    assert np.corrcoef(green.ravel(), road[..., 1].ravel())[0, 1] > 0.99


def test_thermal_video_is_stretched(road, tmp_path):
    (still := tmp_path / "1.png").write_bytes(saved(road[..., 1].astype(np.uint16) + 900, "png"))
    (frame,) = read_all(ffmpeg(f"-i {still} -c:v ffv1", tmp_path / "thermal.mkv")).frames
    assert frame.fault is None
    assert cv2.absdiff(frame.picture.rgb(), decode_jpeg(still.read_bytes())).max() <= 1


@pytest.mark.parametrize("kind", [np.float32, np.int16, np.int32])
def test_temperatures_are_stretched(road, kind):
    pixels = decode_jpeg(saved(road[..., 1].astype(kind) - 40, "tiff"))
    assert np.corrcoef(pixels[..., 1].ravel(), road[..., 1].ravel())[0, 1] > 0.99


def test_a_16_bit_photograph_is_the_same_as_its_8_bit_copy(road):
    assert np.array_equal(decode_jpeg(saved(road[..., ::-1].astype(np.uint16) * 257, "png")), road)


def test_a_16_bit_picture_of_nothing_but_noise_is_still_black(tmp_path):
    noise = np.random.default_rng(0).poisson(1, (360, 640)).astype(np.uint16)
    (tmp_path / "1.png").write_bytes(saved(noise + 100, "png"))
    assert read_all(tmp_path).frames[0].fault == "black"


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_every_kind_of_pixel_becomes_rgb(road, mode, kind):
    image, file = PIL.Image.fromarray(road).convert(mode), io.BytesIO()
    image.save(file, "JPEG" if (mode, kind) == ("CMYK", "PNG") else kind)
    assert cv2.absdiff(decode_jpeg(file.getvalue()), np.asarray(image.convert("RGB"))).mean() < 4
