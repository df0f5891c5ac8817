"""Cameras whose HTTP is slightly wrong, and which video players play all the same."""

import subprocess

import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.credentials import with_credentials
from driftline.media.pictures import encode_jpeg
from driftline.media.probe import probe
from tests.support.http_camera import HttpCamera
from tests.support.logins import PASSWORD, USER, Guard
from tests.support.watching import Watch, read_all

JPEG = encode_jpeg(np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8))
OK = b"HTTP/1.0 200 OK\r\n"
MJPEG = b"Content-Type: multipart/x-mixed-replace; boundary=b\r\n"
PART = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(JPEG)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


def assert_streams(url):
    with Watch(url, fps=50) as watch:
        watch.until(lambda: len(watch.frames) >= 4 or "offline" in dict(watch.states))
        assert [state for state, _ in watch.states] == ["connecting", "streaming"]
    assert watch.frames[3].picture.width == 64


def stream(head, part=PART):
    def serve(reply):
        reply.wfile.write(head)
        while reply.pause(0.01):
            reply.wfile.write(part + JPEG + b"\r\n")

    return serve


@pytest.mark.parametrize(
    "start",
    [
        b"ICY 200 OK\r\n",
        b"http/1.0  200  ok\n",
        b"HTTP/1.1 200\r\n",
        OK + b"Cache Control : no\r\n",
        OK + b" no-cache\r\r\n",
        OK + b"Server: cam\xe9ra\0\r\n",
        OK + b"Content-Length: -1\r\n",
        OK + b"Content-Length: 0\r\n",
        OK + b"Transfer-Encoding: identity\r\n",
    ],
)
def test_a_malformed_status_or_header_is_passed_over(start):
    with HttpCamera(stream(start + MJPEG + b"\r\n")) as camera:
        assert_streams(camera.url())


def test_the_first_boundary_may_follow_the_headers_at_once():
    with HttpCamera(stream(OK + MJPEG)) as camera:
        assert_streams(camera.url())


@pytest.mark.parametrize("part", [b"", b"--b\r\n\r\n", b"--b\r\nContent-Type: image/jpg\r\n\r\n"])
def test_mjpeg_needs_no_type_for_its_pictures(part):
    with HttpCamera(stream(OK + MJPEG + b"\r\n", part)) as camera:
        assert_streams(camera.url())


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: %d\r\n\r\n%s" % (len(JPEG) + 2, JPEG),
        b"Content-Length: %d\r\n\r\n%s" % (len(JPEG) - 2, JPEG),
        b"\r\n\r\n" + JPEG,
        CHUNKED + b"%x\r\n%s\r\n" % (len(JPEG), JPEG),
        CHUNKED + b"%x\n%s\n0\n\n" % (len(JPEG), JPEG),
    ],
    ids=["long", "short", "blank-line", "no-last-chunk", "bare-line-feeds"],
)
def test_a_whole_snapshot_is_read_however_it_is_framed(rest):
    head = OK + b"Content-Type: image/jpeg\r\n"
    with HttpCamera(lambda reply: reply.wfile.write(head + rest)) as camera:
        assert_streams(camera.url())


def test_half_a_snapshot_is_refused():
    half = OK + b"Content-Length: %d\r\n\r\n%s" % (len(JPEG), JPEG[: len(JPEG) // 2])
    with (
        HttpCamera(lambda reply: reply.wfile.write(half)) as camera,
        pytest.raises(SourceError, match="broke off"),
    ):
        probe(camera.url())


def test_a_digest_challenge_needs_no_commas_and_no_lower_case():
    class Sloppy(Guard):
        challenges = ('digest Realm="cam" Nonce="first" Qop="auth"',)

    with HttpCamera(Sloppy("MD5").before(lambda reply: reply.whole(JPEG))) as camera:
        assert_streams(with_credentials(camera.url(), USER, PASSWORD))


def test_a_digest_challenge_needs_no_qop():
    class Old(Guard):
        challenges = ('Digest realm="cam", nonce="first"',)

    with HttpCamera(Old("MD5").before(lambda reply: reply.whole(JPEG))) as camera:
        assert_streams(with_credentials(camera.url(), USER, PASSWORD))


@pytest.mark.parametrize(
    ("realm", "method"),
    [
        ("Caméra".encode("latin-1"), "MD5"),
        ("摄像机".encode("gbk"), "MD5-sess"),
        ("Caméra à".encode(), "SHA-256"),
    ],
)
def test_a_digest_realm_may_be_in_any_encoding(realm, method):
    guard = Guard(method)
    guard.realm = realm.decode("latin-1")
    guard.password = "grün"
    with HttpCamera(guard.before(lambda reply: reply.whole(JPEG))) as camera:
        assert_streams(with_credentials(camera.url(), USER, guard.password))
    assert guard.bad_logins == 0


def test_an_animated_gif_is_a_recording(base_clip, tmp_path):
    path = tmp_path / "a.gif"
    subprocess.run(["ffmpeg", "-v", "error", "-i", base_clip, "-frames:v", "5", path], check=True)
    with HttpCamera(lambda reply: reply.whole(path.read_bytes(), "image/gif")) as camera:
        assert len(read_all(camera.url()).frames) == 5


def test_a_proxy_is_given_the_whole_address_and_its_own_login(monkeypatch):
    asked = set()

    def serve(reply):
        asked.add((reply.path, reply.headers["Proxy-Authorization"]))
        reply.whole(JPEG)

    with HttpCamera(serve) as proxy, HttpCamera(serve) as camera:
        monkeypatch.setenv("http_proxy", f"http://a:b@{proxy.place}")
        monkeypatch.setenv("no_proxy", "")
        assert_streams(camera.url())
    assert (asked, camera.requests) == ({(camera.url(), "Basic YTpi")}, 0)
