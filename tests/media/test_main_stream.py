"""A main stream is read without being decoded: directly where that works, and else by FFmpeg."""

import io
import random
import struct
import time
from contextlib import contextmanager
from itertools import pairwise

import av
import pytest

from driftline.media import main_reader
from driftline.media.main_reader import MainStreamReader
from driftline.media.mp4 import write_mp4
from driftline.media.packets import START_CODE, Sent, StreamFormat
from driftline.media.rtsp import session
from driftline.media.rtsp.description import UnreadableError, describe
from driftline.media.rtsp.pictures import PictureJoiner
from tests.support.clips import ffmpeg
from tests.support.rtsp import RtspServer
from tests.support.waiting import eventually

NOISY = "-f lavfi -i testsrc2=s=160x120:r=25:d=2,noise=alls=30:allf=t -pix_fmt yuv420p"
CODECS = {
    "h264": "-c:v libx264 -preset veryfast -g 10 -bf 2 -b_strategy 0 -threads 1",
    "hevc": "-c:v libx265 -preset ultrafast -x265-params keyint=10:open-gop=0:pools=none",
    "mpeg4": "-c:v mpeg4",
}
LOGIN = ("admin", "p@ss word")
SDP = "v=0\r\nm=audio 0 RTP/AVP 0\r\na=control:a\r\n"
SDP += "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return {name: ffmpeg(f"{NOISY} {how}", folder / f"{name}.mp4") for name, how in CODECS.items()}


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """It asks for a Digest login."""
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "admin", "pass": "p@ss!", "permissions": [{"action": "read"}]},
    ]
    settings = {"rtspAuthMethods": ["digest"], "authInternalUsers": users}
    with RtspServer(tmp_path_factory.mktemp("camera"), settings=settings) as server:
        yield server


@pytest.fixture
def through_ffmpeg(monkeypatch):
    """The connections that were left to FFmpeg."""
    calls = []
    read = main_reader._through_ffmpeg
    monkeypatch.setattr(main_reader, "_through_ffmpeg", lambda *a: calls.append(a) or read(*a))
    return calls


@contextmanager
def reading(url, password="p@ss!", analysed_s=time.monotonic, is_wanted=lambda: True):
    kept = []

    def keep(picture):
        if kept or picture.is_keyframe:
            kept.append(picture)
        return bool(kept)

    address = url.replace("//", f"//admin:{password}@")
    reader = MainStreamReader(address, keep, analysed_s, is_wanted, retry_s=(0.05, 0.1))
    reader.start()
    try:
        yield reader, kept
    finally:
        reader.stop()


def decoded(file):
    with av.open(file) as video:
        return [frame.to_ndarray().tobytes() for frame in video.decode(video=0)]


def assert_copies(pictures, video):
    """An MP4 of them shows the video's own pictures, in turn."""
    pictures = pictures[: max(n for n, picture in enumerate(pictures) if picture.is_keyframe)]
    mp4 = bytes(write_mp4(pictures))
    own = decoded(str(video))
    numbers = [own.index(picture) for picture in decoded(io.BytesIO(mp4))]
    assert len(numbers) == len(pictures) >= 10
    assert {(later - earlier) % len(own) for earlier, later in pairwise(numbers)} == {1}
    assert struct.pack("!2I", 160 << 16, 120 << 16) in mp4[: mp4.index(b"mdia")]


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_rtsp_is_read_directly_and_again_after_a_cut(
    camera, videos, through_ffmpeg, monkeypatch, codec
):
    monkeypatch.setattr(session.Session, "play", _with_short_sessions(session.Session.play))
    with reading(camera.publish(videos[codec], codec)) as (reader, kept):
        eventually(lambda: len(kept) > 35)
        assert_copies(kept[:35], videos[codec])
        assert (through_ffmpeg, reader.error) == ([], None)
        camera.kill_stream(codec)
        eventually(lambda: "no stream at that path" in (reader.error or ""))
        camera.publish(videos[codec], codec)
        eventually(lambda: reader.error is None)
    camera.kill_stream(codec)


@pytest.mark.parametrize("kept_s", [60, 1.5])
def test_what_was_held_back_comes_with_its_own_times(camera, videos, monkeypatch, kept_s):
    monkeypatch.setattr(session, "_UNJOINED_S", kept_s)
    monkeypatch.setattr(session, "_BATCH_S", 0.1)
    asked = []
    url = camera.publish(videos["h264"], "held")
    with reading(url, is_wanted=lambda: asked.append(len(kept)) or len(asked) > 25) as (_, kept):
        eventually(lambda: len(asked) > 25 and len(kept) > asked[0] + 40)
    camera.kill_stream("held")
    assert asked[0] == asked[25]
    later = kept[asked[0] :]
    assert later[-1].at_s - later[0].at_s == pytest.approx(
        later[-1].stamp_s - later[0].stamp_s, abs=1
    )
    if kept_s < 2:
        assert later[0].is_keyframe
        assert later[0].stamp_s - kept[0].stamp_s > 0.5
    assert_copies(later if kept_s < 2 else kept, videos["h264"])


def _with_short_sessions(play):
    """So that replies to keep-alives come between the packets."""

    def played(self):
        description = play(self)
        self._keep_alive_s = 0.1
        return description

    return played


def test_a_camera_that_sends_only_over_udp_is_left_to_ffmpeg(tmp_path, videos, through_ffmpeg):
    with (
        RtspServer(tmp_path, "udp", LOGIN) as server,
        reading(server.publish(videos["h264"]), LOGIN[1]) as (_, kept),
    ):
        eventually(lambda: len(kept) > 25)
    assert len(through_ffmpeg) == 1
    assert_copies(kept[:25], videos["h264"])


