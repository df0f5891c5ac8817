"""No test here needs a device: a second software decoder takes its place."""

import av
import pytest

from driftline.domain.errors import SourceError
from driftline.media.decoding import Decoder
from driftline.media.hardware import SETTING, accelerated, twin
from tests.support.clips import pattern_clip


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return pattern_clip(tmp_path_factory.mktemp("hd") / "a.mp4", "1280x720", options="-bf 0")


def frames_through(clip, other_decoder):
    with av.open(str(clip)) as file:
        stream = file.streams.video[0]
        stream.codec_context.thread_count = 1
        decoder = Decoder(stream, other_decoder(stream.codec_context))
        packets = [packet for packet in file.demux(stream) if packet.size]
        return [frame for packet in packets for frame, _ in decoder.decode(packet)]


def test_every_frame_is_decoded_whatever_devices_there_are(clip):
    assert len(frames_through(clip, accelerated)) == 20
    assert len(frames_through(clip, lambda software: twin(software, None))) == 20


def test_a_decoder_that_keeps_failing_makes_way_at_the_next_keyframe(clip):
    assert len(frames_through(clip, lambda _: av.CodecContext.create("vp9", "r"))) == 10


def test_a_misspelt_device_is_named(clip, monkeypatch):
    monkeypatch.setenv(SETTING, "nvidia")
    with pytest.raises(SourceError, match=r"'nvidia'\. Use auto, off, vaapi, cuda"):
        frames_through(clip, accelerated)
