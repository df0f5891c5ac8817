"""Makes a camera's captures into frames: numbered, chosen for analysis, checked and masked."""

import time
from collections.abc import Sequence

from driftline.domain.frames import Frame, PictureFault
from driftline.domain.layout import Polygon
from driftline.media.feed import Capture, Feed
from driftline.media.health import PictureHealth
from driftline.media.privacy import Privacy
from driftline.media.timing import RateGate, RateMeter


class FrameMaker:
    """For the reader's thread. It lasts through reconnections."""

    def __init__(self, privacy: Sequence[Polygon]) -> None:
        self.index = 0
        """Of the next frame."""
        self.meter = RateMeter()
        self.privacy = Privacy(privacy)
        """Any thread may replace it."""
        self._gate = RateGate()
        self._health = PictureHealth()
        self._fault: PictureFault | None = None

    def is_due(self, feed: Feed, time_s: float, fps: float, *, is_stale: bool) -> bool:
        """Ask once for each capture."""
        self.meter.add(time_s)
        return feed.all_due or (not is_stale and self._gate.admit(time_s, fps, self.meter.fps))

    def make(
        self, capture: Capture, time_s: float, arrived_ns: int, due: bool, cpu_ns: int | None
    ) -> Frame:
        """`cpu_ns` is the thread's CPU time when it began to read the capture, if that counts."""
        if due:
            self._fault = self._health.check(capture.picture, time_s)
        elif capture.decoded is None:
            self._health.pass_over(capture.picture, time_s)
        frame = Frame(
            index=self.index,
            time_s=time_s,
            arrived_ns=arrived_ns,
            picture=self.privacy.cover(capture.picture),
            due=due,
            damaged=capture.damaged or self._fault is not None,
            decode_ns=0 if cpu_ns is None else time.thread_time_ns() - cpu_ns,
            name=capture.name,
            fault=self._fault,
            scene=self._health.scene if due and capture.name is None else None,
        )
        self.index += 1
        return frame
