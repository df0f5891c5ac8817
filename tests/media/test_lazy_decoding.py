"""Skipped frames go undecoded where they can, and the others come out exactly as they would."""

import random

import av
import numpy as np
import pytest

from driftline.media.decoding import Decoder
from driftline.media.lazy_decoding import LazyDecoder
from driftline.media.patience import Patience
from driftline.media.pictures import ArrayPicture
from tests.support.clips import ffmpeg

PATTERN = "-f lavfi -i testsrc2=s=160x120:r=25:d=6 -threads 1"
X264 = "-pix_fmt yuv420p -c:v libx264 -preset veryfast -g 25 -sc_threshold 0 -b_strategy 0"
X265 = "-pix_fmt yuv420p -c:v libx265 -preset ultrafast -x265-params pools=none:keyint=25"
STREAMS = {
    "h264.ts": f"{X264} -bf 0",
    "h264-b.ts": f"{X264} -bf 3",
    "h264-b.flv": f"{X264} -bf 2",
    "h264-open.ts": f"{X264} -bf 3 -x264-params open-gop=1",
    "h264-refresh.ts": f"{X264} -bf 0 -intra-refresh 1",
    "hevc.ts": f"{X265}:bframes=0:open-gop=0",
    "hevc-b.ts": f"{X265}:bframes=3:temporal-layers=1",
    "mjpeg.mkv": "-c:v mjpeg",
}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lazy")
    return {name: ffmpeg(f"{PATTERN} {how}", folder / name) for name, how in STREAMS.items()}


class CountingDecoder(Decoder):
    count = 0

    def decode(self, packet):
        self.count += packet is not None
        return super().decode(packet)


def play(video, is_needed, most_s=60.0, spoil=lambda _, packet: packet):
    """Each frame's timestamp and pixels, or None for those, and how many were decoded."""
    shown = []
    with av.open(str(video)) as file:
        stream = file.streams.video[0]
        stream.codec_context.thread_count = 1
        decoder = CountingDecoder(stream)
        lazy = LazyDecoder(decoder)

        def show(frames):
            shown.extend((frame.pts, frame.to_ndarray().tobytes()) for frame, _ in frames)

        for number, packet in enumerate(each for each in file.demux(stream) if each.size):
            if not spoil(number, packet):
                continue
            if not lazy.put(packet, most_s):
                show(lazy.decode())
            elif (ticks := lazy.pass_over()) is None:
                continue
            elif is_needed(len(shown)):
                show(lazy.decode_passed())
            else:
                shown.append((ticks, None))
        show(lazy.flush())
    return shown, decoder.count


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("seed", range(3))
def test_every_frame_comes_in_turn_and_those_that_are_needed_are_exact(videos, name, seed):
    whole, count = play(videos[name], bool, most_s=0)
    needed = set(random.Random(seed).sample(range(150), 30))
    shown, _ = play(videos[name], needed.__contains__)
    assert (len(whole), count) == (150, 150)
    assert [ticks for ticks, _ in shown] == [ticks for ticks, _ in whole]
    assert all(shown[n] == whole[n] for n in range(150) if n in needed or shown[n][1])
    assert sum(pixels is None for _, pixels in shown) > 50


@pytest.mark.parametrize(
    ("name", "most"),
    [("h264.ts", 130), ("hevc.ts", 130), ("h264-b.ts", 125), ("hevc-b.ts", 125), ("mjpeg.mkv", 40)],
)
def test_frames_that_no_analysed_one_needs_are_not_decoded(videos, name, most):
    assert play(videos[name], lambda number: number % 5 == 0)[1] <= most


@pytest.mark.parametrize("name", ["h264.ts", "h264-b.ts"])
def test_a_lost_packet_costs_no_picture_after_the_next_keyframe(videos, name):
    whole = dict(play(videos[name], bool, most_s=0)[0])
    shown, _ = play(videos[name], lambda number: number % 5 == 0, spoil=lambda n, _: n != 41)
    assert [ticks for ticks, _ in shown[-100:]] == [*whole][-100:]
    assert all(pixels in (None, whole[ticks]) for ticks, pixels in shown[-100:])
    assert any(pixels is None for _, pixels in shown[-50:])


@pytest.mark.parametrize(
    ("change", "wait_s"),
    [
        ({}, 0.22),
        ({"source_fps": 25}, 0.22),
        ({"source_fps": 25, "fps": 1}, 0.25),
        ({"source_fps": 25, "fps": 0.1, "deadline_s": 60}, 0.5),
        ({"seen_every": 5}, 0.22),
        ({"seen_every": 2}, 0),
        ({"moves_at": 29}, 0),
        ({"is_quick": False}, 0),
        ({"deadline_s": 0.3}, 0),
        ({"source_fps": 2}, 0),
    ],
)
def test_frames_are_gathered_only_while_still_unwatched_and_with_time_to_spare(change, wait_s):
    given = {"fps": 5, "source_fps": 5, "seen_every": 10, "moves_at": 0} | change
    patience = Patience()
    patience.deadline_s = given.get("deadline_s", 0.5)
    patience.is_quick = given.get("is_quick", True)
    for number in range(30):
        picture = ArrayPicture(np.zeros((2, 2, 3), np.uint8))
        patience.note(picture, int(number >= given["moves_at"]))
        if number % given["seen_every"] == 0:
            picture.rgb()
    assert patience.gather_s(given["fps"], given["source_fps"]) == pytest.approx(wait_s)
