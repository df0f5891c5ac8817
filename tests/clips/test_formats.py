"""Whatever a camera sends, its clip shows the same pictures, in an MP4 that a browser plays."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from driftline.clips import tap
from tests.support.clip_site import FPS, distance, played
from tests.support.clips import ffmpeg

SIZE = "96x64"
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -threads 1 -sc_threshold 0"
B_FRAMES = f"{H264} -g 20 -bf 3 -b_strategy 0"
H265 = "-c:v libx265 -preset ultrafast -x265-params keyint=20:pools=none:log-level=none"


def video(path, options, seconds=16, size=SIZE):
    return ffmpeg(f"-f lavfi -i testsrc=s={size}:r={FPS}:d={seconds} {options}", path)


def header(mp4):
    with av.open(io.BytesIO(mp4)) as file:
        stream = file.streams.video[0]
        codec = stream.codec_context
        return codec.codec_tag, codec.format.name, stream.sample_aspect_ratio or 1


def assert_shows(site, stored, shown, within):
    """Each picture is the source's of that time. Returns the clip's first and last second."""
    clip, mp4 = stored
    times, pictures = played(mp4)
    first = round((clip.started_at - site.zero_at) * FPS)
    assert mp4.index(b"moov") < mp4.index(b"mdat")
    assert times[0] == 0
    assert times[:-3] == pytest.approx(np.arange(len(times) - 3) / FPS, abs=0.002)
    for time_s, picture in zip(times, pictures, strict=True):
        assert distance(shown[first + round(time_s * FPS)], picture) <= within
    assert clip.ended_at - clip.started_at == pytest.approx(times[-1], abs=0.5)
    return first / FPS, first / FPS + times[-1]


@pytest.mark.parametrize(
    ("name", "options", "tag"),
    [
        ("b.mp4", B_FRAMES, "avc1"),
        ("b.mkv", B_FRAMES, "avc1"),
        ("annex-b.ts", B_FRAMES, "avc1"),
        ("open-groups.mp4", f"{B_FRAMES} -x264-params open-gop=1", "avc1"),
        ("no-times.h264", f"{H264} -g 20 -bf 0", "avc1"),
        ("plain.avi", f"{H264} -g 20 -bf 0", "avc1"),
        ("h265.ts", f"{H265} -pix_fmt yuv420p", "hvc1"),
        ("hev1.mp4", f"{H265} -pix_fmt yuv420p", "hvc1"),
    ],
    ids=lambda value: value if " " not in value else "",
)
async def test_packets_that_a_browser_plays_are_copied(site, tmp_path, name, options, tag):
    shown = site.show(video(tmp_path / name, options))
    site.happen(10)
    (stored,) = await site.settled()
    since_s, until_s = assert_shows(site, stored, shown, within=0)
    assert (since_s, until_s) == (4, pytest.approx(15, abs=0.6))
    assert (header(stored[1])[0], stored[0].codec) == (tag, "h264" if tag == "avc1" else "hevc")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mjpeg.avi", "-c:v mjpeg -q:v 2"),
        ("mpeg4.mp4", "-c:v mpeg4 -q:v 2 -bf 2"),
        ("444.mp4", "-c:v libx264 -preset veryfast -g 20 -pix_fmt yuv444p"),
        ("b-frames-with-no-times.avi", B_FRAMES),
        ("only-pictures.mkv", "-c:v ffv1"),
    ],
)
async def test_all_else_is_encoded(site, tmp_path, name, options):
    shown = site.show(video(tmp_path / name, options))
    site.happen(10)
    (stored,) = await site.settled()
    assert assert_shows(site, stored, shown, within=12) == pytest.approx((5, 15), abs=0.6)
    assert header(stored[1]) == ("avc1", "yuv420p", 1)


async def test_the_pictures_since_a_distant_keyframe_are_not_shown(site, tmp_path):
    shown = site.show(video(tmp_path / "one-keyframe.mp4", f"{H264} -g 1000"))
    site.happen(10)
    (stored,) = await site.settled()
    assert assert_shows(site, stored, shown, within=0) == pytest.approx((5, 15), abs=0.6)


@pytest.mark.parametrize("is_masked", [False, True])
async def test_rotation_and_the_shape_of_pixels_are_kept(site, tmp_path, is_masked):
    wide = video(tmp_path / "wide.mp4", f"{H264} -g 20 -aspect 3:1", seconds=4)
    with av.open(wide) as given, av.open(turned := tmp_path / "turned.mp4", "w") as file:
        stream = file.add_stream_from_template(given.streams.video[0])
        stream.set_display_rotation(90)
        for packet in filter(lambda packet: packet.size, given.demux()):
            packet.stream = stream
            file.mux(packet)
    if is_masked:
        await site.mask(((0, 0), (1, 0), (1, 0.25), (0, 0.25)))
    first, *_ = site.show(turned)
    site.happen(1)
    ((_, mp4),) = await site.settled()
    picture, *_ = played(mp4)[1]
    if is_masked:
        assert (picture.shape, header(mp4)[2]) == ((192, 64, 3), 1)
        assert picture[:48].max() < 10
        assert distance(picture[64::2], first[32:]) < 20
    else:
        assert (first.shape, header(mp4)[2]) == ((96, 64, 3), Fraction(2))
        assert distance(picture, first) == 0


async def test_a_clip_runs_on_through_reconnections(site, tmp_path):
    short = video(tmp_path / "short.mp4", B_FRAMES, seconds=4)
    shown = [picture for _ in range(4) for picture in site.show(short)]
    site.happen(9.5)
    ((_, mp4),) = await site.settled()
    times, pictures = played(mp4)
    assert times == sorted(set(times))
    assert times[-1] == pytest.approx(10.5, abs=0.6)
    assert all(distance(*pair) == 0 for pair in zip(pictures[:-3], shown[40:], strict=False))


@pytest.mark.parametrize("reconnects", [False, True])
async def test_a_change_of_size_begins_another_clip(site, tmp_path, reconnects):
    small = video(tmp_path / "small.ts", f"{H264} -g 20 -bf 0", seconds=4)
    large = video(tmp_path / "large.ts", f"{H264} -g 20 -bf 0", seconds=4, size="160x120")
    (both := tmp_path / "both.ts").write_bytes(small.read_bytes() + large.read_bytes())
    for source in (small, large) if reconnects else (both,):
        site.show(source)
    site.happen(4)
    for (_, mp4), (width, height) in zip(
        await site.settled(2), ((96, 64), (160, 120)), strict=True
    ):
        assert [picture.shape for picture in played(mp4)[1]] == [(height, width, 3)] * 40
        assert mp4[mp4.rindex(b"avc1", 0, mp4.index(b"avcC")) + 28 :][:4] == bytes(
            [0, width, 0, height]
        )


async def test_a_fault_in_keeping_a_packet_reaches_neither_the_reader_nor_a_clip(
    site, tmp_path, monkeypatch, caplog
):
    def faulty(*fields, whole=tap.CodedPicture):
        if round(site.time_s * FPS) in (65, 125):
            raise ValueError("rtsp://admin:hunter2@camera/")
        return whole(*fields)

    monkeypatch.setattr(tap, "CodedPicture", faulty)
    shown = site.show(video(tmp_path / "a.mp4", f"{H264} -g 20 -bf 0"))
    assert len(shown) == 16 * FPS
    assert caplog.text.count("Keeping video for clips failed") == 1
    assert "hunter2" not in caplog.text
    site.happen(10)
    clip, mp4 = (await site.settled())[0]
    assert clip.ended_at - site.zero_at == pytest.approx(6.4, abs=0.05)
    assert np.array_equal(played(mp4)[1], shown[40:65])
