"""What a camera's SDP says of its video (RFC 4566, with RFC 6184 and RFC 7798)."""

import base64
import binascii
import re
from dataclasses import dataclass

from driftline.media.packets import START_CODE, StreamFormat

_CODECS = {"H264": "h264", "H265": "hevc"}
_ENCODING = re.compile(r"^a=rtpmap:(\d{1,3}) +(H26[45])/90000", re.IGNORECASE | re.MULTILINE)
_CONTROL = re.compile(r"^a=control: *(\S+)", re.MULTILINE)
_PARAMETER_SETS = re.compile(r"sprop-(?:parameter-sets|vps|sps|pps)=([\w+/=,]+)")
_OUT_OF_ORDER = re.compile(r"packetization-mode=2|sprop-max-don-diff=[1-9]")


class UnreadableError(Exception):
    """The camera does something that this reader does not follow."""


@dataclass(frozen=True, slots=True)
class Description:
    format: StreamFormat
    payload_type: int
    video_url: str
    session_url: str


def describe(sdp: str, base_url: str) -> Description:
    session, *sections = re.split(r"^m=", sdp, flags=re.MULTILINE)
    video = next((section for section in sections if section.startswith("video")), "")
    encoding = _ENCODING.search(video)
    if encoding is None or _OUT_OF_ORDER.search(video):
        raise UnreadableError("it is neither H.264 nor H.265 in the order of decoding")
    listed = (text for found in _PARAMETER_SETS.findall(video) for text in found.split(","))
    try:
        units = [base64.b64decode(f"{text}==").removeprefix(START_CODE) for text in listed if text]
    except binascii.Error:
        units = []  # They come with each keyframe as well.
    extradata = b"".join(START_CODE + unit for unit in units)
    return Description(
        StreamFormat(_CODECS[encoding[2].upper()], extradata),
        int(encoding[1]),
        _control_url(video, base_url),
        _control_url(session, base_url),
    )


def _control_url(section: str, base_url: str) -> str:
    """Cameras expect it appended to the whole address, even one that has a query."""
    control = found[1] if (found := _CONTROL.search(section)) else "*"
    if "://" in control:
        return control
    return base_url if control == "*" else f"{base_url.removesuffix('/')}/{control}"
