"""Pictures as the camera encoded them, kept apart from the connection that brought them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import av
from av.video.codeccontext import VideoCodecContext

START_CODE = b"\0\0\0\1"
"""It precedes each unit of H.264 or H.265 in the form called Annex B, which RTSP gives."""
COPIED_CODECS = frozenset({"h264", "hevc"})
"""Their packets go into an MP4 as they are."""
KEPT_CODECS = COPIED_CODECS | {"mjpeg", "mpeg4", "mpeg2video", "vp8", "vp9", "libdav1d"}
"""Their packets are small enough to keep, and a new decoder can start at any keyframe."""
HEAD_BYTES = 8192
"""A picture's first slice begins within these, after any parameter sets and a few short notes."""

PARAMETER_SETS = {"h264": (7, 8), "hevc": (32, 33, 34)}
"""The types of the units that say how to decode the rest."""
_DEFINING_SETS = {"h264": (7,), "hevc": (32, 33, 34)}
"""An MP4 holds one version of these. H.264's other set may change within the file."""


@dataclass(frozen=True, slots=True)
class StreamFormat:
    """Each connection makes its own. The packets of equal formats can share a file."""

    codec: str
    extradata: bytes
    size: tuple[int, int] = (0, 0)
    """Before it is turned upright. `format_from` finds it, if it is not given."""
    turns: int = 0
    """The quarter turns, against the clock, that make it upright."""
    pixel_aspect: float = 1.0
    reorders: bool = False
    """It has B-frames, so its pictures are not sent in the order that they are shown."""
    is_playable: bool = True
    """Whether its packets, copied, make a clip that a browser plays."""

    @property
    def is_annex_b(self) -> bool:
        return not self.extradata or self.extradata.startswith(b"\0\0")

    def decoder(self) -> VideoCodecContext:
        decoder = av.CodecContext.create(self.codec, "r")
        assert isinstance(decoder, VideoCodecContext)
        decoder.extradata = self.extradata or None
        decoder.thread_count = 1
        return decoder


@dataclass(frozen=True, slots=True, eq=False)
class CodedPicture:
    data: bytes
    format: StreamFormat
    is_keyframe: bool
    stamp_s: float
    """When it is shown, on the source's own clock, which may jump."""
    at_s: float
    """About the same moment on the monotonic clock."""


class Sent(NamedTuple):
    """A picture as a live stream gives it, with the format that its connection began with."""

    declared: StreamFormat
    data: bytes
    is_keyframe: bool
    stamp_s: float | None
    read_s: float
    """When it was taken from the connection, on the monotonic clock."""
    is_damaged: bool = False
    """A packet of it, or a picture before it, was lost."""


def unit_type(codec: str, first_byte: int) -> int:
    return first_byte & 0x1F if codec == "h264" else first_byte >> 1 & 0x3F


def first_units(data: bytes | memoryview, known: StreamFormat) -> Iterator[bytes]:
    """Those of a picture of H.264 or H.265 that begin within `HEAD_BYTES`."""
    split = _annex_b_units if known.is_annex_b else _sized_units
    return filter(None, split(bytes(data[:HEAD_BYTES])))


def format_from(keyframe: bytes, known: StreamFormat) -> StreamFormat:
    """The format from this keyframe on. A camera may change its size without hanging up."""
    if (codec := known.codec) not in COPIED_CODECS:
        return known
    sent = _parameter_sets(codec, first_units(keyframe, known))
    defining = (unit for kind in _DEFINING_SETS[codec] for unit in sent.get(kind, ()))
    if all(unit in known.extradata for unit in defining):
        return known if all(known.size) else _measured(known, keyframe)
    if not known.is_annex_b:  # Its header would have to be built anew.
        return replace(known, is_playable=False) if known.is_playable else known
    sets = _parameter_sets(codec, _annex_b_units(known.extradata)) | sent
    extradata = b"".join(START_CODE + unit for kind in sorted(sets) for unit in sets[kind])
    return _measured(replace(known, extradata=extradata), keyframe)


def _measured(known: StreamFormat, keyframe: bytes) -> StreamFormat:
    """A decoder knows the size after the header of one slice, so the picture itself is left out."""
    decoder = known.decoder()
    decoder.options = {"ec": "0"}  # Or it would paint in what is missing.
    with suppress(av.FFmpegError):
        decoder.decode(av.Packet(keyframe[:HEAD_BYTES]))
    return replace(known, size=(decoder.width, decoder.height))


def _parameter_sets(codec: str, units: Iterator[bytes]) -> dict[int, list[bytes]]:
    found: dict[int, list[bytes]] = {}
    for unit in filter(None, units):
        kind = unit_type(codec, unit[0])
        if kind in PARAMETER_SETS[codec] and unit not in found.setdefault(kind, []):
            found[kind].append(unit)
    return found


def _annex_b_units(data: bytes) -> Iterator[bytes]:
    return (unit.rstrip(b"\0") for unit in data.split(START_CODE[1:])[1:])


def _sized_units(data: bytes) -> Iterator[bytes]:
    """As files and RTMP hold them, each behind its length."""
    while len(data) > 4:
        end = 4 + int.from_bytes(data[:4])
        yield data[4:end].rstrip(b"\0")
        data = data[end:]
