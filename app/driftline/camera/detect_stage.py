"""A camera's first stage: find the objects in a frame, by the cheapest rung that can be trusted."""

from collections import deque
from dataclasses import replace

import numpy as np

from driftline.adaptation.amendments import are_contradicted
from driftline.adaptation.foreground_demand import Activity
from driftline.adaptation.labels import Labels
from driftline.adaptation.lighting import lighting_of
from driftline.adaptation.spreading import with_tracks
from driftline.analytics.background import thumbnail
from driftline.analytics.masks import Masks
from driftline.analytics.scene import Scene
from driftline.analytics.templates import to_grey
from driftline.analytics.tracking import Tracked, Tracking
from driftline.analytics.unexplained import Motion, UnexplainedMotion
from driftline.camera.confirmer import Confirmer
from driftline.camera.detect_step import DetectStep
from driftline.camera.frame_keeper import FrameKeeper
from driftline.camera.guidance import Guidance
from driftline.camera.inbox import Corrections, InstallStudent, Message, TeacherLabels
from driftline.camera.motion_watch import MotionWatch
from driftline.camera.pass_intake import PassIntake
from driftline.camera.stage_results import DetectedFrame
from driftline.camera.student_rung import StudentRung, StudentTurn, of_labels
from driftline.camera.teacher_rung import Grant, TeacherRung
from driftline.domain.arrays import Image
from driftline.domain.boxes import no_boxes
from driftline.domain.detections import Detections
from driftline.domain.frames import Frame
from driftline.domain.pipeline import UNKNOWN, DetectStage
from driftline.inference.student import CONTINUE_SCORE, REPORT_SCORE, input_size
from driftline.inference.student_compiler import Student, StudentCompiler

TEACHER = "teacher"

_STILL_PASS_S = 10.0
_SETTLING_PASS_S = 1.0
"""A still picture is analysed this seldom; the second while a stopped object awaits its hold."""
_IDLE_S = 1.0
"""Where all motion is usual, scenery is tracked this seldom, which halves the cost of a hedge."""
_BEHIND_S = 2.5
"""When a pass is this overdue, late answers and an unproven student are better than nothing."""


