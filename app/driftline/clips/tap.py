"""Keeps the analysed stream for clips: its packets, or where those will not do, its pictures."""

import math

from av import Packet
from av.video.stream import VideoStream

from driftline.clips.buffer import PacketBuffer
from driftline.clips.encoding import LEAST_STEP_S, MOST_SIDE_PX
from driftline.domain.frames import Frame
from driftline.media.failures import unexpected
from driftline.media.feed import Capture
from driftline.media.packets import COPIED_CODECS, CodedPicture, StreamFormat, format_from
from driftline.media.pictures import encode_jpeg, shown_size
from driftline.media.video_picture import VideoPicture, pixel_aspect_of

_JPEG = StreamFormat("mjpeg", b"", is_playable=False)
_JPEG_QUALITY = 80
_STILL_STEP_S = 1.0
"""While nothing moves, the last JPEG is kept again this often, and no new one is made."""
_BROWSERS_PIXELS = {"h264": ("yuv420p", "yuvj420p"), "hevc": ("yuv420p", "yuvj420p", "yuv420p10le")}
_UNORDERED_FORMATS = ("avi", "asf")
"""These do not store when a B-frame is shown."""
_MOST_APART_S = 5.0
"""B-frames, or catching up, bring a packet with another picture. Further off, the clock jumped."""


class StreamTap:
    """For the thread of the camera's reader."""

    def __init__(self, buffer: PacketBuffer) -> None:
        self.last_s = -math.inf
        """When the stream last gave a picture."""
        self._buffer = buffer
        self._stream: VideoStream | None = None
        self._format = _JPEG
        self._tick_s = 0.0
        self._is_unordered = False
        self._is_whole = False
        """Whether the buffer has the packets that the latest picture was decoded from."""
        self._jpeg: CodedPicture | None = None
        self._jpeg_scene: int | None = None
        self._has_failed = False

    @property
    def encodes(self) -> bool:
        """For any thread: whether it keeps pictures, for want of packets."""
        return not self._is_whole

    def take(self, capture: Capture, frame: Frame, *, is_sparing: bool = False) -> None:
        """It raises nothing, since that would end the connection that is analysed.

        While it `is_sparing`, a source that has no packets is kept as seldom as a still one.
        """
        self.last_s = at_s = frame.arrived_ns / 1e9
        try:
            for packet in capture.packets or ():
                self._keep_packet(packet, capture, frame, at_s)
            self._is_whole &= capture.packets is not None
            if frame.due and not self._is_whole:
                self._keep_picture(frame, at_s, is_sparing=is_sparing)
        except Exception as error:
            self._stream = None  # What follows a lost packet is of no use until a keyframe.
            if not self._has_failed:
                self._has_failed = True
                unexpected("Keeping video for clips", error)

    def _keep_packet(
        self, packet: "Packet[VideoStream]", capture: Capture, frame: Frame, at_s: float
    ) -> None:
        if packet.stream is not self._stream:
            self._stream = packet.stream
            self._tick_s = float(packet.time_base or 0)
            name = packet.stream.container.format.name
            self._is_unordered = capture.stamp_s is None or name in _UNORDERED_FORMATS
            self._format = _format_of(packet.stream, capture, self._is_unordered)
        # JPEGs are large, and none depends on another.
        if self._format.codec == "mjpeg" and not frame.due:
            return
        data = bytes(packet)
        if packet.is_keyframe:
            self._format = format_from(data, self._format)
        stamp_s = frame.time_s
        ticks = packet.dts if self._is_unordered or packet.pts is None else packet.pts
        if capture.stamp_s is not None and ticks is not None:
            stamp_s = ticks * self._tick_s
            if abs(stamp_s - capture.stamp_s) < _MOST_APART_S:
                at_s += stamp_s - capture.stamp_s
        picture = CodedPicture(data, self._format, packet.is_keyframe, stamp_s, at_s)
        self._is_whole = self._buffer.add(picture)

    def _keep_picture(self, frame: Frame, at_s: float, *, is_sparing: bool) -> None:
        last = self._jpeg
        is_still = frame.scene is not None and frame.scene == self._jpeg_scene
        if last and at_s - last.at_s < (_STILL_STEP_S if is_still or is_sparing else LEAST_STEP_S):
            return
        if last and is_still:
            data = last.data
        else:
            pixels = frame.picture.rgb(shown_size(frame.picture, MOST_SIDE_PX))
            data = encode_jpeg(pixels, _JPEG_QUALITY)
        self._jpeg = CodedPicture(data, _JPEG, True, at_s, at_s)
        self._jpeg_scene = frame.scene
        self._buffer.add(self._jpeg)


def _format_of(stream: VideoStream, capture: Capture, is_unordered: bool) -> StreamFormat:
    picture = capture.picture
    assert isinstance(picture, VideoPicture)
    codec = stream.codec_context
    is_playable = (
        codec.name in COPIED_CODECS
        and picture.pixel_format in _BROWSERS_PIXELS[codec.name]
        and not (codec.has_b_frames and is_unordered)
    )
    return StreamFormat(
        codec.name,
        codec.extradata or b"",
        picture.turned((picture.width, picture.height)),
        picture.turns,
        pixel_aspect_of(stream),
        codec.has_b_frames,
        is_playable,
    )
