"""Joins the student's boxes and the teacher's into one set of tracks, whichever of them serves."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from driftline.analytics.appearance import describe
from driftline.analytics.corrected_objects import CorrectedObjects
from driftline.analytics.holds import Holds
from driftline.analytics.masks import Masks
from driftline.analytics.scene import Scene
from driftline.analytics.standings import Standings
from driftline.analytics.stops import Stops
from driftline.analytics.templates import to_grey
from driftline.analytics.tracker import Tracker
from driftline.domain.arrays import Floats, Image, Mask
from driftline.domain.boxes import SAME_OBJECT_IOU, Box, iou, match, no_boxes
from driftline.domain.detections import Detections
from driftline.domain.frames import NEW_VIEW_S
from driftline.domain.results import Standing


@dataclass(frozen=True, eq=False)
class Tracked:
    """One frame's objects. The student's come first, and then those that are held."""

    found: Detections
    own_count: int
    kinds: tuple[Floats | None, ...]
    at_rest: Mask
    is_watched: Mask
    """False where the user has said to ignore objects."""
    stopped: Floats
    """Where the student's objects have just come to rest."""
    standings: tuple[Standing, ...] = ()

    @cached_property
    def is_visitor(self) -> Mask:
        has_moved = np.array([x is not Standing.SCENERY for x in self.standings], bool)
        return np.asarray(has_moved & self.is_watched)

    @property
    def has_confirmed_mover(self) -> bool:
        rows = zip(self.standings, self.at_rest, strict=True)
        return any(standing is Standing.CONFIRMED and not rests for standing, rests in rows)


