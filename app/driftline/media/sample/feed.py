"""The sample scene as a source."""

import itertools
import math
from collections.abc import Generator

from driftline.media.feed import Capture, Feed
from driftline.media.pictures import ArrayPicture
from driftline.media.sample.quiet.scene import QuietScene
from driftline.media.sample.scene import SampleScene
from driftline.media.sources import SampleOptions


def scene_of(options: SampleOptions) -> SampleScene | QuietScene:
    """The scene that a source shows: pass `parse_source(text).sample`."""
    if options.view == "quiet":
        return QuietScene.from_options(options)
    return SampleScene.from_options(options)


class SampleFeed(Feed):
    """A frame's `time_s` is the scene's time, so the scene's `truth(time_s)` is its truth."""

    codec = "synthetic"

    def __init__(self, options: SampleOptions, fps: float) -> None:
        self._options = options
        self.step_s = 1 / (options.fps or fps)
        if options.duration_s is not None:
            self.ends = True
            self.total_frames = math.ceil(round(options.duration_s / self.step_s, 6))

    def captures(self) -> Generator[Capture, None, None]:
        scene = scene_of(self._options)
        for index in itertools.islice(itertools.count(), self.total_frames):
            time_s = round(index * self.step_s, 6)
            yield Capture(ArrayPicture(scene.render(time_s).rgb), time_s)
