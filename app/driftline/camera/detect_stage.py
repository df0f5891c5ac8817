"""A camera's first stage: find the objects in a frame, and track them."""

from collections import deque
from dataclasses import replace

import numpy as np

from driftline.adaptation.labels import Labels
from driftline.adaptation.lighting import lighting_of
from driftline.analytics.background import Background, is_still, thumbnail
from driftline.analytics.holds import Holds
from driftline.analytics.masks import Masks
from driftline.analytics.stops import Stops
from driftline.analytics.templates import to_grey
from driftline.analytics.tracker import Tracker
from driftline.analytics.unexplained import UnexplainedMotion
from driftline.camera.inbox import InstallStudent, Message, TeacherLabels
from driftline.camera.stage_results import DetectedFrame
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import SAME_OBJECT_IOU, Box, as_box, iou, overlaps
from driftline.domain.detections import Detections
from driftline.domain.frames import NEW_VIEW_S, REPEAT_S, Frame
from driftline.inference.student import CONTINUE_SCORE, REPORT_SCORE, input_size
from driftline.inference.student_compiler import Student, StudentCompiler

TEACHER = "teacher"

_STILL_PASS_S = 10.0
_SETTLING_PASS_S = 1.0
"""A still picture is analysed this seldom; the second while a stopped object awaits its hold."""


