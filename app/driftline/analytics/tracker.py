"""Follow objects from frame to frame.

After ByteTrack (Zhang et al., ECCV 2022): confident detections are matched first, and doubtful
ones may then continue the tracks that are left. Pairs are judged by their likelihood under the
Kalman filter instead of by overlap, because at a few frames a second a new track's boxes often do
not overlap at all. Overlap only decides among what that leaves unmatched.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp, inf, log, log1p
from typing import TypeAlias

import numpy as np
from scipy.optimize import linear_sum_assignment

from driftline.analytics.motion import BoxFilter, Pose, box_of, pose_of
from driftline.domain.boxes import Box, overlap
from driftline.domain.detections import NO_TRACK, Detections

MAX_GAP_S = 3.0
"""After a longer wait between frames, only an object that has stayed in place keeps its track."""
_ESTABLISHED_HITS = 2
_LOST_S = 1.5
_UNCONFIRMED_LOST_S = 0.3
"""An unseen track's gate widens until it would take a neighbour, so it ends. That is sooner for one
with a single hit, which has no velocity."""

_MAX_SURPRISE = 16.0
_DOUBTFUL_SURPRISE = 9.0
_MAX_JUMP = 3.0
_DOUBTFUL_JUMP = 0.5
"""Gates around a prediction: a surprise is in squared standard deviations, and a jump in box sizes.
A doubtful detection's are tighter, since it is more often false."""
_RECOVERY_IOU = 0.1  # One who turns or stops surprises the filter, but still overlaps its guess.

_SHAPE_VARIANCE = 0.2**2
_SHAPE_TAIL = 4.0
"""Of a side's logarithm. The tail is heavy: two people who pass share one box for a moment."""
_WORST_COST = 14.0  # A pair that costs more, in surprise, is matched only for want of any other.

_Worths: TypeAlias = dict[tuple[int, int], float]
"""Of the pairs that are allowed, by the track's place in its list and the detection's row."""


@dataclass(slots=True, eq=False)
class _Track:
    id: int
    label: int
    filter: BoxFilter
    seen_s: float
    hits: int = 1


