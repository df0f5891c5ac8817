"""HTTP cameras, and what any network camera may do wrong."""

import base64
import gc
import itertools
import logging
import threading
import time
import traceback
from urllib.parse import quote

import numpy as np
import psutil
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import decode_jpeg, encode_jpeg
from driftline.media.probe import probe
from driftline.media.reader import CameraReader, ReaderState
from tests.support.certificates import certificate
from tests.support.clips import ffmpeg, flv_with_late_video, pattern_clip
from tests.support.http_camera import HttpCamera
from tests.support.watching import Watch, read_all

PASSWORD = "p@#/?%+ x"
JPEG = encode_jpeg(np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8))


def test_the_rate_of_mjpeg_is_measured():
    with HttpCamera(lambda reply: reply.mjpeg(itertools.repeat(JPEG), fps=3)) as camera:
        found = probe(camera.url())
    assert (found.codec, found.width, found.height) == ("mjpeg", 128, 96)
    assert decode_jpeg(found.snapshot).shape == (96, 128, 3)
    assert 1 < found.fps < 6  # FFmpeg says 25.


@pytest.mark.parametrize("path", ["still.jpg", "snapshot.cgi?size=%20d"])
def test_a_snapshot_address_is_asked_again_and_again(path):
    with (
        HttpCamera(lambda reply: reply.whole(JPEG, "image/jpeg")) as camera,
        Watch(camera.url(path), fps=20) as watch,
    ):
        watch.until_frames(5)
        assert [state for state, _ in watch.states] == ["connecting", "streaming"]
    assert all(frame.due for frame in watch.frames)
    assert camera.requests >= 5


def test_a_video_file_on_a_web_server_ends(base_clip, tmp_path):
    clip = ffmpeg(f"-i {base_clip} -c copy -movflags faststart", tmp_path / "a.mp4")
    with HttpCamera(lambda reply: reply.whole(clip.read_bytes())) as camera:
        assert len(read_all(camera.url("a.mp4")).frames) == 20


@pytest.mark.parametrize(
    ("name", "options", "ranges"),
    [
        ("a.mp4", "", True),
        ("a.mp4", "", False),
        ("a.mp4", "-movflags frag_keyframe+empty_moov", True),
        ("a.mp4", "-movflags frag_keyframe+empty_moov", False),
        ("a.ts", "", True),
        ("a.ts", "", False),
        ("a.mkv", "", True),
    ],
)
def test_any_recording_on_a_web_server_is_read_whole(tmp_path, name, options, ranges):
    clip = pattern_clip(tmp_path / name, seconds=10, options=options)
    with HttpCamera(lambda reply: reply.file(clip, ranges)) as camera:
        watch = read_all(camera.url())
    assert (len(watch.frames), watch.message) == (100, None)


@pytest.mark.parametrize("ranges", [True, False])
def test_an_unfinished_mp4_on_a_web_server_is_called_so(tmp_path, ranges):
    clip = pattern_clip(tmp_path / "a.mp4")
    clip.write_bytes(clip.read_bytes()[:20_000])
    with (
        HttpCamera(lambda reply: reply.file(clip, ranges)) as camera,
        pytest.raises(SourceError, match="is an unfinished MP4"),
    ):
        probe(camera.url())


@pytest.mark.parametrize("flags", ["frag_keyframe", "frag_every_frame+empty_moov"])
def test_a_fragmented_mp4_without_a_length_is_live(base_clip, tmp_path, flags):
    clip = ffmpeg(f"-i {base_clip} -c:v libx264 -g 5 -movflags {flags}", tmp_path / "a.mp4")
    with (
        HttpCamera(lambda reply: reply.chunked([clip.read_bytes()], "video/mp4")) as camera,
        Watch(camera.url("live.mp4"), retry_s=(0, 0)) as watch,
    ):
        watch.until_frames(30)
    assert dict(watch.states)[ReaderState.OFFLINE] == "The camera ended the stream."
    assert watch.reader.total_frames is None


@pytest.mark.parametrize("late_s", [0.5, 3])
def test_flv_whose_video_starts_after_its_sound_streams(tmp_path, late_s):
    clip = flv_with_late_video(tmp_path / "late.flv", late_s)
    with HttpCamera(lambda reply: reply.chunked([clip.read_bytes()])) as camera:
        assert probe(camera.url()).width == 320
    assert camera.requests == 1
    assert len(read_all(clip).frames) == 20


def test_https_takes_the_small_key_and_old_cipher_of_old_firmware(tmp_path):
    old = certificate(tmp_path, "old", key="rsa:1024")
    with (
        HttpCamera(lambda reply: reply.whole(JPEG), old, "AES128-SHA:@SECLEVEL=0") as camera,
        Watch(camera.url()) as watch,
    ):
        watch.until_frames(1)
    assert watch.frames[0].picture.width == 128


def test_a_wrong_scheme_a_refused_port_and_a_loop_each_have_their_message():
    with HttpCamera(lambda reply: reply.begin(status=302, Location="/again")) as camera:
        with pytest.raises(SourceError, match="redirects without end"):
            probe(camera.url())
        with pytest.raises(SourceError, match="No encrypted connection"):
            probe(f"https://{camera.place}/video")
    with pytest.raises(SourceError, match="refused the connection"):
        probe(camera.url())


def playlist(segment):
    head = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n"
    return f"{head}#EXTINF:2,\n{segment}\n".encode()


def test_live_hls_is_played_evenly_and_not_a_segment_at_a_time(base_clip):
    def serve(reply):
        reply.whole(playlist("a.ts") if reply.path.endswith("m3u8") else base_clip.read_bytes())

    with HttpCamera(serve) as camera, Watch(camera.url("live.m3u8")) as watch:
        watch.until_frames(6)
    assert watch.frames[5].arrived_ns - watch.frames[0].arrived_ns >= 0.499e9
    assert [frame.due for frame in watch.frames[:6]] == [True, False] * 3


