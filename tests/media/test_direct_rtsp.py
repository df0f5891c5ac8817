"""The analysed stream is read without FFmpeg where the camera allows, with the same pictures."""

from itertools import pairwise

import av
import pytest

from driftline.media import opening
from driftline.media.packets import START_CODE
from driftline.media.patience import Patience
from driftline.media.rtsp.description import UnreadableError, describe
from driftline.media.rtsp.pictures import PictureJoiner
from driftline.media.rtsp.session import Session
from tests.media.test_main_stream import CODECS, NOISY, SDP, rtp
from tests.support.clips import ffmpeg
from tests.support.rtsp import RtspServer
from tests.support.watching import Watch

STREAMS = CODECS | {"plain": "-c:v libx264 -preset veryfast -g 10 -bf 0 -threads 1 -vf setsar=2"}
IDR = b"\x65IDR"
OTHER = b"\x41next"


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    folder = tmp_path_factory.mktemp("direct")
    with RtspServer(folder) as server:
        server.videos = {}
        for name, how in STREAMS.items():
            server.videos[name] = ffmpeg(f"{NOISY} {how}", folder / f"{name}.mp4")
            server.publish(server.videos[name], name)
        yield server


@pytest.fixture
def through_ffmpeg(monkeypatch):
    calls = []
    connect = opening.open_container
    monkeypatch.setattr(opening, "open_container", lambda it: calls.append(it) or connect(it))
    return calls


def numbers_in(video, frames):
    with av.open(str(video)) as file:
        own = [frame.to_ndarray()[:120].tobytes() for frame in file.decode(video=0)]
    return [own.index(frame.picture.brightness().tobytes()) for frame in frames]


@pytest.mark.parametrize("name", ["plain", "h264", "hevc"])
@pytest.mark.parametrize("deadline_s", [0, 0.5], ids=["at once", "put off"])
def test_analysed_frames_are_exact_and_clips_get_every_packet(
    camera, through_ffmpeg, monkeypatch, name, deadline_s
):
    monkeypatch.setattr(Patience, "gather_s", lambda *_: deadline_s / 4)
    captures = []
    watch = Watch(camera.url(name), on_capture=lambda capture, _: captures.append(capture))
    watch.reader.patience.deadline_s = deadline_s
    with watch:
        watch.until_frames(41)
    frames = watch.frames[:40]
    due = [frame for frame in frames if frame.due]
    starts = zip(numbers_in(camera.videos[name], due), due, strict=True)
    assert len({(number - frame.index) % 50 for number, frame in starts}) == 1
    assert not any(frame.damaged for frame in frames)
    assert all(a.arrived_ns <= b.arrived_ns for a, b in pairwise(frames))
    assert 40 <= sum(len(capture.packets) for capture in captures[:40]) <= 42
    assert any(capture.decoded for capture in captures) == bool(deadline_s)
    assert frames[0].picture.pixel_aspect == (2 if name == "plain" else 1)
    assert through_ffmpeg == []


@pytest.mark.parametrize("name", ["plain", "h264"])
def test_an_overloaded_camera_sheds_frames_undecoded_and_the_rest_are_exact(camera, name):
    watch = Watch(camera.url(name))
    watch.reader.fps = 100
    watch.reader.patience.deadline_s = 0.5
    for _ in range(20):
        watch.reader.shedding.note_result(has_missed=True, has_queued=True)
    with watch:
        watch.until(lambda: any(frame.is_shed for frame in watch.frames[:-12]))
    frames = list(watch.frames)
    due = [frame for frame in frames if frame.due]
    starts = zip(numbers_in(camera.videos[name], due), due, strict=True)
    assert len({(number - frame.index) % 50 for number, frame in starts}) == 1
    assert all(b.picture is a.picture and not b.due for a, b in pairwise(frames) if b.is_shed)


def test_another_codec_is_left_to_ffmpeg(camera, through_ffmpeg):
    with Watch(camera.url("mpeg4")) as watch:
        watch.until_frames(2)
    assert len(through_ffmpeg) == 1


