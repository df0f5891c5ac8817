"""Finds the object of a person's answer in a camera's stored frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.adaptation.examples import FrameExample, unpack_grey
from driftline.analytics.corrected_objects import LONGEST_FOLLOW_S, has_travelled
from driftline.analytics.follower import Follower
from driftline.analytics.templates import SCENERY_LIKENESS, Template
from driftline.domain.arrays import Image
from driftline.domain.boxes import as_box
from driftline.domain.rulings import Ruling
from driftline.domain.samples import Question
from driftline.execution.dispatcher import Steps

_SAME_RUN_S = 120.0
"""Frame numbers start again with a camera, so they compare only within this time."""
_FRAMES_A_STEP = 8


@dataclass(frozen=True, slots=True, eq=False)
class Origin:
    """The frame that an answer is about."""

    question: Question
    grey: Image
    began_at: float
    """When the camera last started, and its tracks were numbered anew."""

    @property
    def is_of_this_run(self) -> bool:
        return self.question.asked_at >= self.began_at

    def run_among(self, frames: Sequence[FrameExample]) -> list[FrameExample]:
        """Those whose numbers count from the same start as its own."""
        return [
            each
            for each in frames
            if abs(each.moment.at - self.question.asked_at) <= _SAME_RUN_S
            and (each.moment.at >= self.began_at) == self.is_of_this_run
        ]


@dataclass(slots=True, eq=False)
class Reach:
    rulings: dict[FrameExample, Ruling] = field(default_factory=dict)
    follower: Follower | None = None
    """If it was followed as far as the newest frame."""
    moving_s: float = 0.0


def follow_both_ways(
    ruling: Ruling, origin: Origin, frames: Sequence[FrameExample]
) -> Steps[Reach]:
    """As far as flow carries it. `frames` are oldest first."""
    reach = Reach()
    question = origin.question
    if run := origin.run_among(frames):
        time_s = _time_of(question.frame, run)
        earlier = [each for each in reversed(run) if each.moment.frame < question.frame]
        later = [each for each in run if each.moment.frame >= question.frame]
        yield from _follow(ruling, origin, time_s, earlier, reach)
        follower = yield from _follow(ruling, origin, time_s, later, reach)
        reach.follower = follower if run[-1] is frames[-1] else None
    elif not frames or frames[-1].moment.at < question.asked_at:  # Nothing has moved since.
        reach.follower = Follower(np.array(ruling.box, np.float32), origin.grey, -math.inf)
    return reach


def find_in_frames(
    ruling: Ruling,
    origin: Origin,
    frames: Sequence[FrameExample],
    *,
    track: int | None,
    is_mended: bool,
    is_scenery: bool,
) -> Steps[Reach]:
    """By flow where frames are close together, else by its place, else by its track."""
    reach = yield from follow_both_ways(ruling, origin, frames)
    box = np.array(ruling.box, np.float32)
    template = Template.cut(origin.grey, box)
    if frames and not is_scenery:  # It may have parked since.
        is_scenery = template.find(unpack_grey(frames[-1].background), box)[0] >= SCENERY_LIKENESS
    for number, frame in enumerate(frames if is_scenery else ()):
        is_open = frame not in reach.rulings
        if is_open and template.find(unpack_grey(frame.picture), box)[0] >= SCENERY_LIKENESS:
            reach.rulings[frame] = ruling
        if number % _FRAMES_A_STEP == 0:
            yield
    # A model's box is right only if the person left it. And a walker can take over a post's track.
    is_exact = not is_mended and (ruling.label is not None or has_travelled(reach.moving_s))
    for frame in origin.run_among(frames) if track is not None and origin.is_of_this_run else ():
        found = frame.unruled.found
        for theirs in found.boxes[found.tracks == track] if frame not in reach.rulings else ():
            reach.rulings[frame] = replace(ruling, box=as_box(theirs), is_exact=is_exact)
    return reach


def _follow(
    ruling: Ruling, origin: Origin, time_s: float, frames: Sequence[FrameExample], reach: Reach
) -> Steps[Follower | None]:
    follower = Follower(np.array(ruling.box, np.float32), origin.grey, time_s)
    for number, frame in enumerate(frames, 1):
        if frame.moment.frame == origin.question.frame:
            reach.rulings[frame] = ruling
            continue
        pictures = unpack_grey(frame.picture), unpack_grey(frame.background)
        box = follower.step(*pictures, frame.moment.time_s)
        if box is None or follower.moving_s > LONGEST_FOLLOW_S:
            return None
        reach.rulings[frame] = replace(ruling, box=as_box(box), followed_s=follower.moving_s)
        reach.moving_s = max(reach.moving_s, follower.moving_s)
        if number % _FRAMES_A_STEP == 0:
            yield
    return follower


def _time_of(number: int, run: Sequence[FrameExample]) -> float:
    """The camera's time at a frame, which may itself not be stored."""
    first = run[0].moment
    last = run[-1].moment
    nearest = min((each.moment for each in run), key=lambda moment: abs(moment.frame - number))
    frame_s = (last.time_s - first.time_s) / max(last.frame - first.frame, 1)
    return nearest.time_s + (number - nearest.frame) * frame_s
