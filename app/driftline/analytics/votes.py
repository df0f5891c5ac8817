"""One class for a whole track, from what a classifier said about each of its crops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from driftline.domain.arrays import Floats, Ints
from driftline.domain.detections import NO_TRACK

_SURE_CROPS = 3
_SURE_SCORE = 0.8
"""A vote is sure with so many crops and this mean probability. Two may agree by luck."""


@dataclass(frozen=True, slots=True)
class Vote:
    index: int
    """The winning class, as a column of the probabilities."""
    score: float
    """Its weighted mean probability."""
    crops: int
    """The number of crops that have voted."""
    sure: bool
    """Enough crops agree that another would hardly change the answer."""


@dataclass(frozen=True, slots=True, eq=False)
class _TrackVote:
    totals: Floats
    vote: Vote


class Votes:
    """The votes of one camera's classify stage. Call `reset` when the stage's model changes.

    Each new crop multiplies the weight of the earlier ones by `retention`, so that a track which
    has jumped to another object, or a region whose state has changed, comes round in time.
    """

    def __init__(self, retention: float) -> None:
        self._retention = retention
        self._class_count = 0
        self._tallies: dict[int, _TrackVote] = {}

    def observe(
        self,
        tracks: Ints,
        probabilities: Floats,
        weights: Floats,
        retentions: Sequence[float] | None = None,
    ) -> list[Vote]:
        """Count N × classes `probabilities`, and return each row's track's vote.

        Only the ratios of a track's `weights` matter; a crop's size is a good one. A row with
        `NO_TRACK` votes alone. A change in the number of classes starts every vote afresh.
        `retentions` gives each row its own.
        """
        if not len(tracks):
            return []
        if probabilities.shape[1] != self._class_count:
            self.reset()
            self._class_count = probabilities.shape[1]
        # A floor on the weight lets a track's only crop count, however poor it is.
        scale = np.maximum(weights, 1e-6)[:, None]
        votes = []
        kept = retentions or [self._retention] * len(tracks)
        for track, ballot, keep in zip(tracks.tolist(), probabilities * scale, kept, strict=True):
            tally = self._count(self._tallies.get(track), ballot, keep)
            if track != NO_TRACK:
                self._tallies[track] = tally
            votes.append(tally.vote)
        return votes

    def get(self, track: int) -> Vote | None:
        tally = self._tallies.get(track)
        return None if tally is None else tally.vote

    def prune(self, live_ids: Iterable[int]) -> None:
        """Forget every track but these."""
        self._tallies = {t: self._tallies[t] for t in live_ids if t in self._tallies}

    def reset(self) -> None:
        self._tallies = {}

    def _count(self, earlier: _TrackVote | None, ballot: Floats, retention: float) -> _TrackVote:
        totals = ballot if earlier is None else earlier.totals * retention + ballot
        crops = 1 if earlier is None else earlier.vote.crops + 1
        index = int(totals.argmax())
        score = float(totals[index]) / max(float(totals.sum()), 1e-12)
        # A crop that dissents reopens the question at once, long before it could turn the vote.
        sure = crops >= _SURE_CROPS and score >= _SURE_SCORE and ballot.argmax() == index
        return _TrackVote(totals, Vote(index, score, crops, bool(sure)))
