"""Against MediaMTX, fed by ffmpeg."""

from itertools import pairwise
from urllib.parse import quote

import pytest

from driftline.domain.errors import SourceError
from driftline.media.probe import probe
from driftline.media.reader import ReaderState
from driftline.media.sources import with_credentials
from tests.support.clips import write_clip
from tests.support.rtsp import RtspServer, free_port
from tests.support.watching import Watch

PASSWORD = "p@#/?%+ x"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("rtsp") / "road.mp4", seconds=10, fps=5).path


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, clip):
    with RtspServer(tmp_path_factory.mktemp("guarded"), login=("admin", PASSWORD)) as server:
        server.publish(clip)
        yield server


def test_the_reader_recovers_when_the_stream_is_killed(tmp_path, clip):
    with RtspServer(tmp_path) as server, Watch(server.publish(clip), realtime=True) as watch:
        watch.until_frames(10)
        assert all(frame.due and not frame.damaged for frame in watch.frames[5:10])
        assert watch.reader.measured_fps == pytest.approx(5, rel=0.2)
        server.kill_stream()
        watch.until_state(ReaderState.OFFLINE)
        before = len(watch.frames)
        server.publish(clip)
        watch.until_frames(before + 3)
        assert watch.state is ReaderState.STREAMING
    assert all(b.time_s >= a.time_s and b.index == a.index + 1 for a, b in pairwise(watch.frames))
    assert watch.frames[-1].picture.rgb().shape == (360, 640, 3)


def test_a_camera_that_offers_only_udp_is_read(tmp_path, clip):
    with RtspServer(tmp_path, transport="udp") as server, Watch(server.publish(clip)) as watch:
        watch.until_frames(1)
    assert watch.frames[0].picture.width == 640


def test_an_awkward_password_connects_raw_encoded_or_separate(guarded):
    raw, encoded = (
        guarded.url().replace("//", f"//admin:{typed}@")
        for typed in (PASSWORD, quote(PASSWORD, safe=""))
    )
    with Watch(raw) as one, Watch(encoded) as other:
        found = probe(with_credentials(guarded.url(), "admin", PASSWORD))
        one.until_frames(1)
        other.until_frames(1)
    assert (found.codec, found.width, found.height) == ("h264", 640, 360)
    assert found.fps == pytest.approx(5, rel=0.2)


def test_a_wrong_password_a_wrong_path_and_a_refused_port_each_have_their_message(guarded):
    causes = {
        with_credentials(guarded.url(), "admin", "wrong"): "rejected the username or password",
        with_credentials(guarded.url("other"), "admin", PASSWORD): "no stream at that path",
        f"rtsp://127.0.0.1:{free_port()}/cam": "refused the connection",
        guarded.url(): "asks for a username and password",
    }
    for url, cause in causes.items():
        with pytest.raises(SourceError, match=cause):
            probe(url)
