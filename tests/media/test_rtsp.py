"""Against MediaMTX, fed by ffmpeg."""

import socket
from itertools import pairwise
from urllib.parse import quote

import numpy as np
import psutil
import pytest

from driftline.benchmarks.rtsp_rig import RtspRig
from driftline.domain.errors import SourceError
from driftline.media import opening
from driftline.media.credentials import with_credentials
from driftline.media.opening import open_container
from driftline.media.probe import probe
from driftline.media.reader import ReaderState
from driftline.media.sources import parse_source
from driftline.media.tls import CAMERA_CA
from tests.support.certificates import certificate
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


@pytest.mark.parametrize("signed", [False, True], ids=["self-signed", "by-an-authority"])
def test_an_rtsps_certificate_is_checked_once_the_user_names_the_trusted_ones(
    tmp_path, clip, monkeypatch, signed
):
    authority, other = certificate(tmp_path, "authority"), certificate(tmp_path, "other")
    own = certificate(tmp_path, "own", "-CA authority.pem -CAkey authority.key" if signed else "")
    place = f"127.0.0.1:{free_port()}"
    tls = {"rtspEncryption": "optional", "rtspsAddress": place}
    tls |= {"rtspServerCert": own, "rtspServerKey": "own.key"}
    source = parse_source(f"rtsps://{place}/cam")
    with RtspServer(tmp_path, settings=tls) as server:
        server.publish(clip)
        for trusted in ("", authority if signed else own):
            monkeypatch.setenv(CAMERA_CA, trusted)
            with open_container(source) as container:
                assert next(container.demux()).size
        for trusted, cause in ((other, "No trusted connection"), ("gone.pem", "Cannot read gone")):
            monkeypatch.setenv(CAMERA_CA, trusted)
            with pytest.raises(SourceError, match=cause):
                open_container(source)


def test_a_camera_that_falls_silent_goes_offline_and_is_picked_up_again(clip, monkeypatch):
    monkeypatch.setattr(opening, "READ_TIMEOUT_S", 2)
    with RtspRig() as rig, Watch(rig.publish("cam", clip), realtime=True) as watch:
        watch.until_frames(2)
        rig.stall("cam")
        assert "sent no video for 2 s" in watch.until_state(ReaderState.OFFLINE)
        before = len(watch.frames)
        rig.cut("cam")
        rig.publish("cam", clip)
        watch.until_frames(before + 2)
    assert watch.frames[before].time_s > watch.frames[before - 1].time_s + 1


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "rtmp", "http", "https"])
def test_a_server_that_accepts_and_never_replies_is_given_up_on(scheme, monkeypatch):
    monkeypatch.setattr(opening, "OPEN_TIMEOUT_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"{scheme}://127.0.0.1:{mute.getsockname()[1]}/cam"
        with pytest.raises(SourceError, match="did not answer in time"):
            probe(url)


def test_a_thousand_refused_connections_leak_nothing(guarded):
    """Each fails at another point: the login, the path, the port."""
    wrong_path = with_credentials(guarded.url("other"), "admin", PASSWORD)
    urls = guarded.url(), wrong_path, f"rtsp://127.0.0.1:{free_port()}/cam"
    process, usage = psutil.Process(), []
    for attempts in (30, 1000):
        for attempt in range(attempts):
            with pytest.raises(SourceError):
                open_container(parse_source(urls[attempt % 3]))
        usage.append((process.memory_info().rss, process.num_threads(), process.num_fds()))
    assert all(np.subtract(usage[1], usage[0]) <= (8e6, 2, 2))
