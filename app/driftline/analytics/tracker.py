"""Follow objects from frame to frame.

After ByteTrack (Zhang et al., ECCV 2022): confident detections are matched first, and doubtful
ones may then continue the tracks that are left. Pairs are judged by their likelihood under the
Kalman filter instead of by overlap, because at a few frames a second a new track's boxes often do
not overlap at all. Overlap only decides among what that leaves unmatched.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from driftline.analytics.motion import BoxFilter, boxes_of, poses_of
from driftline.domain.arrays import Floats, Ints, Mask
from driftline.domain.boxes import iou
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


class Tracker:
    """One camera's tracks. Ids count up from 1 and are never used twice."""

    def __init__(self, high_score: float, low_score: float) -> None:
        self._high_score = high_score
        self._low_score = low_score
        self.next_id = 1
        self._time_s = -np.inf
        self._filter = BoxFilter()
        self._ids: Ints = np.zeros(0, np.int64)
        self._labels: Ints = np.zeros(0, np.int64)
        self._hits: Ints = np.zeros(0, np.int64)
        self._seen_s: Floats = np.zeros(0)

    @property
    def live_ids(self) -> list[int]:
        """The tracks that may still continue, whether or not the last frame showed them."""
        return list(self._ids.tolist())

    def reset(self) -> None:
        """End every track, as when the picture changes size."""
        self._keep(np.zeros(len(self._ids), bool))

    def update(self, detections: Detections, time_s: float) -> Detections:
        """The detections to report, in their own order and boxes, with `tracks` filled in.

        One that scores `high_score` or more is always reported. One from `low_score` up is
        reported only if it continues an established track.
        """
        previous_s = self._time_s
        self._advance(time_s)
        poses = poses_of(detections.boxes)
        confident = detections.scores >= self._high_score
        tracks = np.full(len(poses), NO_TRACK, np.int64)
        if len(poses) and len(self._ids):
            rows, found = self._associate(detections, poses, confident)
            self._filter.correct(rows, poses[found])
            self._hits[rows] += 1
            self._seen_s[rows] = self._time_s
            tracks[found] = self._ids[rows]
        self._end_lost(previous_s)
        new = confident & (tracks == NO_TRACK)
        if new.any():
            tracks[new] = self._start(poses[new], detections.labels[new])
        tracked = Detections(detections.boxes, detections.scores, detections.labels, tracks)
        reported = tracks != NO_TRACK
        return tracked if reported.all() else tracked[reported]

    def _advance(self, time_s: float) -> None:
        elapsed_s = time_s - self._time_s
        if elapsed_s > MAX_GAP_S:
            self._filter.halt()
        elif elapsed_s > 0:
            self._filter.predict(elapsed_s)
        self._time_s = max(time_s, self._time_s)

    def _associate(
        self, detections: Detections, poses: Floats, confident: Mask
    ) -> tuple[Ints, Ints]:
        """The rows of the tracks that continue, and the detections that continue them."""
        expected = self._filter.poses
        spread = self._filter.spreads[:, None]
        # Coordinate × track × detection.
        errors = np.square(poses.T[:, None, :] - expected.T[:, :, None], order="C")
        log_areas = (expected[:, 2] + expected[:, 3])[:, None] + (poses[:, 2] + poses[:, 3])
        jump = (errors[0] + errors[1]) * np.exp(-0.5 * log_areas)
        reshaping = (errors[2] + errors[3]) / (_SHAPE_VARIANCE + 0.05 * np.minimum(spread, 2.0))
        surprise = jump / spread + _SHAPE_TAIL * np.log1p(reshaping / _SHAPE_TAIL)
        # The logarithm makes a track that knows where it is going beat one that could be anywhere.
        worth = np.maximum(_WORST_COST - surprise - 2 * np.log(spread), 1e-3)
        worth *= self._labels[:, None] == detections.labels

        plausible = (surprise < _MAX_SURPRISE) & (jump < _MAX_JUMP**2) & confident
        rows, found = _assign(worth, plausible)

        waiting = self._hits >= _ESTABLISHED_HITS
        unclaimed = confident.copy()
        waiting[rows] = False
        unclaimed[found] = False
        if not waiting.any():
            return rows, found
        if unclaimed.any():
            overlap = iou(boxes_of(expected), detections.boxes)
            touching = (overlap > _RECOVERY_IOU) & (worth > 0) & unclaimed & waiting[:, None]
            more_rows, more = _assign(overlap, touching)
            rows = np.concatenate([rows, more_rows])
            found = np.concatenate([found, more])
            waiting[more_rows] = False

        doubtful = ~confident & (detections.scores >= self._low_score)
        if doubtful.any():
            close = (surprise < _DOUBTFUL_SURPRISE) & (jump < _DOUBTFUL_JUMP**2)
            more_rows, more = _assign(worth, close & doubtful & waiting[:, None])
            return np.concatenate([rows, more_rows]), np.concatenate([found, more])
        return rows, found

    def _end_lost(self, previous_s: float) -> None:
        patience_s = np.where(self._hits >= _ESTABLISHED_HITS, _LOST_S, _UNCONFIRMED_LOST_S)
        alive = self._time_s - self._seen_s <= patience_s
        if self._time_s - previous_s <= MAX_GAP_S:
            # One missed frame ends no track, even where frames are further apart than its patience.
            alive |= self._seen_s >= previous_s
        if not alive.all():
            self._keep(alive)

    def _keep(self, rows: Mask) -> None:
        self._filter.keep(rows)
        self._ids = self._ids[rows]
        self._labels = self._labels[rows]
        self._hits = self._hits[rows]
        self._seen_s = self._seen_s[rows]

    def _start(self, poses: Floats, labels: Ints) -> Ints:
        ids = np.arange(self.next_id, self.next_id + len(poses))
        self.next_id += len(poses)
        self._filter.add(poses)
        self._ids = np.concatenate([self._ids, ids])
        self._labels = np.concatenate([self._labels, labels])
        self._hits = np.concatenate([self._hits, np.ones_like(ids)])
        self._seen_s = np.concatenate([self._seen_s, np.full(len(ids), self._time_s)])
        return ids


def _assign(worth: Floats, allowed: Mask) -> tuple[Ints, Ints]:
    """The one-to-one pairs of the greatest total worth. Each is allowed, and worth something."""
    worth = np.where(allowed, worth, 0.0)
    rows, columns = linear_sum_assignment(worth, maximize=True)
    paired = worth[rows, columns] > 0
    return rows[paired], columns[paired]
