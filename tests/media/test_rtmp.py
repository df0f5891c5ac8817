import subprocess

import pytest

from driftline.media.reader import ReaderState
from tests.support.certificates import certificate
from tests.support.clips import flv_with_late_video, pattern_clip
from tests.support.rtsp import RtspServer, free_port
from tests.support.waiting import eventually
from tests.support.watching import Watch


def test_an_rtmp_stream_is_read(base_clip):
    url = f"rtmp://127.0.0.1:{free_port()}/live/cam"
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", base_clip]
    with subprocess.Popen([*command, "-c", "copy", "-f", "flv", "-listen", "1", url]) as server:
        try:
            with Watch(url, retry_s=(0.05, 0.2)) as watch:
                watch.until_frames(5)
        finally:
            server.kill()
    assert watch.frames[4].picture.rgb().shape == (240, 320, 3)


def test_video_that_starts_after_its_sound_is_found_on_the_first_connection(tmp_path):
    url = f"rtmp://127.0.0.1:{free_port()}/live/cam"
    clip = flv_with_late_video(tmp_path / "late.flv", 0.5)
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-i", clip, "-c", "copy"]
    with subprocess.Popen([*command, "-f", "flv", "-listen", "1", url]) as server:
        try:
            with Watch(url, retry_s=(0.05, 0.2)) as watch:
                watch.until_frames(5)
        finally:
            server.kill()
    assert watch.frames[0].picture.width == 320


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder, place = tmp_path_factory.mktemp("rtmps"), f"127.0.0.1:{free_port()}"
    settings = {"rtmp": True, "rtmpEncryption": "strict", "rtmpsAddress": place}
    settings |= {"rtmpServerCert": certificate(folder, "own"), "rtmpServerKey": "own.key"}
    with RtspServer(folder, login=("admin", "right"), settings=settings) as server:
        server.publish(pattern_clip(folder / "a.mp4", "640x360", 25, options="-bf 0"))
        yield server, f"rtmps://{place}/cam?user=admin&pass="


def test_a_self_signed_rtmps_stream_is_read(guarded):
    _, url = guarded
    with Watch(f"{url}right") as watch:
        watch.until_frames(3)
    assert watch.frames[0].picture.width == 640


def test_a_server_that_hangs_up_on_a_password_sees_it_twice(guarded):
    server, url = guarded
    with Watch(f"{url}mistyped", retry_s=(0, 0)) as watch:
        watch.until(lambda: watch.states and "every 3 minutes" in (watch.message or ""))
    assert watch.state is ReaderState.OFFLINE
    assert "Check the username and password, the path" in watch.message
    eventually(lambda: server.logged("closed: authentication failed") == 2)
