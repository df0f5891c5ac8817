"""A camera's classify stage: its own heads on the shared trunk, and the votes of its tracks."""

import math
import threading
from collections import deque
from dataclasses import dataclass

import numpy as np

from driftline.adaptation.heads import Heads
from driftline.adaptation.ridge import geometry
from driftline.analytics.crop_schedule import CropSchedule
from driftline.analytics.votes import Vote, Votes
from driftline.camera.detect_stage import TEACHER
from driftline.camera.inbox import InstallHeads, Message
from driftline.camera.stage_results import Classified, DetectedFrame, detail
from driftline.domain.arrays import Floats, Image, Ints
from driftline.domain.boxes import area
from driftline.domain.pipeline import REGIONS, UNKNOWN, ClassifyStage
from driftline.domain.results import Attribute
from driftline.domain.samples import NOT_AN_OBJECT
from driftline.inference.trunks.crops import crop_boxes, crop_margin, equalise
from driftline.media.video_picture import VideoPicture

_MOST_ZOOM = 3.0
"""About how much finer than the student's picture the one is that crops are cut from."""
_RETENTION = 0.5
"""For each crop, however often they come: two or three turn a region whose state has changed."""
_FEW = 3
"""With no more objects than this, or with fixed regions, crops are not rationed."""


def exit_name(exit: int) -> str:
    return f"exit {exit + 1}"


def cut_crops(stage: ClassifyStage, image: Image, boxes: Floats) -> Image:
    """The teacher's classes are shapes. Those that only people teach may be colours."""
    crops = crop_boxes(image, boxes, stage.model.size, crop_margin(stage))
    return equalise(crops) if stage.taught else crops


def places_of(stage: ClassifyStage, boxes: Floats, size: tuple[int, int]) -> Floats:
    """A fixed region's place says nothing about its state, so it is left out."""
    return geometry(boxes, size) * (stage.upstream != REGIONS)


def teachers_class(stage: ClassifyStage, names: tuple[str, ...], kinds: Floats) -> Attribute | None:
    """The teacher's likeliest class, if it is one of the stage's."""
    best = int(kinds.argmax())
    known = stage.taught and kinds[best] > 0 and names[best] in stage.classes
    return Attribute(names[best], float(kinds[best])) if known else None


