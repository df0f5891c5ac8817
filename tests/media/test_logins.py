"""Passwords, right and wrong, as the camera sees them."""

import itertools

import av
import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media import retries
from driftline.media.credentials import with_credentials
from driftline.media.failures import LoginDoubtedError, LoginRefusedError
from driftline.media.pictures import encode_jpeg
from driftline.media.probe import probe
from driftline.media.reader import ReaderState
from driftline.media.retries import Retries
from tests.support.http_camera import HttpCamera
from tests.support.logins import PASSWORD, USER, Guard, guarded_rtsp
from tests.support.rtsp import RtspServer
from tests.support.watching import Watch, read_all

JPEG = encode_jpeg(np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))
AT_ONCE = (0, 0)


def snapshot(reply):
    reply.whole(JPEG, "image/jpeg")


def until_it_holds_off(url):
    with Watch(url, loop=True, retry_s=AT_ONCE) as watch:
        watch.until(lambda: watch.states and "every 15 minutes" in (watch.message or ""))
        assert watch.state is ReaderState.OFFLINE
    watch.reader.stop(wait_s=60)
    return watch.message


@pytest.fixture(scope="module")
def rtsp_port(tmp_path_factory, base_clip):
    with RtspServer(tmp_path_factory.mktemp("logins")) as server:
        server.publish(base_clip)
        yield server.port


@pytest.mark.parametrize("method", ["Basic", "MD5", "SHA-256"])
def test_an_http_camera_sees_a_wrong_password_twice(method):
    guard = Guard(method)
    with HttpCamera(guard.before(snapshot)) as camera:
        message = until_it_holds_off(with_credentials(camera.url(), USER, "mistyped"))
    assert "rejected the username or password" in message
    assert guard.bad_logins == 2


@pytest.mark.parametrize("method", ["Basic", "MD5"])
def test_an_rtsp_camera_sees_a_wrong_password_twice(method, rtsp_port):
    guard = Guard(method)
    with guarded_rtsp(guard, rtsp_port) as url:
        message = until_it_holds_off(with_credentials(url, USER, "mistyped"))
    assert "rejected the username or password" in message
    assert guard.bad_logins == 2


@pytest.mark.parametrize("status", [401, 403])
def test_a_wrong_password_in_the_query_is_sent_twice(status):
    with HttpCamera(lambda reply: reply.begin(status=status)) as camera:
        assert "password" in until_it_holds_off(camera.url("video?user=admin&pwd=mistyped"))
    assert camera.requests == 2


def test_a_run_ends_when_its_password_is_refused():
    guard = Guard("MD5")
    with HttpCamera(guard.before(snapshot)) as camera:
        message = read_all(with_credentials(camera.url(), USER, "mistyped")).message
    assert message.endswith("rejected the username or password. Check both.")
    assert guard.bad_logins == 2


def test_a_camera_whose_password_is_changed_and_put_back_is_picked_up_again(monkeypatch):
    monkeypatch.setattr(retries, "REFUSED_WAIT_S", 0.05)
    guard = Guard("MD5")
    with (
        HttpCamera(guard.before(snapshot)) as camera,
        Watch(with_credentials(camera.url(), USER, PASSWORD), 50, retry_s=AT_ONCE) as watch,
    ):
        watch.until_frames(1)
        guard.password = "another"
        watch.until(lambda: "when you edit the camera" in (watch.message or ""))
        guard.password = PASSWORD
        watch.until_frames(len(watch.frames) + 2)


def test_refusals_add_up_across_other_failures_until_a_frame_comes():
    waits = Retries((1, 1))
    refused, other = LoginRefusedError(), SourceError()
    attempts = [(refused, None), (other, None), (refused, None), (refused, 5), (refused, None)]
    assert [waits.after(*attempt) > 60 for attempt in attempts] == [False, False, True, False, True]


def test_a_login_that_has_worked_is_no_longer_doubted():
    waits = Retries((1, 1))
    waits.after(None, 5)
    assert max(waits.after(LoginDoubtedError(), None) for _ in range(5)) <= 1


@pytest.mark.parametrize(
    "methods", ["Basic", "MD5", "SHA-256", "MD5 SHA-256", "Basic SHA-256", "SHA-3 MD5"]
)
def test_snapshots_and_streams_log_in_as_the_camera_asks(methods):
    def serve(reply):
        if reply.path == "/moved":
            reply.begin(status=302, Location="/video")
        elif reply.path == "/video":
            reply.mjpeg(itertools.repeat(JPEG), fps=50)
        else:
            snapshot(reply)

    guard = Guard(*methods.split())
    with HttpCamera(guard.before(serve)) as camera:
        for path in ("a.jpg?size=1", "moved"):
            with Watch(with_credentials(camera.url(path), USER, PASSWORD), fps=50) as watch:
                watch.until_frames(3)
            assert ReaderState.OFFLINE not in dict(watch.states)
    assert guard.bad_logins == 0


def test_a_digest_challenge_that_expires_is_answered_anew():
    guard, nonces = Guard("SHA-256"), itertools.count()

    def serve(reply):
        guard.nonce = str(next(nonces))
        snapshot(reply)

    with (
        HttpCamera(guard.before(serve)) as camera,
        Watch(with_credentials(camera.url(), USER, PASSWORD), fps=50) as watch,
    ):
        watch.until_frames(4)
    assert ReaderState.OFFLINE not in dict(watch.states)


def test_the_password_is_not_sent_to_another_host():
    guard = Guard("Basic")
    with HttpCamera(guard.before(snapshot)) as other:
        elsewhere = other.url().replace("127.0.0.1", "localhost")
        redirect = Guard("Basic").before(lambda reply: reply.begin(status=302, Location=elsewhere))
        with HttpCamera(redirect) as camera, pytest.raises(SourceError):
            probe(with_credentials(camera.url(), USER, PASSWORD))
    assert (other.requests, guard.bad_logins) == (1, 0)


def test_a_login_that_cannot_be_given_is_named_and_the_password_is_not_called_wrong(rtsp_port):
    guard = Guard("SHA-3")
    with HttpCamera(guard.before(snapshot)) as camera, guarded_rtsp(guard, rtsp_port) as rtsp:
        for url in (camera.url(), rtsp):
            with pytest.raises(SourceError, match=r"by Digest SHA-3, .* was not tried"):
                probe(with_credentials(url, USER, PASSWORD))
    assert guard.bad_logins == 0


@pytest.mark.parametrize("methods", ["SHA-256", "MD5 SHA-256", "SHA-256 MD5", "SHA-256 Basic"])
def test_rtsp_with_sha_256_connects_where_ffmpeg_can_and_is_otherwise_named(methods, rtsp_port):
    guard = Guard(*methods.split())
    connects = methods.endswith("MD5") or av.library_versions["libavformat"] >= (63, 16)
    with (
        guarded_rtsp(guard, rtsp_port) as url,
        Watch(with_credentials(url, USER, PASSWORD)) as watch,
    ):
        if connects:
            watch.until_frames(1)
        else:
            assert "by Digest SHA-256" in watch.until_state(ReaderState.ENDED)
    assert guard.bad_logins == 0
