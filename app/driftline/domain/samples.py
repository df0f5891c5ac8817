"""Questions for people, and their answers."""

from dataclasses import dataclass
from enum import StrEnum

from driftline.domain.boxes import Box

NOT_AN_OBJECT = "not an object"
"""The answer to a crop that shows nothing the detector should have found."""

CHECKED = "checked"
"""The answer to a whole frame: with `missed` added and `wrong` taken away, its boxes are right."""


class SampleKind(StrEnum):
    CROP = "crop"
    FRAME = "frame"


class Reason(StrEnum):
    DRIFTED = "drifted"
    UNCERTAIN = "uncertain"
    AUDIT = "audit"
    """Drawn at random. Only these answers measure accuracy."""
    IMPORTED = "imported"
    CORRECTED = "corrected"
    """A person said that an event was wrong."""
    MISSED = "missed"
    """Something moved that the detector missed or boxed badly. The question's box is a proposal."""
    TAUGHT = "taught"
    """A person drew the box on a live frame or an event."""


@dataclass(frozen=True, slots=True)
class MarkedBox:
    box: Box
    label: str
    """One of the detect stage's objects, such as `vehicle`."""
    kind: str | None = None
    """A class of a stage that classifies such objects, such as `truck`."""


@dataclass(frozen=True, slots=True)
class Answer:
    label: str
    """A class of the sample's stage, `NOT_AN_OBJECT`, or `CHECKED` for a whole frame."""
    missed: tuple[MarkedBox, ...] = ()
    """Boxes that the person drew on the sample's frame. Allowed on crops too."""
    wrong: tuple[int, ...] = ()
    """Indices into the sample's `boxes` that are not objects. One that lies under a box in
    `missed` has been mended."""
    box: Box | None = None
    """A crop's own box, if the person has mended it."""
    kind: str | None = None
    """With a crop's object label, its class in a later stage, as in a `MarkedBox`."""


@dataclass(frozen=True, slots=True)
class Question:
    camera: str
    stage: str
    kind: SampleKind
    reason: Reason
    asked_at: float
    """Seconds since the epoch."""
    frame: int
    image_key: str
    """The whole frame in the blob store, as a JPEG of `width` × `height`."""
    width: int
    height: int
    box: Box | None = None
    """The crop. None for a whole frame."""
    boxes: tuple[MarkedBox, ...] = ()
    """Everything that the detector reported in this frame."""
    track: int | None = None
    guess: str | None = None
    guess_score: float | None = None
    priority: float = 0.0
    """Higher is asked sooner. Audits are mixed in at a fixed share instead."""
    condition: int = 0
    """The camera's condition when the frame was taken. 0 applies to every condition."""
    background_key: str | None = None
    """The camera's background at that moment, which the student needs to learn from the frame."""
    batch: str | None = None
    """The import that brought it."""
    features: bytes | None = None
    """A crop's looks, as a unit vector of float16. Those of one stage and length compare."""

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


@dataclass(frozen=True, slots=True)
class Sample:
    id: int
    question: Question
    answer: Answer | None = None
    answered_at: float | None = None

    @property
    def box(self) -> Box | None:
        """The crop, as the person left it."""
        return (self.answer and self.answer.box) or self.question.box