class DetectRunner:
    """The scheduler has `run` called for one frame at a time, on any worker."""

    def __init__(
        self,
        stage: DetectStage,
        compiler: StudentCompiler,
        messages: deque[Message],
        ignored: Masks | None,
    ) -> None:
        self._labels = frozenset(range(len(stage.objects)))
        self._untaught = stage.untaught
        self._has_teacher = stage.has_teacher
        self._messages = messages
        self._keeper = FrameKeeper(stage)
        self._student = StudentRung(compiler)
        self._scene = Scene()
        self._tracking = Tracking(REPORT_SCORE, CONTINUE_SCORE, ignored, stage.untaught)
        self._teacher = TeacherRung(stage)
        motion = UnexplainedMotion(ignored)
        self._motion = MotionWatch(stage, self._scene, motion, self._teacher.demand)
        self._passes = PassIntake(
            stage.untaught, self._scene, self._teacher, self._tracking, motion
        )
        self._confirmer = Confirmer(stage, self._tracking, self._teacher)
        self._last: DetectedFrame | None = None
        self._prepared: tuple[Frame | None, bool] = None, False
        self._following = no_boxes()
        """Where the last frame had objects on the move that only the teacher is trusted with."""
        self._due_s = self._idle_until_s = 0.0

    def number_after(self, earlier: "DetectRunner") -> None:
        """Before the first frame, so that no track takes the id of another object."""
        self._tracking.tracker.next_id = earlier._tracking.tracker.next_id

    def succeed(self, abandoned: "DetectRunner") -> None:
        """Before the first frame. Track ids go on, and the student gets a runner of its own."""
        self.number_after(abandoned)
        abandoned.unload()

    def unload(self) -> None:
        """For any thread, like `serving` and `is_still`."""
        if student := self._student.model:
            student.unload()

    def serving(self) -> tuple[Student, str, Image] | None:
        """The student, its name and the background that it sees, if it serves every class."""
        student = self._student.model
        last = self._last
        if student is None or last is None or last.trusted != self._labels:
            return None
        return student, self._student.name, last.background

    def is_still(self, frame: Frame) -> bool:
        return self._scene.is_still(thumbnail(_picture(frame)))

    def yields_to_close_up(self, frame: Frame) -> bool:
        return self._teacher.yields_to_close_up(frame.time_s)

    def prepare(self, frame: Frame, guidance: Guidance, taught: Labels | None) -> StudentTurn:
        """Optional, before `run`: take in the frame, so that its student can share a batch."""
        self._prepared = frame, self._advance(frame, guidance, taught)
        return (self._student, self._scene) if self._prepared[1] else None

    def run(
        self, frame: Frame, guidance: Guidance, grant: Grant | None, taught: Labels | None
    ) -> DetectedFrame:
        """`taught` is the teacher's answer, where it has been asked about the frame already."""
        (prepared, is_new), self._prepared = self._prepared, (None, False)
        if not (is_new if prepared is frame else self._advance(frame, guidance, taught)):
            assert self._last is not None
            return _again(self._last, frame)
        wanted_s = self._teacher.demand.wanted_since_s
        waited_s = 0.0 if wanted_s is None else frame.time_s - wanted_s
        is_behind = taught is None and (waited_s >= _BEHIND_S or not guidance.has_teacher)
        is_behind &= self._has_teacher
        may_serve = taught is None or guidance.is_direct
        trusted = self._untaught | (guidance.trusted if may_serve else frozenset())
        trusted = trusted if self._student.model else frozenset()
        step = DetectStep(frame, guidance, grant, trusted, is_behind, waited_s, taught=taught)
        self._last = self._analyse(step)
        rest_s = _SETTLING_PASS_S if self._tracking.is_settling else _STILL_PASS_S
        self._due_s = frame.time_s + rest_s
        return self._last

    def _advance(self, frame: Frame, guidance: Guidance, taught: Labels | None) -> bool:
        """Returns whether the frame needs analysing."""
        picture = _picture(frame)
        small = thumbnail(picture)
        last = self._last
        still = self._scene.is_still(small)
        may_rest = guidance.is_eager or (not self._messages and frame.time_s < self._due_s)
        if last and still and taught is None and may_rest and not last.is_pending:
            return False
        while self._messages:
            self._idle_until_s = 0.0
            match self._messages.popleft():
                case InstallStudent() as install:
                    self._student.install(install)
                case TeacherLabels() as message if last and last.size == message.detected.size:
                    self._passes.take_late(message)
                case Corrections(objects=objects):
                    self._tracking.corrected.take(objects)
        if last and last.picture.shape != picture.shape:
            self._tracking.reset()
        self._scene.advance(frame, picture, small, still=still)
        self._student.advance()
        if self._scene.cut:
            self._keeper.note_cut()
        if self._has_teacher and (last is None or self._scene.cut):
            self._teacher.survey(frame)
        return True

    def _analyse(self, step: DetectStep) -> DetectedFrame:
        frame = step.frame
        scene = self._scene
        served = step.trusted | self._assisting(step) | step.guidance.corrected
        served = self._labels if step.is_behind else served
        seen = self._student.detect(scene, served)
        if (vetoes := step.guidance.vetoes) and len(seen):
            seen = seen[vetoes.allow(seen.boxes, to_grey(scene.picture))]
        if step.guidance.is_direct and step.taught is not None:
            is_own = np.isin(seen.labels, list(self._untaught))
            seen = seen[is_own | ~are_contradicted(seen, step.taught)]
        reported = seen[seen.scores >= REPORT_SCORE]
        motion = self._motion.find(step, of_labels(reported, step.trusted).boxes)
        is_wanted = self._has_teacher and self._wants_teacher(step, motion) and step.taught is None
        may_idle = self._has_teacher and not (served or is_wanted)
        if self._last and may_idle and self._may_idle(self._last, step):
            return _again(self._last, frame)
        self._idle_until_s = frame.time_s + _IDLE_S
        self._tracking.follow(scene, reported.boxes)
        self._teacher.point_at(np.concatenate([motion.patches, self._following]))
        may_look = is_wanted and not step.guidance.is_direct
        if (
            may_look
            and step.grant
            and not self._teacher.yields_to_close_up(frame.time_s, step.grant)
        ):
            step.taught = self._teacher.look(frame, step.grant)
        followed = None
        if step.taught is not None:
            followed = self._tracking.followed() if len(self._following) else None
            self._passes.take(step, step.taught, reported, self._following, self._assisting(step))
        elif len(self._following):
            # An unproven student may carry on a track that the teacher began, but start none.
            helping = self._student.detect(scene, self._labels - served)
            seen += replace(helping, scores=np.minimum(helping.scores, CONTINUE_SCORE))
        tracked = self._tracking.track(scene, seen, step.guidance.is_sparse)
        tracked = self._confirmer.judge(step, tracked, scene.picture)
        is_untrusted = [label not in step.trusted for label in tracked.found.labels.tolist()]
        is_teachers = tracked.is_visitor & np.array(is_untrusted, bool)
        self._following = tracked.found.boxes[is_teachers & ~tracked.at_rest]
        is_empty = step.taught is not None and not self._confirmer.is_waiting
        self._motion.note_strangers(motion, tracked, is_empty=is_empty)
        is_new = self._last is None or scene.cut  # Nothing has had the time to move yet.
        is_active = len(motion.patches) > 0 or (tracked.is_visitor & ~tracked.at_rest).any()
        has_student = self._student.model is not None
        is_pending = self._teacher.demand.is_owed or self._tracking.standings.is_pending
        is_pending |= self._confirmer.is_waiting
        is_still = step.taught is None and (scene.still or not (is_active or is_new))
        is_kept = not is_still and (step.guidance.is_asking or not self._teacher.demand.is_busy)
        corrected = self._tracking.corrected
        return DetectedFrame(
            frame,
            scene.picture,
            scene.background.pixels,
            lighting_of(scene.small),
            tracked.found,
            self._served_by(step, has_teachers=bool(is_teachers.any())),
            is_known=has_student or self._passes.taught_index >= scene.changed_index,
            own=self._own(step, tracked, served),
            own_count=tracked.own_count,
            has_student=has_student,
            trusted=step.trusted,
            is_behind=step.is_behind,
            waited_s=step.waited_s,
            is_pending=is_pending and not step.is_behind and not frame.fault,
            is_explained=tracked.has_confirmed_mover,
            is_pressing=self._teacher.demand.is_pressing or self._confirmer.is_waiting,
            departed=step.departed,
            kinds=tracked.kinds,
            standings=tracked.standings,
            appearances=self._tracking.appearances(scene, tracked),
            taught=step.taught,
            is_direct=step.guidance.is_direct,
            is_yielding=self._teacher.demand.is_yielding,
            by_passes=_by_passes(step, tracked.found, followed),
            is_reduced=step.grant is not None and step.grant.is_reduced,
            framing=self._teacher.framing(frame),
            live_tracks=tuple(self._tracking.tracker.live_ids),
            still=is_still,
            cut=scene.cut,
            motion=self._motion.to_examine(step, motion, tracked),
            unexplained=motion.patches if motion.is_sought else None,
            rulings=corrected.rulings,
            said_classes=corrected.classes(),
            kept=self._keeper.keep(frame, scene, tracked.found) if is_kept else None,
        )

    def _served_by(self, step: DetectStep, *, has_teachers: bool) -> str:
        if step.trusted and step.guidance.is_direct and step.taught is not None:
            return f"{TEACHER} and {self._student.name}"
        if self._student.model and (step.is_behind or (step.trusted and not has_teachers)):
            return self._student.name
        return TEACHER if self._has_teacher else UNKNOWN

    def _assisting(self, step: DetectStep) -> frozenset[int]:
        if step.guidance.is_direct:
            return step.guidance.assisting
        if self._teacher.demand.is_bridging:
            return self._labels - step.trusted
        assisting = step.guidance.assisting | (step.guidance.corrected - step.trusted)
        return assisting if self._teacher.is_reduced else frozenset()

    def _may_idle(self, last: DetectedFrame, step: DetectStep) -> bool:
        """Whether only leaves and the like have moved since a frame that had no visitor."""
        is_calm = last.still and not (last.is_pending or self._teacher.demand.is_owed)
        is_same = step.taught is None and not self._scene.cut and not self._following.size
        return is_calm and is_same and step.frame.time_s < self._idle_until_s

    def _own(self, step: DetectStep, tracked: Tracked, served: frozenset[int]) -> Detections | None:
        """What the student is scored on. One that serves no class runs only where it can be."""
        is_scored = self._student.has_run or step.taught is not None or tracked.is_visitor.any()
        if self._student.model is None or not is_scored:
            return None
        if self._tracking.corrected.by_track:  # People's boxes stand in for some of its own.
            served = frozenset()
        own = of_labels(tracked.found[: tracked.own_count], served)
        if not len(aside := self._student.detect(self._scene, self._labels - served)):
            return own
        return own + with_tracks(aside[aside.scores >= REPORT_SCORE], tracked.found)

    def _wants_teacher(self, step: DetectStep, motion: Motion) -> bool:
        activity = Activity(
            is_unexplained=len(motion.patches) > 0,
            is_following=len(self._following) > 0,
            is_muffled=motion.is_muffled,
            is_all_trusted=step.trusted == self._labels,
            is_reduced=self._teacher.is_reduced,
        )
        is_wanted = self._teacher.demand.wants(activity, step.frame.time_s)
        return (is_wanted or step.guidance.is_eager) and not step.frame.fault


def _by_passes(
    step: DetectStep, found: Detections, followed: Detections | None
) -> Detections | None:
    """A pass that is itself the label cannot be judged by it, so then the one before is."""
    if step.is_behind:
        return None
    is_label = step.taught is not None and not (step.grant and step.grant.is_reduced)
    return followed if is_label else found


def _again(last: DetectedFrame, frame: Frame) -> DetectedFrame:
    return replace(
        last, frame=frame, still=True, cut=False, motion=None, taught=None, kept=None, departed=None
    )


def _picture(frame: Frame) -> Image:
    return frame.picture.rgb(input_size(frame.picture.width, frame.picture.height))