@dataclass(eq=False)
class ClassifyRunner:
    """Two of a camera's frames may be in it at once, on different workers, so it has a lock."""

    stage: ClassifyStage
    _kind_names: tuple[str, ...]
    _messages: deque[Message]
    _feeds: bool

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._heads: Heads | None = None
        self._served_by = self._version = UNKNOWN
        self._is_corrected = False
        self._votes = Votes(_RETENTION)
        self._crop_schedule = CropSchedule()

    def plan(self, detected: DetectedFrame, rows: Ints) -> Classified:
        """Answer what can be answered without the trunk, and name the rest as `cropped`."""
        with self._lock:
            self._take_messages()
            live = (*detected.live_tracks, *detected.found.tracks.tolist())
            self._votes.prune(live)
            self._crop_schedule.prune(live)
            attributes = {}
            cropped = []
            served_by = self._served_by
            eager = len(rows) <= _FEW or self.stage.upstream == REGIONS
            tracks = detected.found.tracks[rows].tolist()
            sizes = self._sizes(detected, rows)
            for row, track, size in zip(rows.tolist(), tracks, sizes, strict=True):
                if said := detected.said_classes.get(track, {}).get(self.stage.name):
                    attributes[row] = Attribute(said, 1.0)
                elif taught := self._from_teacher(detected, row):
                    attributes[row] = taught
                    served_by = TEACHER
                elif self._heads is None:
                    attributes[row] = Attribute(UNKNOWN, 0.0)
                elif vote := self._standing_vote(track, size, detected, eager=eager):
                    attributes[row] = self._attribute(vote, track in detected.said_classes)
                else:
                    cropped.append(row)
            return Classified(rows, np.array(cropped, np.int64), attributes, served_by)

    def crops(self, detected: DetectedFrame, part: Classified) -> Image:
        picture = detected.frame.picture
        boxes = detected.found.boxes[part.cropped]
        if self.stage.taught and isinstance(picture, VideoPicture) and (luma := picture.luma()):
            # Shapes need no colour, which spares converting the whole frame.
            plane, *levels = luma
            size = (picture.width, picture.height)
            grey = crop_boxes(
                plane, detected.scaled(boxes, size), self.stage.model.size, crop_margin(self.stage)
            )
            part.crops = equalise(grey, *levels)
        else:
            image = detail(detected.frame)
            boxes = detected.scaled(boxes, (image.shape[1], image.shape[0]))
            part.crops = cut_crops(self.stage, image, boxes)
        return part.crops

    def classify(self, detected: DetectedFrame, part: Classified, features: list[Floats]) -> None:
        """`features` reach as far as the exit that the scheduler chose."""
        found = detected.found[part.cropped]
        exit = len(features) - 1
        places = part.places = places_of(self.stage, found.boxes, detected.size)
        with self._lock:
            self._take_messages()
            assert self._heads is not None
            odds = self._heads.exits[exit].probabilities(features[exit], places)
            tracks = found.tracks.tolist()
            sizes = self._sizes(detected, part.cropped)
            kept = [
                self._crop_schedule.note(track, size, detected.frame.time_s)
                for track, size in zip(tracks, sizes, strict=True)
            ]
            fading = None if self.stage.upstream == REGIONS else kept
            votes = self._votes.observe(found.tracks, odds, np.square(sizes), fading)
            for row, track, vote in zip(part.cropped.tolist(), tracks, votes, strict=True):
                part.attributes[row] = self._attribute(vote, track in detected.said_classes)
            part.served_by = self._served_by = f"{exit_name(exit)} {self._version}"
        part.features = features[0]

    def _take_messages(self) -> None:
        while self._messages:
            match self._messages.popleft():
                case InstallHeads(heads=heads, version=version) as install:
                    self._is_corrected = install.is_corrected
                    if self._heads is None or heads.classes != self._heads.classes:
                        self._votes.reset()
                    self._heads = heads
                    self._version = version
                    self._crop_schedule.reset()

    def _attribute(self, vote: Vote, is_answered: bool) -> Attribute:
        """What a person has vouched for is never hidden."""
        assert self._heads is not None
        name = self._heads.classes[vote.index]
        if is_answered and name == NOT_AN_OBJECT:
            return Attribute(UNKNOWN, 0.0)
        return Attribute(name, vote.score)

    def _from_teacher(self, detected: DetectedFrame, row: int) -> Attribute | None:
        """Until there is a student, or people have taught them, the heads know less than it."""
        kinds = detected.kinds[row] if row < len(detected.kinds) else None
        has_learned = detected.has_student or self._is_corrected
        if kinds is None or (self._heads is not None and has_learned):
            return None
        return teachers_class(self.stage, self._kind_names, kinds)

    def _sizes(self, detected: DetectedFrame, rows: Ints) -> list[float]:
        zoom = (
            min(detected.frame.picture.width / detected.size[0], _MOST_ZOOM) / self.stage.model.size
        )
        boxes = detected.found.boxes.tolist()
        return [math.sqrt(area(boxes[row])) * zoom for row in rows.tolist()]

    def _standing_vote(
        self, track: int, size: float, detected: DetectedFrame, *, eager: bool
    ) -> Vote | None:
        vote = self._votes.get(track)
        # The scheduler skips all that follows a skipped stage, so one that feeds another runs.
        if vote is None or track not in self._crop_schedule or self._feeds:
            return None
        is_due = self._crop_schedule.is_due(track, vote, size, detected.frame.time_s, eager=eager)
        return vote if detected.still or not is_due else None