class DetectRunner:
    """The scheduler has `run` called for one frame at a time, on any worker."""

    def __init__(
        self, compiler: StudentCompiler, messages: deque[Message], ignored: Masks | None
    ) -> None:
        self._compiler = compiler
        self._messages = messages
        self._student: Student | None = None
        self._served_by = TEACHER
        self._background: Background | None = None
        self._tracker = Tracker(REPORT_SCORE, CONTINUE_SCORE)
        self._holds = Holds()
        self._stops = Stops()
        self._motion = UnexplainedMotion(ignored)
        self._last: DetectedFrame | None = None
        self._small: Image = np.zeros((0, 0, 3), np.uint8)
        """The thumbnail of the last frame that was not still."""
        self._changes = deque([(-np.inf, self._small)])
        """Such thumbnails with their times, back to the one that movement is measured against."""
        self._changed_index = 0
        self._taught_index = -1
        self._due_s = self._motion_due_s = 0.0

    def succeed(self, abandoned: "DetectRunner") -> None:
        """Before the first frame. Track ids go on, and the student gets a runner of its own."""
        self._tracker.next_id = abandoned._tracker.next_id
        abandoned.unload()

    def unload(self) -> None:
        """For any thread, like `serving` and `is_still`."""
        if student := self._student:
            student.unload()

    def serving(self) -> tuple[Student, str, Image] | None:
        """The student, its name and the background that it sees, for a picture from outside."""
        student = self._student
        last = self._last
        return (student, self._served_by, last.background) if student and last else None

    def is_still(self, frame: Frame) -> bool:
        return is_still(self._small, thumbnail(_picture(frame)))

    def run(
        self, frame: Frame, taught: Labels | None = None, *, stands_in: bool = False
    ) -> DetectedFrame:
        """With `stands_in`, a general detector serves this camera, and skips its still frames."""
        picture = _picture(frame)
        small = thumbnail(picture)
        last = self._last
        still = is_still(self._small, small)
        may_rest = stands_in or (not self._messages and frame.time_s < self._due_s)
        if last and still and taught is None and may_rest:
            return replace(last, frame=frame, still=True, cut=False, motion=None, taught=None)
        while self._messages:
            match self._messages.popleft():
                case InstallStudent(student=student, version=version):
                    self._student = student
                    self._served_by = f"student {version}"
                case TeacherLabels() as message:
                    self._hold_taught(message)
        if not still:
            self._changed_index = frame.index
        while len(self._changes) > 1 and frame.time_s - self._changes[1][0] >= REPEAT_S:
            self._changes.popleft()
        self._last = self._analyse(frame, picture, small, taught, still)
        if not still:
            self._small = small
            self._changes.append((frame.time_s, small))
        settling = self._student is not None and self._stops.waiting
        self._due_s = frame.time_s + (_SETTLING_PASS_S if settling else _STILL_PASS_S)
        return self._last

    def _hold_taught(self, message: TeacherLabels) -> None:
        earlier = message.detected
        labels = message.labels
        if self._last is None or self._last.size != earlier.size:
            return
        time_s = earlier.frame.time_s
        self._holds.review(labels.found.boxes, labels.region, time_s)
        new = labels[labels.reported if earlier.own is None else labels.sure]
        if earlier.own is not None:
            nearest = iou(new.found.boxes, earlier.own.boxes).max(axis=1, initial=0)
            new = new[nearest < SAME_OBJECT_IOU]
        grey = to_grey(earlier.picture)
        self._holds.add_taught(grey, new.found, new.kinds, time_s, may_move=message.follow)
        if labels.region is None:
            self._taught_index = max(self._taught_index, earlier.frame.index)
        if earlier.motion and not overlaps(labels.found.boxes, np.array([earlier.motion])).any():
            self._motion.clear(earlier.motion)

    def _analyse(
        self, frame: Frame, picture: Image, small: Image, taught: Labels | None, still: bool
    ) -> DetectedFrame:
        background = self._background = self._background or Background(picture, frame.time_s)
        cut = not frame.damaged and background.update(picture, small, frame.time_s)
        if picture.shape != background.pixels.shape:
            background = self._background = Background(picture, frame.time_s)
        if self._last and self._last.picture.shape != picture.shape:
            self._tracker.reset()
            self._holds = Holds()
        own = self._detect(picture, background.pixels)

        kinds: list[Floats | None]
        if taught is not None:
            self._taught_index = frame.index
            served = taught[taught.reported]
            extra = served.found
            kinds = list(served.kinds)
            seen = Detections.empty()
        else:
            seen = Detections.empty() if own is None else own
            extra, kinds = self._held(picture, small, background, seen, frame.time_s)
        found = self._track(seen, extra, frame.time_s)
        tracked_own = found[: len(found) - len(extra)]
        if own is not None:
            own = tracked_own if taught is None else own[own.scores >= REPORT_SCORE]
        motion = None
        if taught is None and not frame.damaged:
            motion = self._find_motion(picture, small, background, found, tracked_own, frame.time_s)
        return DetectedFrame(
            frame,
            picture,
            background.pixels,
            lighting_of(small),
            found,
            served_by=self._served_by if taught is None else TEACHER,
            is_known=own is not None or self._taught_index >= self._changed_index,
            own=own,
            kinds=(None,) * len(tracked_own) + tuple(kinds),
            taught=taught,
            live_tracks=tuple(self._tracker.live_ids),
            still=still and taught is None,
            cut=cut,
            motion=motion,
        )

    def _detect(self, picture: Image, background: Image) -> Detections | None:
        if self._student is None:
            return None
        if (size := (picture.shape[1], picture.shape[0])) != self._student.size:
            self._student = self._compiler.compile(self._student.weights, size)
        return self._student.detect(picture, background)

    def _held(
        self, picture: Image, small: Image, background: Background, own: Detections, time_s: float
    ) -> tuple[Detections, list[Floats | None]]:
        """The held objects that the student does not report itself."""
        if not self._holds:
            return Detections.empty(), []
        reported = own.boxes[own.scores >= REPORT_SCORE]
        held = self._holds.follow(picture, background.pixels, reported, time_s)
        for box in held.vacated:
            background.reveal(picture, box, small, self._changes[0][1])
        return held.found, held.kinds

    def _track(self, own: Detections, extra: Detections, time_s: float) -> Detections:
        """All of `extra` is reported, and comes last."""
        if not len(extra):
            return self._tracker.update(own, time_s)
        is_same = (iou(own.boxes, extra.boxes) > SAME_OBJECT_IOU).any(axis=1)
        doubled = (own.scores < REPORT_SCORE) & is_same
        confident = replace(extra, scores=np.maximum(extra.scores, REPORT_SCORE + 1e-6))
        found = self._tracker.update(own[~doubled] + confident, time_s)
        found.scores[len(found) - len(extra) :] = extra.scores
        return found

    def _find_motion(
        self,
        picture: Image,
        small: Image,
        background: Background,
        found: Detections,
        own: Detections,
        time_s: float,
    ) -> Box | None:
        """Unexplained motion, or else an object that has just stopped, for the teacher to check."""
        if time_s < self._motion_due_s:
            return None
        self._motion_due_s = time_s + NEW_VIEW_S
        stopped = self._stops.update(own, time_s)
        if len(stopped):
            stopped = self._holds.add_stopped(to_grey(picture), stopped, time_s)
        earlier = self._changes[0][1]
        motion = self._motion.find(small, earlier, background.thumbnail, found.boxes, time_s)
        return motion or (as_box(stopped.boxes[0]) if len(stopped) else None)


def _picture(frame: Frame) -> Image:
    return frame.picture.rgb(input_size(frame.picture.width, frame.picture.height))
