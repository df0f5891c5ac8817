"""Decides which tracks a classifier should get a crop of in this frame.

A crop costs half as much as a whole detection, and most say nothing new. An object is worth another
crop when it has come nearer than ever before, or while its vote is in doubt.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from driftline.analytics.votes import Vote
from driftline.domain.frames import NEW_VIEW_S, REPEAT_S

_SMALL_SIZE = 0.5
_NEARER = 1.25
_SMALL_NEARER = 1.6
"""Growth since its largest crop that earns another. A small object shows little, so needs more."""
_CERTAIN_SCORE = 0.9
_CERTAIN_NEARER = 2.0
"""A vote above this score is seldom turned, except by a far better view."""

_DOUBTFUL_SCORE = 0.7
_FARTHER = 0.7
_SMALL_CROPS = 3
"""A doubtful vote earns crops until its object has shrunk this far, or is small and has so many."""

_EAGER_GAP_S = 1.0
_LONGEST_GAP_S = 3.9
_HALF_LIFE_S = 1.3
"""No vote stands for long unchecked, and old crops fade: a track may jump to another object."""


@dataclass(frozen=True, slots=True)
class _LastCrop:
    time_s: float
    largest: float


class CropSchedule:
    """A `size` is the root of a box's area, as a part of the crop's side."""

    def __init__(self) -> None:
        self._last: dict[int, _LastCrop] = {}

    def __contains__(self, track: int) -> bool:
        return track in self._last

    def is_due(self, track: int, vote: Vote, size: float, time_s: float, *, eager: bool) -> bool:
        """`eager` crops until the vote is sure, and then once a second."""
        last = self._last[track]
        waited_s = time_s - last.time_s
        growth = size / last.largest
        if eager:
            return waited_s >= (_EAGER_GAP_S if vote.sure else REPEAT_S)
        if waited_s >= _LONGEST_GAP_S:
            return True
        if vote.score > _CERTAIN_SCORE:
            return growth >= _CERTAIN_NEARER
        is_small = size < _SMALL_SIZE
        doubtful = vote.score < _DOUBTFUL_SCORE and growth > _FARTHER
        if doubtful and waited_s >= NEW_VIEW_S:
            return not is_small or vote.crops < _SMALL_CROPS or growth >= _SMALL_NEARER
        return growth >= (_SMALL_NEARER if is_small else _NEARER)

    def note(self, track: int, size: float, time_s: float) -> float:
        """Returns the weight that the track's earlier crops keep, which fades with their age.

        They keep half at least, or one crop of a hidden object would turn its vote.
        """
        last = self._last.get(track) or _LastCrop(-math.inf, 1e-6)
        self._last[track] = _LastCrop(time_s, max(size, last.largest))
        return float(0.5 ** min(max(time_s - last.time_s, 0.0) / _HALF_LIFE_S, 1))

    def prune(self, live: Iterable[int]) -> None:
        self._last = {track: self._last[track] for track in live if track in self._last}

    def reset(self) -> None:
        self._last = {}
