"""The real clips of one camera, shown a video as if it had just come, with no model running."""

import asyncio
import io
import threading
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import av
import numpy as np

from driftline.clips.service import SiteClips
from driftline.domain.cameras import CameraSpec
from driftline.domain.events import Event, EventKind, new_id
from driftline.domain.frames import Frame
from driftline.domain.layout import Layout
from driftline.execution.dispatcher import Dispatcher
from driftline.media.reader import open_feed
from driftline.media.sources import parse_source
from driftline.media.stills import Mailbox

NAME = "gate"
SPEC = CameraSpec(NAME, "sample", "people")
FPS = 10
_AGO_S = 19


class ClipSite:
    """Its time 0 was some seconds ago, so that no test has to wait for an event's to pass."""

    def __init__(self, store, clips):
        self.store = store
        self.clips = clips
        self.zero_s = time.monotonic() - _AGO_S
        self.zero_at = time.time() - _AGO_S
        self.time_s = 0.0
        self.is_strained = False

    def show(self, source):
        """One connection to it, at `FPS`. Returns its upright pictures."""
        shown = []
        for capture in open_feed(
            parse_source(str(source)), FPS, threading.Event(), Mailbox()
        ).captures():
            arrived_ns = round((self.zero_s + self.time_s) * 1e9)
            self.clips.tap(NAME)(capture, Frame(0, self.time_s, arrived_ns, capture.picture))
            self.time_s += 1 / FPS
            shown.append(capture.picture.rgb())
        return shown

    def happen(self, time_s, **fields):
        key = new_id(self.zero_at)
        event = Event(key, NAME, EventKind.OBJECT, self.zero_at + time_s, "", "car", track=key)
        self.clips.note(NAME, [event := replace(event, **fields)], ())
        return event

    async def mask(self, *polygons):
        await self.clips.follow(replace(SPEC, layout=Layout(privacy=polygons)))

    async def settled(self, number=1):
        """Waits until so many clips have been stored or dropped."""
        async with asyncio.timeout(120):
            while sum(self.clips.outcomes.values()) < number:
                await asyncio.sleep(0.01)
        return self.stored()

    def stored(self):
        found = self.store.clips.between(NAME, self.zero_at - 1, time.time())
        return [self.store.clips.read(clip.id) for clip in found]


@asynccontextmanager
async def clip_site(store):
    dispatcher = Dispatcher(1, 0.2)
    clips = SiteClips(store, dispatcher, is_on=True)
    await clips.follow(SPEC)
    site = ClipSite(store, clips)
    cutting = asyncio.create_task(clips.keep_cutting(lambda: site.is_strained, every_s=0.01))
    try:
        yield site
    finally:
        cutting.cancel()
        await clips.close()
        dispatcher.close()


def played(mp4):
    """Each picture's time, and the pictures as a player turns them."""
    with av.open(io.BytesIO(mp4)) as file:
        frames = list(file.decode(video=0))
    assert not any(frame.is_corrupt for frame in frames)
    pictures = [np.rot90(f.to_ndarray(format="rgb24"), round(f.rotation / 90)) for f in frames]
    return [frame.time for frame in frames], pictures


def distance(a, b):
    return np.abs(a.astype(int) - b).mean()
