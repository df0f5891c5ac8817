"""A short look at a source, for the dashboard's test button."""

import threading
import time
from contextlib import closing
from dataclasses import dataclass

from driftline.domain.cameras import DEFAULT_FPS
from driftline.domain.errors import SourceError
from driftline.media.feed import Capture
from driftline.media.pictures import encode_jpeg, shown_size
from driftline.media.reader import open_feed
from driftline.media.sources import SourceKind, parse_source
from driftline.media.stills import Mailbox
from driftline.media.timing import RateMeter, Timeline

_WATCH_S = 1.5
_GIVE_UP_S = 20.0
_SNAPSHOT_WIDTH = 960


@dataclass(frozen=True, slots=True)
class Probe:
    snapshot: bytes
    """A JPEG, at most 960 pixels wide."""
    codec: str
    width: int
    height: int
    fps: float | None
    """Measured. None if only one picture came."""


def probe(text: str) -> Probe:
    """Watch a source for a moment. Blocks for seconds; raises `SourceError` with the cause."""
    source = parse_source(text)
    if source.kind is SourceKind.BROWSER:
        raise SourceError("A browser's camera cannot be tested from here. Add it, then share it.")
    giving_up = threading.Event()
    timer = threading.Timer(_GIVE_UP_S, giving_up.set)
    timer.daemon = True
    feed = open_feed(source, DEFAULT_FPS, giving_up, Mailbox())
    timeline = Timeline()
    meter = RateMeter()
    first_s: float | None = None
    last: Capture | None = None
    timer.start()
    try:
        with closing(feed.captures()) as captures:
            for last in captures:
                if last.arrived_ns is None:
                    time_s = timeline.recorded(last.stamp_s, feed.step_s)
                else:
                    time_s = timeline.live(last.stamp_s, time.monotonic())
                meter.add(time_s)
                first_s = time_s if first_s is None else first_s
                if time_s - first_s >= _WATCH_S:
                    break
    finally:
        timer.cancel()
    if last is None:
        raise SourceError("The camera sent no complete picture. Shorten its keyframe interval.")
    width, height = last.picture.width, last.picture.height
    shape = shown_size(last.picture)
    pixels = last.picture.rgb(shown_size(last.picture, _SNAPSHOT_WIDTH * max(shape) / shape[0]))
    return Probe(encode_jpeg(pixels), feed.codec, width, height, meter.fps)