class Tracker:
    """One camera's tracks. Ids count up from 1 and are never used twice."""

    def __init__(self, high_score: float, low_score: float) -> None:
        self._high_score = high_score
        self._low_score = low_score
        self.next_id = 1
        self._time_s = -inf
        self._tracks: list[_Track] = []

    @property
    def live_ids(self) -> list[int]:
        """The tracks that may still continue, whether or not the last frame showed them."""
        return [track.id for track in self._tracks]

    def reset(self) -> None:
        """End every track, as when the picture changes size."""
        self._tracks = []

    def update(self, detections: Detections, time_s: float) -> Detections:
        """The detections to report, in their own order and boxes, with `tracks` filled in.

        One that scores `high_score` or more is always reported. One from `low_score` up is
        reported only if it continues an established track.
        """
        previous_s = self._time_s
        self._advance(time_s)
        boxes = detections.boxes.tolist()
        labels = detections.labels.tolist()
        poses = [*map(pose_of, boxes)]
        confident = (detections.scores >= self._high_score).tolist()
        possible = (detections.scores >= self._low_score).tolist()
        ids = [NO_TRACK] * len(boxes)
        for index, row in self._associate(boxes, labels, poses, confident, possible).items():
            track = self._tracks[index]
            track.filter.correct(poses[row])
            track.hits += 1
            track.seen_s = self._time_s
            ids[row] = track.id
        self._tracks = [track for track in self._tracks if self._is_alive(track, previous_s)]
        for row, pose in enumerate(poses):
            if confident[row] and ids[row] == NO_TRACK:
                ids[row] = self.next_id
                self.next_id += 1
                self._tracks.append(_Track(ids[row], labels[row], BoxFilter(pose), self._time_s))
        tracks = np.array(ids, np.int64)
        tracked = Detections(detections.boxes, detections.scores, detections.labels, tracks)
        return tracked[tracks != NO_TRACK] if NO_TRACK in ids else tracked

    def _advance(self, time_s: float) -> None:
        elapsed_s = time_s - self._time_s
        for track in self._tracks:
            if elapsed_s > MAX_GAP_S:
                track.filter.halt()
            elif elapsed_s > 0:
                track.filter.predict(elapsed_s)
        self._time_s = max(time_s, self._time_s)

    def _associate(
        self,
        boxes: Sequence[Box],
        labels: Sequence[int],
        poses: Sequence[Pose],
        confident: Sequence[bool],
        possible: Sequence[bool],
    ) -> dict[int, int]:
        """For each track that continues, the row of its detection."""
        tracks = list(enumerate(self._tracks))
        sure = {row: pose for row, pose in enumerate(poses) if confident[row]}
        pairs = _assign(_likely(tracks, sure, labels, _MAX_SURPRISE, _MAX_JUMP))
        waiting = [(n, x) for n, x in tracks if x.hits >= _ESTABLISHED_HITS and n not in pairs]
        if not waiting:
            return pairs

        unclaimed = sorted(sure.keys() - pairs.values())
        touching = {
            (index, row): shared
            for index, track in waiting
            for row in unclaimed
            if labels[row] == track.label
            and (shared := overlap(box_of(track.filter.pose), boxes[row])) > _RECOVERY_IOU
        }
        pairs |= _assign(touching)

        waiting = [(index, track) for index, track in waiting if index not in pairs]
        doubtful = {row: x for row, x in enumerate(poses) if possible[row] and not confident[row]}
        close = _likely(waiting, doubtful, labels, _DOUBTFUL_SURPRISE, _DOUBTFUL_JUMP)
        return pairs | _assign(close)

    def _is_alive(self, track: _Track, previous_s: float) -> bool:
        patience_s = _LOST_S if track.hits >= _ESTABLISHED_HITS else _UNCONFIRMED_LOST_S
        # One missed frame ends no track, even where frames are further apart than its patience.
        is_just_missed = track.seen_s >= previous_s and self._time_s - previous_s <= MAX_GAP_S
        return is_just_missed or self._time_s - track.seen_s <= patience_s


def _likely(
    tracks: Sequence[tuple[int, _Track]],
    poses: Mapping[int, Pose],
    labels: Sequence[int],
    max_surprise: float,
    max_jump: float,
) -> _Worths:
    """The pairs that pass both gates, which are worth more the likelier they are."""
    worths = {}
    seen = [(row, x, y, exp(-(w + h) / 2)) for row, (x, y, w, h) in poses.items()]
    for index, track in tracks if seen else ():
        at_x, at_y, log_width, log_height = track.filter.pose
        spread = track.filter.spread
        size = exp((log_width + log_height) / 2)
        reach = min(max_jump * max_jump, max_surprise * spread) * size
        for row, x, y, per_size in seen:
            apart = ((x - at_x) * (x - at_x) + (y - at_y) * (y - at_y)) * per_size
            if apart < reach and labels[row] == track.label:
                _, _, w, h = poses[row]
                reshaping = (w - log_width) ** 2 + (h - log_height) ** 2
                reshaping /= _SHAPE_VARIANCE + 0.05 * min(spread, 2.0)
                surprise = apart / size / spread + _SHAPE_TAIL * log1p(reshaping / _SHAPE_TAIL)
                if surprise < max_surprise:
                    # So that a track that knows where it is going beats one that could be anywhere.
                    worths[index, row] = max(_WORST_COST - surprise - 2 * log(spread), 1e-3)
    return worths


def _assign(worths: _Worths) -> dict[int, int]:
    """The one-to-one pairs of the greatest total worth."""
    pairs = dict(worths.keys())
    if len(set(pairs.values())) == len(worths):
        return pairs
    matrix = np.zeros((max(pairs) + 1, max(row for _, row in worths) + 1))
    for pair, worth in worths.items():
        matrix[pair] = worth
    indices, rows = linear_sum_assignment(matrix, maximize=True)
    return dict(
        pair for pair in zip(indices.tolist(), rows.tolist(), strict=True) if pair in worths
    )