def test_a_playlist_from_the_network_cannot_open_a_local_file(base_clip):
    body = playlist(base_clip.as_uri()) + b"#EXT-X-ENDLIST\n"
    with HttpCamera(lambda reply: reply.whole(body)) as camera, pytest.raises(SourceError):
        probe(camera.url("live.m3u8"))


@pytest.mark.parametrize("typed", [PASSWORD, quote(PASSWORD, safe="")])
def test_an_awkward_password_connects(typed):
    def serve(reply):
        expected = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        if reply.headers["Authorization"] == expected:
            reply.whole(JPEG, "image/jpeg")
        else:
            reply.begin(status=401, WWW_Authenticate='Basic realm="cam"', Connection="close")

    with HttpCamera(serve) as camera, Watch(f"http://admin:{typed}@{camera.place}/a.jpg") as watch:
        watch.until_frames(1)
    assert watch.frames[0].picture.width == 128


@pytest.mark.parametrize("status", [200, 401, 404, 500])
def test_a_failed_open_shows_no_password(status, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    with HttpCamera(lambda reply: reply.begin("text/html", status)) as camera:
        url = f"http://admin:hunter2 #@{camera.place}/video?pwd=hunter2"
        with pytest.raises(SourceError) as raised:
            probe(url)
        with Watch(url) as watch:
            message = watch.until_state(ReaderState.OFFLINE)
    trace = "".join(traceback.format_exception(raised.value))
    assert camera.place in message
    assert "hunter2" not in message + trace + caplog.text + "".join(capfd.readouterr())
    assert raised.value.__context__ is None


def test_a_camera_that_falls_silent_goes_offline_and_is_reconnected(base_clip):
    def serve(reply):
        reply.begin("video/mp2t")
        reply.wfile.write(base_clip.read_bytes())
        reply.pause()

    with HttpCamera(serve) as camera, Watch(camera.url()) as watch:
        assert "sent no video for 6 s" in watch.until_state(ReaderState.OFFLINE)
        before = len(watch.frames)
        watch.until_frames(before + 5)
    assert before >= 15
    assert sum(frame.due for frame in watch.frames[:before]) < before / 2, "a burst was analysed"
    assert watch.frames[before].time_s > watch.frames[before - 1].time_s
    assert [frame.index for frame in watch.frames] == list(range(len(watch.frames)))


def test_a_camera_that_goes_on_sending_what_cannot_be_decoded_goes_offline():
    pictures = [JPEG] * 5 + [b"no picture"] * 100_000
    with (
        HttpCamera(lambda reply: reply.mjpeg(pictures, fps=2000)) as camera,
        Watch(camera.url()) as watch,
    ):
        watch.until(lambda: len(watch.frames) > 5)
    assert "cannot be decoded" in dict(watch.states)[ReaderState.OFFLINE]


def test_a_server_that_never_replies_holds_up_neither_other_cameras_nor_stopping(base_clip):
    asked = threading.Semaphore(0)

    def serve(reply):
        asked.release()
        reply.pause()

    with HttpCamera(serve) as camera:
        with Watch(camera.url()) as one, Watch(f"http://{camera.place}/other") as other:
            assert asked.acquire(timeout=60) and asked.acquire(timeout=60)
            assert len(read_all(base_clip).frames) == 20
        assert one.states == other.states == [(ReaderState.CONNECTING, None)]


def test_reconnections_back_off():
    asked_s, enough = [], threading.Event()

    def serve(reply):
        asked_s.append(time.monotonic())
        reply.begin(status=503)
        if len(asked_s) == 5:
            enough.set()

    with HttpCamera(serve) as camera, Watch(camera.url(), retry_s=(0.03, 1.0)) as watch:
        assert enough.wait(60)
    assert all(np.diff(asked_s[:5]) >= 0.8 * 0.03 * 2 ** np.arange(4))
    assert [state for state, _ in watch.states] == ["connecting", "offline"]


def test_delay_does_not_build_up_behind_a_slow_consumer():
    def slow(_):
        time.sleep(0.1)

    with (
        HttpCamera(lambda reply: reply.mjpeg(itertools.repeat(JPEG), fps=40)) as camera,
        Watch(camera.url(), each=slow) as watch,
    ):
        watch.until(lambda: watch.reader.lost_frames > 10)
        watch.until_frames(len(watch.frames) + 2)
        assert watch.state is ReaderState.STREAMING


def test_a_thousand_reconnections_leak_nothing(tmp_path, base_clip):
    clip = ffmpeg(f"-i {base_clip} -frames:v 2 -s 64x48", tmp_path / "short.ts").read_bytes()
    process, drops, usage, done = psutil.Process(), itertools.count(1), [], threading.Event()

    def serve(reply):
        reply.begin("video/mp2t")
        reply.wfile.write(clip)

    def on_state(state, _):
        if state is ReaderState.OFFLINE and (count := next(drops)) in (100, 1100):
            usage.append((process.memory_info().rss, process.num_threads(), process.num_fds()))
            if count == 1100:
                done.set()

    with HttpCamera(serve) as camera:
        reader = CameraReader(
            camera.url(), 5, True, lambda f: f.picture.rgb((32, 24)), on_state, retry_s=(0, 0)
        )
        gc.collect()
        reader.start()
        assert done.wait(240)
        reader.stop()
    memory, threads, descriptors = np.subtract(usage[1], usage[0])
    assert memory < 16e6
    assert threads <= 3
    assert descriptors <= 3