def test_a_setting_leaves_every_camera_to_ffmpeg(camera, through_ffmpeg, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_RTSP_FFMPEG", "1")
    with Watch(camera.url("plain")) as watch:
        watch.until_frames(2)
    assert len(through_ffmpeg) == 1


def test_a_camera_that_does_something_odd_goes_on_through_ffmpeg_without_going_offline(
    camera, through_ffmpeg, monkeypatch
):
    receive = Session._receive

    def with_a_request(self):
        if watch.frames:
            self._unread = b"SET_PARAMETER * RTSP/1.0\r\nCSeq: 1\r\n\r\n"
        return receive(self)

    monkeypatch.setattr(Session, "_receive", with_a_request)
    watch = Watch(camera.url("plain"))
    with watch:
        watch.until(lambda: through_ffmpeg and len(watch.frames) > 15)
    assert [state for state, _ in watch.states] == ["connecting", "streaming"]
    assert all(a.time_s <= b.time_s for a, b in pairwise(watch.frames))


def joined(*sent):
    """Each is a timestamp, a payload and whether it has the marker bit. None is a lost packet."""
    packets = [
        bytes([0x80, 96 | each[2] << 7]) + rtp(number, 9000 * each[0], each[1])[2:]
        for number, each in enumerate(sent)
        if each
    ]
    joiner = PictureJoiner(describe(SDP, "rtsp://camera/"), is_prompt=True)
    return [(each.data, each.stamp_s, each.is_damaged) for each in joiner.join(0, packets)]


def test_a_picture_is_given_at_its_marker_or_else_when_the_next_begins():
    assert joined(
        (0, b"\x67S", True),  # Cameras mark parameter sets too.
        (0, b"\x7c\x85I", True),
        (0, b"\x7c\x45DR", True),
        (1, OTHER, False),
        (2, OTHER, True),
        None,
        (4, OTHER, True),
        (5, OTHER, True),
    ) == [
        (START_CODE + b"\x67S" + START_CODE + IDR, 0, False),
        (START_CODE + OTHER, 0.1, False),
        (START_CODE + OTHER, 0.2, False),
        (START_CODE + OTHER, 0.4, True),
        (START_CODE + OTHER, 0.5, False),
    ]


def test_a_camera_that_marks_every_slice_is_unreadable():
    with pytest.raises(UnreadableError, match="goes on after its marker"):
        joined((0, IDR, True), (0, IDR, True))


@pytest.mark.parametrize(("number", "following"), [(1, 2), (700, 1)], ids=["shared", "its own"])
def test_a_packet_of_another_type_damages_nothing_however_it_is_numbered(number, following):
    private = bytes([0x80, 112]) + rtp(number, 0, b"meta")[2:]
    packets = [rtp(0, 0, IDR), private, rtp(following, 9000, OTHER), rtp(following + 1, 18000, IDR)]
    joiner = PictureJoiner(describe(SDP, "rtsp://camera/"), is_prompt=True)
    assert [each.is_damaged for each in joiner.join(0, packets)] == [False, False]


def intervals(*losses):
    """One for each, which says whether a packet of it is lost, and then a last keyframe."""
    sent = []
    for n, is_lost in enumerate(losses):
        sent += [(2 * n, IDR, True), *[None] * is_lost, (2 * n + 1, OTHER, True)]
    return joined(*sent, (2 * len(losses), IDR, True))


def test_a_camera_that_skips_a_number_after_every_keyframe_is_unreadable():
    assert len(intervals(True, True, False, True, True)) == 11
    with pytest.raises(UnreadableError, match="missing after every keyframe"):
        intervals(True, True, True)


def test_a_camera_whose_keyframes_are_no_longer_known_is_unreadable():
    assert len(joined((0, IDR, True), (500, IDR, True), (1000, OTHER, True))) == 3
    with pytest.raises(UnreadableError, match="no more keyframes"):
        joined((0, IDR, True), (500, OTHER, True), (1000, OTHER, True))
