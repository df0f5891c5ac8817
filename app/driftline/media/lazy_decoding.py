"""Decodes a live stream's pictures only once one of them is needed.

A picture that is passed over is never decoded if nothing refers to it, or if a keyframe comes
before the next that is needed. The others are decoded together, which is cheaper too. What does
come out is bit for bit what decoding everything gives.
"""

import time

from av import Packet, VideoFrame
from av.video.stream import VideoStream

from driftline.media.decoding import Decoder
from driftline.media.packets import StreamFormat
from driftline.media.references import References

_PROOF = 8
"""Times in a row that the decoder must have given what was foretold, before anything waits."""
_MOST_WAITING = 64
"""However cheap they are."""
_SMOOTHING = 0.2


class LazyDecoder:
    """After `put`, call `pass_over` if the packet may wait, and else `decode`."""

    def __init__(self, decoder: Decoder) -> None:
        codec = decoder.stream.codec_context
        self._decoder = decoder
        self._references = References(StreamFormat(codec.name, codec.extradata or b""))
        self._waiting: list[Packet[VideoStream]] = []
        self._unshown: list[int] = []
        """The timestamps of the pictures that have been neither given nor passed over."""
        self._passed: list[int] = []
        self._early: list[tuple[VideoFrame, bool]] = []
        """Those that came out with one that was needed after all."""
        self._key_ticks: int | None = None
        self._foretold = 0
        self._cost_s = 0.0
        """Of decoding one packet."""

    def put(self, packet: "Packet[VideoStream]", most_s: float) -> bool:
        """Whether it may wait, where `most_s` of decoding may be put off in all."""
        self._drop_if_disposable()
        if packet.is_keyframe and not self._references.is_intra_only:
            self._meet_keyframe(packet)
        self._waiting.append(packet)
        if packet.pts is None or packet.is_corrupt:
            self._foretold = 0
        if packet.pts is not None:
            self._unshown.append(packet.pts)
        return (
            self._foretold >= _PROOF
            and (len(self._waiting) - 1) * self._cost_s < most_s
            and len(self._waiting) < _MOST_WAITING
            # A keyframe is always looked at: it may have a new size, or show a frozen picture.
            and self._key_ticks not in self._unshown
            and not self._early
            and self._decoder.keeps_stamps
        )

    def pass_over(self) -> int | None:
        """The timestamp of the picture that the decoder would have given by now, if any."""
        if len(self._unshown) <= self._decoder.held:
            return None
        self._passed.append(ticks := min(self._unshown))
        self._unshown.remove(ticks)
        return ticks

    def decode_passed(self) -> list[tuple[VideoFrame, bool]]:
        """The picture that has just been passed over, or nothing if it cannot be decoded."""
        self._unshown.append(ticks := self._passed.pop())
        frames = self.decode()
        wanted = frames[:1] if frames and frames[0][0].pts == ticks else []
        self._early = frames[len(wanted) :]
        return wanted

    def decode(self) -> list[tuple[VideoFrame, bool]]:
        """The pictures that are ready and were not passed over, and whether each is damaged."""
        began_s = time.thread_time()
        frames = []
        for packet in self._waiting:
            frames += self._decoder.decode(packet)
        cost_s = (time.thread_time() - began_s) / (len(self._waiting) or 1)
        self._cost_s += _SMOOTHING * (cost_s - self._cost_s)
        self._waiting.clear()
        ready = self._early
        self._early = []
        is_foretold = True
        for frame, is_damaged in frames:
            if (ticks := frame.pts) in self._passed:
                self._passed.remove(ticks)
                continue
            ready.append((frame, is_damaged))
            is_foretold &= ticks == min(self._unshown, default=None) and ticks is not None
            if ticks in self._unshown:
                self._unshown.remove(ticks)
        while len(self._unshown) > self._decoder.held:
            self._unshown.remove(min(self._unshown))
            is_foretold = False
        self._foretold = self._foretold + 1 if is_foretold and not self._passed else 0
        self._passed.clear()
        return ready

    def flush(self) -> list[tuple[VideoFrame, bool]]:
        """At the end of the stream."""
        return self.decode() + self._decoder.decode(None)

    def discard(self) -> None:
        """A packet is left out, so those up to the next keyframe cannot be decoded either."""
        self._decoder.discard()
        self._foretold = 0
        for kept in (self._waiting, self._unshown, self._passed, self._early):
            kept.clear()

    def _drop_if_disposable(self) -> None:
        """The picture that was passed over last can no longer be asked for."""
        if not self._passed:
            return
        for index, packet in enumerate(self._waiting):
            if packet.pts == self._passed[-1]:
                if self._references.is_disposable(memoryview(packet)):
                    del self._waiting[index]
                    self._passed.pop()
                return

    def _meet_keyframe(self, keyframe: "Packet[VideoStream]") -> None:
        references = self._references
        self._key_ticks = keyframe.pts
        if not self._foretold:
            self._unshown.clear()
        is_fresh = references.starts_afresh(memoryview(keyframe)) and not keyframe.is_corrupt
        is_spent = is_fresh and not self._decoder.held
        if is_spent and all(references.is_only_a_picture(memoryview(x)) for x in self._waiting):
            self._waiting.clear()
            self._passed.clear()