def test_a_camera_that_does_something_odd_in_mid_stream_is_left_to_ffmpeg(
    camera, videos, through_ffmpeg, monkeypatch
):
    receive = session.Session._receive

    def with_a_request(self):
        if read and read[1]:
            self._unread = b"SET_PARAMETER * RTSP/1.0\r\nCSeq: 1\r\n\r\n"
        return receive(self)

    read = []
    monkeypatch.setattr(session, "_BATCH_S", 0.1)
    monkeypatch.setattr(session.Session, "_receive", with_a_request)
    with reading(camera.publish(videos["h264"], "odd")) as (reader, kept):
        read += reader, kept
        eventually(lambda: through_ffmpeg and len({id(each.format) for each in kept}) > 1)
    camera.kill_stream("odd")


def test_a_codec_that_no_browser_plays_is_named(camera, videos):
    with reading(camera.publish(videos["mpeg4"], "old")) as (reader, kept):
        assert "is mpeg4, which a browser cannot play" in eventually(lambda: reader.error)
    camera.kill_stream("old")
    assert kept == []


def test_a_wrong_password_is_tried_three_times_and_not_while_the_camera_is_down(camera):
    is_up = []
    edited_s = time.monotonic()  # The old password gave pictures until just now.
    before = camera.logged("closed: authentication failed")

    def analysed_s():
        return time.monotonic() if is_up else edited_s

    with reading(camera.url(), "hunter2", analysed_s) as (reader, _):
        time.sleep(0.3)
        assert reader.error is None
        is_up.append(True)
        eventually(lambda: "only every 15 minutes" in (reader.error or ""))
    assert "rejected the username or password" in reader.error
    assert "hunter2" not in reader.error
    assert 1 <= camera.logged("closed: authentication failed") - before <= 3


@pytest.mark.parametrize("options", ["-bf 0", "-bf 2 -b_strategy 0"])
def test_a_first_picture_with_no_time_of_its_own_costs_no_other(tmp_path, options):
    video = ffmpeg(f"{NOISY} -c:v libx264 -preset veryfast -g 10 {options}", tmp_path / "a.ts")
    kept = []
    reader = MainStreamReader("", lambda each: not kept.append(each), time.monotonic, bool)
    with av.open(video) as file:
        known = StreamFormat("h264", b"")
        sent = [
            Sent(known, bytes(each), each.is_keyframe, each.pts / 90_000 if n else None, 900)
            for n, each in enumerate(file.demux())
            if each.size
        ]
    reader._read(each for each in sent)
    assert sorted(decoded(io.BytesIO(write_mp4(kept)))) == sorted(decoded(str(video)))


def rtp(number, stamp, payload, flags=0x80):
    return struct.pack("!BBHII", flags, 96, number % 2**16, stamp % 2**32, 0) + payload


def test_packets_are_joined_as_cameras_really_send_them():
    sps, pps, idr, other = b"\x67S", b"\x68P", b"\x65IDR", b"\x41next"
    start = 2**32 - 9000
    sent = [
        (0, other),  # Before any keyframe.
        (1, b"\x78\0\2" + sps + b"\0\2" + pps),  # Together, and with a time of their own.
        (2, b"\x7c\x85I"),
        (2, b"\x7c\x05D"),
        (2, b"\x7c\x45R"),
        (3, b"\xbe\xde\0\1skip" + other + b"\0\0\3", 0xB0),  # An extension, and padding.
        (4, b"\x7c\x81half"),
        None,
        (5, other),
        (6, other),
        (7, b"\x7c\x87S" + START_CODE + pps + START_CODE + idr),  # All in one fragment.
        (8, other),
    ]
    packets = [
        rtp(2**16 - 3 + number, start + 4500 * each[0], *each[1:])
        for number, each in enumerate(sent)
        if each
    ]
    pictures = PictureJoiner(describe(SDP, "rtsp://camera/")).join(0, packets)
    keyframe = START_CODE.join([b"", sps, pps, idr])
    assert [picture[1:4] for picture in pictures] == [
        (keyframe, True, 0.1),
        (START_CODE + other, False, 0.15),
        (keyframe, True, 0.35),
    ]


def test_noise_in_place_of_packets_raises_nothing_else():
    noise = random.Random(0)
    for codec in ("H264", "H265"):
        joiner = PictureJoiner(describe(SDP.replace("H264", codec), "rtsp://camera/"))
        refused = 0
        for number in range(3000):
            packet = rtp(number, number // 3, noise.randbytes(6), noise.choice([0x80, 0xB1]))
            try:
                list(joiner.join(0, [packet[: noise.randrange(10, 19)]]))
            except UnreadableError:
                refused += 1
        assert 0 < refused < 3000


@pytest.mark.parametrize(
    ("control", "url"),
    [
        ("a=control:trackID=1\r\n", "rtsp://camera/live?channel=1/trackID=1"),
        ("a=control:rtsp://camera:554/video\r\n", "rtsp://camera:554/video"),
        ("", "rtsp://camera/live?channel=1/"),
    ],
)
def test_the_video_is_found_in_a_description(control, url):
    sets = "a=fmtp:96 packetization-mode=1; sprop-parameter-sets=Z1M=,aFA\r\n"
    found = describe(SDP + sets + control, "rtsp://camera/live?channel=1/")
    assert (found.video_url, found.session_url) == (url, "rtsp://camera/live?channel=1/")
    assert found.format.extradata == START_CODE + b"gS" + START_CODE + b"hP"
