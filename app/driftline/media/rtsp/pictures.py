"""Joins RTP packets (RFC 3550) into pictures of H.264 (RFC 6184) or H.265 (RFC 7798)."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from driftline.media.packets import HEAD_BYTES, START_CODE, Sent, unit_type
from driftline.media.rtsp.description import Description, UnreadableError

_HEADER = struct.Struct("!BBHI4x")
_STAMP_AT = 4
_PLAIN = 0x80
"""The first byte of a packet with no padding, no extension and no list of sources."""
_TICKS_A_S = 90_000
_FIRST_FRAGMENT = 0x80
_LAST_FRAGMENT = 0x40
_MARKER = 0x80
_MOST_PARTS = 20_000
"""Of one picture. In packets of the usual size, that is 28 MB."""
_MOST_DAMAGED_INTERVALS = 3
"""In a row, from keyframe to keyframe. Such a camera may only be numbering its packets badly."""
_LONGEST_INTERVAL_S = 60.0
"""Then its keyframes are probably of a kind that only FFmpeg knows."""


@dataclass(frozen=True, slots=True)
class _Payload:
    header_bytes: int
    aggregate: int
    fragment: int
    """The types of packet that hold several units, and a part of one."""
    slice: re.Pattern[bytes]
    keyframe: re.Pattern[bytes]


_PAYLOADS = {
    "h264": _Payload(
        header_bytes=1,
        aggregate=24,
        fragment=28,
        slice=re.compile(rb"\0\0\x01[\x01\x21\x41\x61\x25\x45\x65]"),
        # An IDR slice, or the note that a decoder can recover from here.
        keyframe=re.compile(rb"\0\0\x01(?:[\x25\x45\x65]|\x06\x06)"),
    ),
    "hevc": _Payload(
        header_bytes=2,
        aggregate=48,
        fragment=49,
        slice=re.compile(rb"\0\0\x01[\x00-\x3f]"),
        keyframe=re.compile(rb"\0\0\x01[\x20-\x2f]"),
    ),
}


class PictureJoiner:
    """It gives nothing before the first keyframe, nor between a lost packet and the next one.

    A picture ends when the timestamp changes, since cameras set the marker bit carelessly.

    One that `is_prompt` gives every picture, damaged or not, and at its marker bit, which saves
    the wait for the next. A camera whose picture goes on after that is unreadable, and so is
    one that has stopped giving a whole interval from keyframe to keyframe.
    """

    def __init__(self, description: Description, *, is_prompt: bool = False) -> None:
        self._is_prompt = is_prompt
        self._given_stamp: int | None = None
        self._format = description.format
        self._payload_type = description.payload_type
        self._payload = _PAYLOADS[description.format.codec]
        self._parts: list[bytes] = []
        self._middle: bytes | tuple[()] = ()
        """How the fragments between the present unit's first and last go on, from `_STAMP_AT`."""
        self._next_number = 0
        self._stamp: int | None = None
        self._ticks = 0
        self._read_s = 0.0
        self._is_damaged = False
        self._needs_keyframe = True
        self._keyframe_s = 0.0
        self._damaged_intervals = 0
        self._is_interval_damaged = False

    def join(self, read_s: float, packets: Iterable[bytes]) -> Iterator[Sent]:
        """Raises `UnreadableError`."""
        self._read_s = read_s
        parts = self._parts
        body = _HEADER.size + self._payload.header_bytes + 1
        for packet in packets:
            # Nine packets in ten are these. The next other one's number shows if any was lost.
            if packet.startswith(self._middle, _STAMP_AT) and packet[0] == _PLAIN:
                parts.append(packet[body:])
                self._next_number += 1
                continue
            try:
                yield from self._take(packet)
            except (struct.error, IndexError):
                raise UnreadableError("an RTP packet is cut short") from None
        if len(parts) > _MOST_PARTS:
            raise UnreadableError("a picture has no end")

    def _take(self, packet: bytes) -> Iterator[Sent]:
        """Gives the pictures that have now ended."""
        flags, marked_type, number, stamp = _HEADER.unpack_from(packet)
        is_next = number == self._next_number & 0xFFFF
        if marked_type & 0x7F != self._payload_type:
            self._next_number += is_next  # It may be numbered with the video's, or on its own.
            return
        is_after_loss = self._stamp is not None and not is_next
        self._next_number = number + 1
        self._is_damaged |= is_after_loss
        if stamp != self._stamp and (picture := self._end_picture(stamp)):
            yield picture
        self._is_damaged |= is_after_loss  # What was lost may have belonged to either.
        packet, start = (packet, _HEADER.size) if flags == _PLAIN else _without_extras(packet)
        is_whole = len(packet) > start and self._add(packet, start)
        is_last = self._is_prompt and is_whole and marked_type & _MARKER
        if is_last and (picture := self._end_picture(stamp)):
            yield picture

    def _add(self, packet: bytes, start: int) -> bool:
        """Returns whether a unit ends with this packet."""
        payload = self._payload
        parts = self._parts
        kind = unit_type(self._format.codec, packet[start])
        body = start + payload.header_bytes
        if kind == payload.fragment:
            if packet[body] & _FIRST_FRAGMENT:
                parts += START_CODE, _unit_header(packet[start:body], packet[body])
                self._middle = packet[_STAMP_AT:body] + bytes([packet[body] & 0x3F])
            parts.append(packet[body + 1 :])
            return bool(packet[body] & _LAST_FRAGMENT)
        if kind == payload.aggregate:
            while body + 2 < len(packet):
                end = body + 2 + int.from_bytes(packet[body : body + 2])
                parts += START_CODE, packet[body + 2 : end]
                body = end
        else:
            parts += START_CODE, packet[start:]
        return True

    def _end_picture(self, next_stamp: int) -> Sent | None:
        stamp_s = self._ticks / _TICKS_A_S
        if self._stamp is not None:  # It wraps around, and B-frames step back.
            self._ticks += (next_stamp - self._stamp + 2**31) % 2**32 - 2**31
        stamp = self._stamp
        self._stamp = next_stamp
        data = b"".join(self._parts)
        first_slice = self._payload.slice.search(data)
        is_beyond_saving = not self._is_prompt and (self._is_damaged or len(data) > HEAD_BYTES)
        if not (first_slice or is_beyond_saving):
            return None  # Parameter sets with a time of their own belong to the next picture.
        self._parts.clear()
        head_bytes = first_slice.end() if first_slice else 0
        is_keyframe = self._payload.keyframe.search(data, 0, head_bytes) is not None
        is_damaged = self._is_damaged
        self._is_damaged = False
        self._needs_keyframe = is_damaged or (self._needs_keyframe and not is_keyframe)
        if self._needs_keyframe and not self._is_prompt:
            return None
        if stamp == self._given_stamp:
            raise UnreadableError("a picture goes on after its marker")
        self._given_stamp = stamp
        if self._is_prompt:
            self._check_intervals(stamp_s, is_keyframe=is_keyframe, is_damaged=is_damaged)
        return Sent(self._format, data, is_keyframe, stamp_s, self._read_s, is_damaged)

    def _check_intervals(self, stamp_s: float, *, is_keyframe: bool, is_damaged: bool) -> None:
        """Nothing is learned from damaged frames, and no clip can begin without a keyframe."""
        if is_keyframe:
            self._damaged_intervals = (self._damaged_intervals + 1) * self._is_interval_damaged
            self._is_interval_damaged = False
            self._keyframe_s = stamp_s
        self._is_interval_damaged |= is_damaged
        if self._damaged_intervals >= _MOST_DAMAGED_INTERVALS:
            raise UnreadableError("packets are missing after every keyframe")
        if stamp_s - self._keyframe_s > _LONGEST_INTERVAL_S:
            raise UnreadableError("it sends no more keyframes")


def _without_extras(packet: bytes) -> tuple[bytes, int]:
    """The packet without its padding, and where its payload starts."""
    flags = packet[0]
    start = _HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:
        start += 4 + 4 * int.from_bytes(packet[start + 2 : start + 4])
    return packet[: len(packet) - packet[-1]] if flags & 0x20 else packet, start


def _unit_header(own: bytes, fragment_byte: int) -> bytes:
    """The fragment's own header, with the type of the unit that it is a part of."""
    if len(own) == 1:
        return bytes([own[0] & 0xE0 | fragment_byte & 0x1F])
    return bytes([own[0] & 0x81 | (fragment_byte & 0x3F) << 1, own[1]])