class Tracking:
    """For each frame: `follow`, then `take_pass` if there is one, then `track` and `judge`."""

    def __init__(
        self,
        high_score: float,
        low_score: float,
        ignored: Masks | None,
        untaught: Collection[int] = (),
    ) -> None:
        self.tracker = Tracker(high_score, low_score)
        self.standings = Standings()
        self._high_score = high_score
        self._ignored = ignored
        self.corrected = CorrectedObjects()
        self._untaught = untaught
        self._holds = Holds(untaught)
        self._stops = Stops()
        self._stops_due_s = 0.0
        self._described: set[int] = set()
        self._describe_s = 0.0

    @property
    def is_settling(self) -> bool:
        """Whether an object has yet to stay in place for long enough to be held."""
        return self._stops.waiting

    def reset(self) -> None:
        self.tracker.reset()
        self._holds = Holds(self._untaught)

    def follow(self, scene: Scene, reported: Floats) -> None:
        """Look for the held objects in a new picture."""
        if self._holds:
            background = scene.background
            for box in self._holds.follow(scene.picture, background.pixels, reported, scene.time_s):
                background.reveal(scene.picture, box, scene.small, scene.earlier)

    def followed(self) -> Detections:
        return self._holds.held(Detections.empty()).found

    def take_pass(
        self,
        scene: Scene,
        own: Detections,
        found: Detections,
        reported: Mask,
        sure: Mask,
        kinds: Floats,
        region: Box | None,
    ) -> Mask:
        """Hold what the teacher has found in this picture. Returns which the student lacks."""
        if not scene.is_fixed:
            self._holds = Holds(self._untaught)
        is_new = reported & _is_apart(found, own)
        self._holds.renew(to_grey(scene.picture), found, is_new, sure, kinds, region, scene.time_s)
        return is_new

    def take_late(
        self,
        picture: Image,
        time_s: float,
        own: Detections,
        possible: Detections,
        found: Detections,
        kinds: Floats,
        region: Box | None,
        *,
        may_move: bool,
        replaces: bool,
    ) -> None:
        """The same for an earlier picture, in which it saw no sign of anything but `possible`."""
        self._holds.review(possible.boxes, region, time_s)
        if replaces:
            self._holds.release_moving()
        is_new = _is_apart(found, own)
        grey = to_grey(picture)
        self._holds.add_taught(grey, found[is_new], kinds[is_new], time_s, may_move=may_move)

    def track(self, scene: Scene, own: Detections, is_sparse: bool) -> Tracked:
        extra = Detections.empty()
        kinds: list[Floats | None] = []
        at_rest = np.zeros(0, bool)
        if self._holds:
            held = self._holds.held(own[own.scores >= self._high_score])
            extra = held.found
            kinds = held.kinds
            at_rest = held.at_rest
        if self.corrected.objects:
            self.corrected.locate(scene)
            given, replaced = self.corrected.boxes(own + extra)
            is_left = ~replaced[len(own) :]
            own = own[~replaced[: len(own)]]
            extra = extra[is_left] + given
            kinds = [*compress(kinds, is_left), *[None] * len(given)]
            at_rest = np.concatenate([at_rest[is_left], self.corrected.are_at_rest(given)])
        found = self._update(own, extra, scene.time_s)
        count = len(found) - len(extra)
        self.standings.keep(self.tracker.live_ids)
        behind = scene.background.pixels if scene.is_fixed else None
        if scene.cut:
            self.standings.note_cut(scene.time_s)
        earlier = scene.background.earlier if scene.is_fixed else None
        self.standings.see(
            found, scene.picture, behind, scene.time_s, is_sparse=is_sparse, earlier=earlier
        )
        self.corrected.bind(found, self.tracker.live_ids)
        said = self.corrected.labels()
        self.standings.vouch_for([track for track in said if said[track] is not None])
        hidden = self._ignored.cover(found.boxes, scene.size) if self._ignored else None
        return Tracked(
            found,
            count,
            (None,) * count + tuple(kinds),
            np.concatenate([np.zeros(count, bool), at_rest]),
            np.ones(len(found), bool) if hidden is None else ~hidden,
            self._hold_stopped(scene, found[:count]),
        )

    def note_pass(
        self,
        tracked: Tracked,
        found: Detections,
        reported: Mask,
        sure: Mask,
        is_sparse: bool,
        *,
        gap_s: float,
    ) -> Mask:
        """Credit the tracks that the teacher has seen. Returns its boxes that are not refuted."""
        rows, answers = match(tracked.found.boxes, found.boxes, SAME_OBJECT_IOU)
        tracks = tracked.found.tracks[rows]
        agrees = reported[answers] & (tracked.found.labels[rows] == found.labels[answers])
        certain = tracks[sure[answers]].tolist()
        sighted = tracks[agrees].tolist()
        self.standings.note_sightings(sighted, certain, is_sparse=is_sparse, gap_s=gap_s)
        kept = np.ones(len(found), bool)
        kept[answers] = ~np.isin(tracks, list(self.standings.refuted(tracks.tolist())))
        return kept

    def judge(
        self,
        tracked: Tracked,
        trusted: Collection[int],
        unchecked: Collection[int],
        time_s: float,
        odd: Collection[int],
    ) -> Tracked:
        """With standings. What close-ups or people have refuted is left out, or relabelled."""
        found = replace(tracked.found, scores=self.standings.scores(tracked.found))
        standings = self.standings.judge(found, tracked.own_count, trusted, unchecked, time_s, odd)
        if not (refuted := self.standings.refuted(found.tracks.tolist()) | self.corrected.labels()):
            return replace(tracked, found=found, standings=standings)
        pairs = zip(found.tracks.tolist(), found.labels.tolist(), strict=True)
        labels = [refuted.get(track, label) for track, label in pairs]
        rows = np.array([row for row, label in enumerate(labels) if label is not None], np.int64)
        kept = replace(found[rows], labels=np.array([labels[row] for row in rows], np.int64))
        return Tracked(
            kept,
            int(np.count_nonzero(rows < tracked.own_count)),
            tuple(None if found.tracks[row] in refuted else tracked.kinds[row] for row in rows),
            tracked.at_rest[rows],
            tracked.is_watched[rows],
            tracked.stopped,
            tuple(standings[row] for row in rows),
        )

    def appearances(self, scene: Scene, tracked: Tracked) -> dict[int, bytes]:
        """By row: new visitors at once, and all of them together now and then."""
        tracks = tracked.found.tracks.tolist()
        rows = np.flatnonzero(tracked.is_visitor).tolist()
        if rows and scene.time_s >= self._describe_s:
            self._describe_s = scene.time_s + NEW_VIEW_S
            self._described.clear()
        rows = [row for row in rows if tracks[row] not in self._described]
        self._described.update(tracks[row] for row in rows)
        if not rows:
            return {}
        looks = describe(scene.picture, scene.background.pixels, tracked.found.boxes[rows])
        return dict(zip(rows, looks, strict=True))

    def _update(self, own: Detections, extra: Detections, time_s: float) -> Detections:
        """All of `extra` is reported, and comes last."""
        if not len(extra):
            return self.tracker.update(own, time_s)
        doubled = (own.scores < self._high_score) & ~_is_apart(own, extra)
        confident = replace(extra, scores=np.maximum(extra.scores, self._high_score + 1e-6))
        found = self.tracker.update(own[~doubled] + confident, time_s)
        found.scores[len(found) - len(extra) :] = extra.scores
        return found

    def _hold_stopped(self, scene: Scene, own: Detections) -> Floats:
        if scene.time_s < self._stops_due_s:
            return no_boxes()
        self._stops_due_s = scene.time_s + NEW_VIEW_S
        stopped = self._stops.update(own, scene.time_s)
        if len(stopped):
            stopped = self._holds.add_stopped(to_grey(scene.picture), stopped, scene.time_s)
        return stopped.boxes


def _is_apart(found: Detections, others: Detections) -> Mask:
    return np.asarray(iou(found.boxes, others.boxes).max(axis=1, initial=0) < SAME_OBJECT_IOU)
