"""A camera's streams, and which of them to analyse and to cut clips from."""

from collections.abc import Sequence
from dataclasses import dataclass

_ENOUGH_PIXELS = 640
"""Along the longer side. In a smaller picture, people at a distance are missed."""


@dataclass(frozen=True, slots=True)
class Stream:
    name: str
    source: str
    """An address with no login."""
    codec: str | None
    """As ONVIF names it: `H264`, `H265`, `JPEG` or `MPEG4`."""
    width: int | None
    height: int | None
    fps: float | None


@dataclass(frozen=True, slots=True)
class Channel:
    """One picture: a camera's only one, or one of a recorder's or a multi-sensor camera's."""

    name: str
    """For the camera that is made of it."""
    streams: tuple[Stream, ...]
    source: str
    clip_source: str | None
    """None where the stream to analyse is also the best."""


def choose(name: str, streams: Sequence[Stream]) -> Channel:
    """The largest stream is for clips. Of the rest, the smallest that will do is analysed."""
    # JPEG costs many times the bandwidth, and no browser plays it in an MP4.
    usable = [stream for stream in streams if stream.codec != "JPEG"] or list(streams)
    if all(_side(stream) for stream in usable):
        usable.sort(key=lambda stream: (-_side(stream), stream.codec != "H264"))
        smaller = [stream for stream in usable if _side(stream) < _side(usable[0])]
        enough = [stream for stream in smaller if _side(stream) >= _ENOUGH_PIXELS]
        analysed = min(enough, key=_side) if enough else (smaller or usable)[0]
    else:
        # Older firmware gives no size for H.265. Cameras list the main stream, then the sub-stream.
        analysed = usable[:2][-1]
    main = usable[0]
    return Channel(name, tuple(streams), analysed.source, None if main is analysed else main.source)


def _side(stream: Stream) -> int:
    return max(stream.width or 0, stream.height or 0)
