"""Gathers the teacher's evidence on a frame's tracks, by which they are confirmed."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from driftline.adaptation.labels import Labels
from driftline.analytics.tracking import Tracked, Tracking
from driftline.analytics.usual_shapes import UsualShapes
from driftline.camera.cutouts import close_up_share
from driftline.camera.detect_step import DetectStep
from driftline.camera.kept_views import KeptViews, View
from driftline.camera.stage_results import DetectedFrame
from driftline.camera.student_rung import of_labels
from driftline.camera.teacher_rung import Grant, TeacherRung
from driftline.domain.arrays import Image
from driftline.domain.detections import Detections
from driftline.domain.pipeline import DetectStage
from driftline.domain.results import Standing
from driftline.domain.second_look import SecondLook


class Confirmer:
    """Part of a `DetectRunner`."""

    def __init__(self, stage: DetectStage, tracking: Tracking, teacher: TeacherRung) -> None:
        self.is_waiting = False
        """Whether an alert hangs on a close-up that is yet to be made."""
        self._labels = frozenset(range(len(stage.objects)))
        self._untaught = stage.untaught
        self._tracking = tracking
        self._standings = tracking.standings
        self._teacher = teacher
        self._shapes = UsualShapes()
        self._views = KeptViews()
        self._passed_s = 0.0
        self._may_take_pass = True
        """Whether a first close-up may take the very next pass's place. Among people who need the
        passes to be followed, or where a frame would be left with no detector, its view waits."""

    def judge(self, step: DetectStep, tracked: Tracked, picture: Image) -> Tracked:
        """Give one object its close-up, and every object its standing."""
        time_s = step.frame.time_s
        is_spared = self._teacher.demand.is_busy and not step.guidance.is_direct
        spared = step.trusted if is_spared else frozenset()
        watched = of_labels(tracked.found[tracked.is_watched], self._labels - self._untaught)
        # A student that has only ever seen cars takes a person for one.
        odd = self._shapes.odd(watched) if spared and spared != self._labels else []
        self._examine(step, watched, spared, odd, picture)
        if (taught := step.taught) is not None:
            kept = self._tracking.note_pass(
                tracked,
                taught.found,
                taught.reported,
                taught.sure,
                step.guidance.is_sparse,
                gap_s=time_s - self._passed_s,
            )
            self._passed_s = time_s
            step.taught = taught[kept]
        unchecked = self._labels if step.is_behind else spared | self._untaught
        odd = [] if step.is_behind else odd
        judged = self._tracking.judge(tracked, step.trusted, unchecked, time_s, odd)
        self._teacher.demand.note_arrivals(sum(x in step.trusted for x in self._standings.arrivals))
        self._may_take_pass = not (judged.has_confirmed_mover or step.guidance.is_direct)
        return judged

    @property
    def _hurries(self) -> bool:
        """Not on a road that has just lost its student, or it could not retrain."""
        return not self._teacher.demand.is_bridging

    def _examine(
        self,
        step: DetectStep,
        watched: Detections,
        spared: Collection[int],
        odd: Collection[int],
        picture: Image,
    ) -> None:
        time_s = step.frame.time_s
        waiting = self._standings.awaiting_close_ups(watched, spared, odd) if self._hurries else []
        for row in waiting:
            # Between passes, a box is only carried along, and may have slipped off its object.
            if step.taught is not None or watched.labels[row] in step.trusted:
                self._views.offer(self._view(step, watched, row))
        departed = self._views.departed(watched.tracks.tolist(), time_s)
        if step.grant:
            is_spaced = self._teacher.demand.is_yielding
            due = self._standings.next_close_up(watched, spared, time_s, odd, is_spaced=is_spaced)
            view = None if due is None else self._views.best(self._view(step, watched, due))
            if departed and not (view and _is_first(view)):
                self._examine_departed(step, step.grant, departed)
            elif view:
                look = self._look(step, step.grant, view)
                if look and self._standings.note_close_up(view.track, look, time_s):
                    self._teacher.dismiss(view.track, picture, view.box)
        left = (self._standings.evidence(int(watched.tracks[row])) for row in waiting)
        self.is_waiting = departed is not None or any(each.awaits_close_up for each in left)

    def _examine_departed(self, step: DetectStep, grant: Grant, view: View) -> None:
        if look := self._look(step, grant, view):
            view.evidence.note_close_up(look, step.frame.time_s)
            step.departed = view if view.evidence.is_borne_out else None

    def _look(self, step: DetectStep, grant: Grant, view: View) -> SecondLook | None:
        """None if it has to be put off."""
        share = close_up_share(view.frame, view.box)
        if grant.has_time(share):
            self._views.discard(view.track)
            return self._teacher.look_closely(view.frame, grant, view.box, view.found.labels[0])
        is_due = self._hurries and self._may_take_pass and _is_first(view) and view.is_whole
        is_awaited = view.evidence.is_urgent
        self._teacher.put_off_close_up(
            step.frame.time_s, share, is_awaited=is_awaited, is_due=is_due
        )
        return None

    def _view(self, step: DetectStep, watched: Detections, row: int) -> View:
        evidence = self._standings.evidence(int(watched.tracks[row]))
        return View(step.frame, watched[np.array([row])], evidence)


def as_late_answer(
    detected: DetectedFrame, departed: View, stage: DetectStage
) -> tuple[DetectedFrame, Labels, list[Standing]]:
    """No result will show it again, so this is how events hear that it has been confirmed."""
    yes = np.ones(1, bool)
    labels = replace(Labels.doubtful(departed.found, stage), reported=yes, sure=yes)
    earlier = replace(detected, frame=departed.frame, found=departed.found)
    return earlier, labels, [Standing.CONFIRMED]


def _is_first(view: View) -> bool:
    return view.evidence.awaits_close_up and not view.evidence.close_ups
