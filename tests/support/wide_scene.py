"""A 32:9 picture, made of two quiet scenes side by side."""

import numpy as np

from driftline.media.sample.quiet.scene import QuietScene
from driftline.media.sample.rendering import Rendering, Truth
from driftline.media.sample.traffic import HEIGHT, WIDTH
from driftline.media.sources import VisitOptions

_RIGHT_TRACKS_FROM = 10_000


class WideScene:
    """`write_clip` takes it. By default one person crosses the right half, from 0 s to over 6 s."""

    size = (2 * WIDTH, HEIGHT)

    def __init__(self, left=None, right=None):
        self._left = left or QuietScene(1, VisitOptions(count=0))
        self._right = right or QuietScene(0, VisitOptions(first_s=0, count=1, stop_s=0))

    def truth(self, time_s):
        left = self._left.truth(time_s)
        right = self._right.truth(time_s)
        return Truth(
            boxes=np.vstack([left.boxes, right.boxes + np.float32([WIDTH, 0, WIDTH, 0])]),
            classes=left.classes + right.classes,
            tracks=np.hstack([left.tracks, right.tracks + _RIGHT_TRACKS_FROM]),
            visible=np.hstack([left.visible, right.visible]),
        )

    def render(self, time_s):
        rgb = np.hstack([half.render(time_s).rgb for half in (self._left, self._right)])
        return Rendering(rgb, self.truth(time_s))
