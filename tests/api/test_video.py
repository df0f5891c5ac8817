from contextlib import ExitStack

import av
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from driftline.api.video.broadcast import Viewer
from driftline.api.video.drawing import painted
from driftline.api.video.encoders import Chunk, H264Encoder
from driftline.domain.results import FoundObject
from driftline.media.pictures import ArrayPicture, decode_jpeg
from tests.support.served import metric, pictures
from tests.support.waiting import eventually

ENCODED = 'driftline_video_encoded_frames_total{codec="mjpeg"}'
VIEWERS = 'driftline_video_viewers{codec="mjpeg"}'


def test_five_viewers_share_one_encode_and_none_is_made_once_they_leave(admin, add_camera):
    path = add_camera(source="sample:day", pipeline="parking", paused=False)["path"]

    def frames_seen():
        return sum(admin.get(path).json()["frames"].values())

    assert decode_jpeg(eventually(lambda: admin.get(f"{path}/snapshot").content)).shape[1] == 640
    encoded, seen = metric(admin, ENCODED), frames_seen()
    with ExitStack() as stack:
        streams = [stack.enter_context(admin.stream("GET", f"{path}/mjpeg")) for _ in range(5)]
        viewers = [pictures(stream) for stream in streams]
        for viewer in viewers * 8:
            assert decode_jpeg(next(viewer)).shape == (540, 960, 3)
        # Each viewer's arrival may cost one more, for its first picture.
        assert 8 <= metric(admin, ENCODED) - encoded <= frames_seen() - seen + 5

    eventually(lambda: metric(admin, VIEWERS) == 0)
    encoded, seen = metric(admin, ENCODED), frames_seen()
    eventually(lambda: frames_seen() > seen + 3)
    assert metric(admin, ENCODED) == encoded


def test_a_stream_ends_when_its_token_is_revoked(server, admin, add_camera):
    secret = admin.post("/api/tokens", json={"name": "brief", "role": "viewer"}).json()["token"]
    path = add_camera()["path"]
    with server.client(secret) as viewer, viewer.stream("GET", f"{path}/mjpeg") as stream:
        admin.delete("/api/tokens/brief")
        assert list(pictures(stream)) == []


@pytest.mark.parametrize(
    ("route", "offer", "cause"),
    [
        ("watch", "hello", "one video track"),
        ("watch", "m=video nonsense", "not valid"),
        ("webcam", None, "not `browser`"),
    ],
)
def test_a_call_that_cannot_work_is_closed_with_the_reason(
    server, admin, add_camera, route, offer, cause
):
    with server.socket(admin, f"{add_camera()['path']}/{route}") as socket:
        if offer:
            socket.send(offer)
        with pytest.raises(ConnectionClosed, match=cause):
            socket.recv(timeout=60)


async def test_a_slow_viewer_loses_its_own_backlog_and_resumes_at_a_keyframe():
    quick, slow = Viewer(), Viewer()
    lost = 0
    for number in range(7):
        chunk = Chunk(bytes([number]), number, stands_alone=number in (0, 5))
        lost += slow.offer(chunk)
        assert quick.offer(chunk) == 0
        assert await quick.next() is chunk
    assert [(await slow.next()).time_s for _ in range(2)] == [5, 6]
    assert lost == 5


def test_a_decoder_can_join_at_a_requested_keyframe_and_follow_a_change_of_size():
    encoder, decoder = H264Encoder(), av.CodecContext.create("h264", "r")
    wide, tall = np.full((48, 64, 3), 200, np.uint8), np.full((64, 48, 3), 50, np.uint8)
    script = [(wide, False), (wide, False), (wide, True), (tall, False)]
    chunks = [encoder.encode(pixels, n / 5, asked) for n, (pixels, asked) in enumerate(script)]
    assert [chunk.stands_alone for chunk in chunks] == [True, False, True, True]
    for chunk, pixels in zip(chunks[2:], (wide, tall), strict=True):
        [frame] = decoder.decode(av.Packet(chunk.data))
        np.testing.assert_allclose(frame.to_ndarray(format="rgb24"), pixels, atol=6)


def test_boxes_are_scaled_with_their_picture_and_the_original_is_untouched():
    picture = ArrayPicture(np.zeros((101, 201, 3), np.uint8))
    pixels = painted(picture, (FoundObject((50, 50, 150, 90), "vehicle", 0.9, None),), 402)
    assert pixels.shape == (202, 402, 3)
    lit = np.flatnonzero(pixels[150].any(axis=1))
    assert (lit.min(), lit.max()) == (pytest.approx(100, abs=2), pytest.approx(300, abs=2))
    assert not picture.rgb((402, 202)).any()
