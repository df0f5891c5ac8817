"""Addresses that give one picture at a time, and MJPEG as cameras really send it."""

import itertools

import cv2
import numpy as np
import pytest

from driftline.domain.errors import SourceError
from driftline.media.pictures import encode_jpeg
from driftline.media.probe import probe
from driftline.media.reader import ReaderState
from tests.support.http_camera import HttpCamera
from tests.support.watching import Watch

PIXELS = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)
JPEG = encode_jpeg(PIXELS)
PNG = cv2.imencode(".png", PIXELS)[1].tobytes()
HEADERS = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(JPEG)


def until_closed(reply, body, content_type):
    reply.begin(content_type)
    reply.wfile.write(body)


def in_chunks(reply, body, content_type):
    reply.chunked([body[:3], body[3:]], content_type)


@pytest.mark.parametrize("send", [until_closed, in_chunks])
@pytest.mark.parametrize(
    ("path", "body", "content_type"),
    [
        ("a.jpg", JPEG, "image/jpeg"),
        ("a.cgi", JPEG, "image/jpeg"),
        ("a.cgi", JPEG, "text/plain"),
        ("a.jpg", PNG, "image/jpeg"),
    ],
    ids=["jpg", "cgi", "wrong-type", "png"],
)
def test_a_snapshot_needs_no_length_and_no_telling_name(send, path, body, content_type):
    with (
        HttpCamera(lambda reply: send(reply, body, content_type)) as camera,
        Watch(camera.url(path), fps=50) as watch,
    ):
        watch.until_frames(4)
        assert [state for state, _ in watch.states] == ["connecting", "streaming"]
    assert all(frame.due and frame.picture.width == 128 for frame in watch.frames)
    assert watch.frames[3].arrived_ns - watch.frames[0].arrived_ns >= 2 / 50 * 1e9


def test_a_snapshot_without_end_is_given_up_on():
    endless = itertools.chain([JPEG[:100]], itertools.repeat(bytes(1 << 20)))
    with (
        HttpCamera(lambda reply: reply.chunked(endless, "image/jpeg")) as camera,
        pytest.raises(SourceError, match=r"over 64 MB|did not answer in time"),
    ):
        probe(camera.url("a.jpg"))


def test_a_snapshot_address_recovers_from_a_reply_that_is_no_picture():
    bodies = itertools.chain([JPEG, b"<html>Busy</html>"], itertools.repeat(JPEG))
    with (
        HttpCamera(lambda reply: reply.whole(next(bodies), "image/jpeg")) as camera,
        Watch(camera.url("a.jpg"), fps=50, retry_s=(0, 0)) as watch,
    ):
        watch.until_frames(3)
    assert "not a picture" in dict(watch.states)[ReaderState.OFFLINE]


@pytest.mark.parametrize(
    ("content_type", "first", "rest"),
    [
        ("multipart/x-mixed-replace; boundary=b", HEADERS, b"\r\n--b\r\n" + HEADERS),
        ("multipart/x-mixed-replace; boundary=b", b"", b"\r\n--b\r\n" + HEADERS),
        ("multipart/x-mixed-replace; boundary=b", b"Hi\r\n--b\r\n" + HEADERS, b"--b\r\n" + HEADERS),
        ("application/octet-stream", HEADERS, b"\r\n--b\r\n" + HEADERS),
        ("image/jpeg", b"", b""),
    ],
    ids=["no-boundary", "no-headers", "preamble", "no-type", "bare-pictures"],
)
def test_mjpeg_streams_however_it_begins(content_type, first, rest):
    def serve(reply):
        reply.begin(content_type)
        reply.wfile.write(first + JPEG)
        while reply.pause(0.02):
            reply.wfile.write(rest + JPEG)

    with HttpCamera(serve) as camera, Watch(camera.url("video.jpg")) as watch:
        watch.until_frames(5)
    assert camera.requests == 1
    assert watch.frames[0].picture.width == 128
