"""The teacher's part in a camera's detect stage: what it is shown, and what is made of that."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from driftline.adaptation.foreground_demand import ForegroundDemand
from driftline.adaptation.framing import Framing, FramingChooser, close_up_side
from driftline.adaptation.labels import Labels
from driftline.analytics.templates import is_scenery, to_grey
from driftline.analytics.vetoes import Vetoes
from driftline.camera.cutouts import Cutout, in_frame
from driftline.concurrency.cpu_clocks import thread_cpu_ns
from driftline.concurrency.tasks import log_failure
from driftline.domain.arrays import Floats, Image, Mask
from driftline.domain.boxes import no_boxes
from driftline.domain.detections import Proposals
from driftline.domain.frames import Frame
from driftline.domain.pipeline import DetectStage
from driftline.domain.second_look import SecondLook, Verdict

Detect: TypeAlias = Callable[[Sequence[Image], int | None], list[Proposals]]

_OWED_S = 0.5  # A person is to be confirmed within two seconds, and may need a second try.


@dataclass(slots=True, eq=False)
class Grant:
    """The scheduler's leave for one frame to use the teacher: for a pass, and for a close-up."""

    detect: Detect
    side: int
    finish_by_ns: int | None = None
    """A close-up must end by then, to leave the frame on time."""
    close_up_ns: int = 0
    """What a square one is expected to take."""
    spent_ns: int = 0
    """The CPU time that it has taken."""
    elapsed_ns: int = 0
    has_close_up: bool = False
    is_reduced: bool = False
    has_failed: bool = False

    def has_time(self, share: float) -> bool:
        """For a close-up that is this share of a square."""
        by_ns = self.finish_by_ns
        return by_ns is None or time.monotonic_ns() + self.close_up_ns * share <= by_ns

    def ask(self, cutout: Cutout) -> Proposals | None:
        """None if the teacher fails, which must not cost the frame what else it can have."""
        start_ns = time.monotonic_ns()
        cpu_ns = thread_cpu_ns()
        try:
            (proposals,) = self.detect([cutout.image], cutout.side)
        except Exception as error:
            log_failure(error)
            self.has_failed = True
            return None
        self.spent_ns += thread_cpu_ns() - cpu_ns
        self.elapsed_ns += time.monotonic_ns() - start_ns
        return proposals


class TeacherRung:
    """Part of a `DetectRunner`. Boxes and pictures are at the student's size."""

    def __init__(self, stage: DetectStage) -> None:
        self.demand = ForegroundDemand()
        self.is_reduced = False
        """Its last pass was smaller than the camera needs."""
        self._stage = stage
        self._chooser = FramingChooser(stage.model.size)
        self._dismissed = Vetoes()
        """Scenery that close-ups have shown to be no object, such as a post."""
        self._passes = 0
        self._wanted = no_boxes()
        self._owed_s = math.inf
        """From when a close-up that was put off takes the place of a pass."""
        self._owed_share = 1.0
        self._is_awaited = False

    def framing(self, frame: Frame) -> Framing:
        return self._chooser.framing((frame.picture.width, frame.picture.height))

    def survey(self, frame: Frame) -> None:
        """Have it look at all of a scene that is new, for what stands there."""
        tiles = Framing(self.framing(frame).size, 0).tiles()
        self.demand.survey(max(len(tiles) - 1, 1))

    def point_at(self, boxes: Floats) -> None:
        """For the next pass, by which time what moved there may have stopped."""
        self._wanted = boxes if len(boxes) else self._wanted

    def look(self, frame: Frame, grant: Grant) -> Labels | None:
        """One pass, over as much of what it was pointed at as it can show."""
        self._passes += 1
        framing = self.framing(frame)
        window = framing.window(in_frame(frame, self._wanted), self._passes)
        self._wanted = no_boxes()
        cutout = Cutout.of(frame, window, min(grant.side, framing.side))
        self.is_reduced = grant.is_reduced = grant.side < framing.side
        proposals = grant.ask(cutout)
        # The pass shows how fast the machine is at this moment, and time goes with area.
        least_side = close_up_side(self._stage.model.size)
        height, width = cutout.image.shape[:2]
        area = cutout.side**2 * min(width, height) / max(width, height)
        grant.close_up_ns = round(grant.elapsed_ns * least_side**2 / area)
        return None if proposals is None else cutout.labels(proposals, self._stage)

    def put_off_close_up(
        self, time_s: float, share: float, *, is_awaited: bool, is_due: bool
    ) -> None:
        """An alert hangs on one that `is_awaited`. One that `is_due` goes before the next pass."""
        self._owed_s = min(self._owed_s, time_s if is_due else time_s + _OWED_S)
        self._owed_share = share
        self._is_awaited = is_awaited

    def yields_to_close_up(self, time_s: float, grant: Grant | None = None) -> bool:
        """Where passes leave no time for close-ups, one is left out now and then."""
        if time_s < self._owed_s or (grant and not grant.has_time(self._owed_share)):
            return False
        if self.demand.is_pressing and not self._is_awaited:
            return False
        self._owed_s = math.inf
        return True

    def look_closely(self, frame: Frame, grant: Grant, box: Floats, label: int) -> SecondLook:
        cutout = Cutout.close_up(frame, box, self._stage.model)
        grant.has_close_up = True
        self._owed_s = math.inf
        if (proposals := grant.ask(cutout)) is None:
            return SecondLook(Verdict.UNSURE)
        return cutout.second_look(proposals, self._stage, box, label)

    def dismiss(self, track: int, picture: Image, box: Floats) -> None:
        self._dismissed.add(track, to_grey(picture), box[None])

    def allowed(self, labels: Labels, picture: Image, vetoes: Vetoes | None) -> Labels:
        """Without what people or close-ups have ruled out."""
        for each in filter(None, (vetoes, self._dismissed)):
            labels = labels[each.allow(labels.found.boxes, to_grey(picture))]
        return labels

    def note_moving(self, labels: Labels, picture: Image, background: Image) -> Mask:
        """Which of them are no scenery. Their sizes choose the teacher's."""
        moving = ~is_scenery(picture, background, labels.found.boxes)
        size = picture.shape[1], picture.shape[0]
        self._chooser.note(labels.found.boxes[moving], labels.sure[moving], size)
        return moving
