"""Gathers the teacher's evidence on a frame's tracks, by which they are confirmed."""

from driftline.analytics.tracking import Tracked, Tracking
from driftline.analytics.usual_shapes import UsualShapes
from driftline.camera.detect_step import DetectStep
from driftline.camera.student_rung import of_labels
from driftline.camera.teacher_rung import TeacherRung
from driftline.domain.arrays import Image
from driftline.domain.pipeline import DetectStage


class Confirmer:
    """Part of a `DetectRunner`."""

    def __init__(self, stage: DetectStage, tracking: Tracking, teacher: TeacherRung) -> None:
        self._labels = frozenset(range(len(stage.objects)))
        self._untaught = stage.untaught
        self._tracking = tracking
        self._teacher = teacher
        self._shapes = UsualShapes()
        self._passed_s = 0.0

    def judge(self, step: DetectStep, tracked: Tracked, picture: Image) -> Tracked:
        """Give one object its close-up, and every object its standing."""
        standings = self._tracking.standings
        time_s = step.frame.time_s
        is_spared = self._teacher.demand.is_busy and not step.guidance.is_direct
        unchecked = step.trusted if is_spared else frozenset()
        unchecked = self._labels if step.is_behind else unchecked
        watched = of_labels(tracked.found[tracked.is_watched], self._labels - self._untaught)
        # A student that has only ever seen cars takes a person for one.
        odd = self._shapes.odd(watched) if unchecked and unchecked != self._labels else []
        is_spaced = self._teacher.demand.is_yielding
        row = None
        if step.grant:
            row = standings.next_close_up(watched, unchecked, time_s, odd, is_spaced=is_spaced)
        if step.grant and row is not None and step.grant.has_time:
            box = watched.boxes[row]
            look = self._teacher.look_closely(step.frame, step.grant, box, watched.labels[row])
            if standings.note_close_up(track := int(watched.tracks[row]), look, time_s):
                self._teacher.dismiss(track, picture, box)
        elif row is not None:
            self._teacher.put_off_close_up(time_s)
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
        unchecked |= self._untaught
        judged = self._tracking.judge(tracked, step.trusted, unchecked, time_s, odd)
        self._teacher.demand.note_arrivals(sum(x in step.trusted for x in standings.arrivals))
        return judged
