"""What each stage of a camera's graph makes of a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.framing import Framing
from driftline.adaptation.labels import Labels
from driftline.camera.kept_views import View
from driftline.domain.arrays import Floats, Image, Ints
from driftline.domain.boxes import Box
from driftline.domain.detections import Detections
from driftline.domain.frames import Frame
from driftline.domain.results import Attribute, Standing
from driftline.domain.rulings import Ruling
from driftline.media.pictures import shown_size

_LARGEST_SIDE = 1280  # In pixels. More would add nothing to a crop, and cost more to convert.


@dataclass(frozen=True, slots=True, eq=False)
class DetectedFrame:
    """What the first stage made of a frame. Boxes are in `picture`'s pixels."""

    frame: Frame
    picture: Image
    """At the student's size, like `background`."""
    background: Image
    lighting: Floats
    found: Detections
    served_by: str
    is_known: bool = True
    """False while there is no student, and the teacher has yet to see the scene as it is now."""
    own: Detections | None = None
    """What the student reports, or would if it were trusted. None if it has not run."""
    own_count: int = 0
    """The first so many of `found` are the student's."""
    has_student: bool = False
    trusted: frozenset[int] = frozenset()
    """The labels that the student has served alone."""
    is_behind: bool = False
    """The teacher cannot be had in time, so its late answers have to do."""
    waited_s: float = 0.0
    """How long a pass of the teacher's had been wanted."""
    is_pending: bool = False
    """A pass or a confirmation is to come, so the next frame is needed even if nothing moves."""
    is_explained: bool = False
    """Something that moves in it has been confirmed."""
    is_pressing: bool = False
    """Someone may be in view whose alert waits for the teacher's next look."""
    departed: View | None = None
    """An object that had left already, and that a close-up has just confirmed."""
    kinds: tuple[Floats | None, ...] = ()
    """For each object that came from the teacher, its class probabilities."""
    standings: tuple[Standing, ...] = ()
    appearances: Mapping[int, bytes] = field(default_factory=dict)
    """By row, for some of the objects."""
    taught: Labels | None = None
    """Set when the teacher has looked at this very frame."""
    is_reduced: bool = False
    """That look had to be smaller than this camera needs, so it is not fit to learn from."""
    is_direct: bool = False
    """Every frame gets such a look, so its student has to learn from a better one."""
    is_yielding: bool = False
    """Passes are making way for training."""
    by_passes: Detections | None = None
    """What it gets with the help of passes, which a student has to match without them."""
    framing: Framing | None = None
    live_tracks: tuple[int, ...] = ()
    regions: tuple[str, ...] = ()
    """For fixed regions, each one's name."""
    still: bool = False
    """Nothing moves in it, or only what usually does, such as leaves."""
    cut: bool = False
    """Most of the picture has just changed at once."""
    motion: Box | None = None
    """Something that the teacher should look at."""
    unexplained: Floats | None = None
    """Patches of motion that no trusted student explains. None if they were not looked for."""
    rulings: tuple[Ruling, ...] = ()
    """The answers whose objects are in view."""
    said_classes: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """People's, by track and then by stage."""
    kept: FrameExample | None = None
    """Packed, so that an answer can be followed through it."""

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    def scaled(self, boxes: Floats, size: tuple[int, int]) -> Floats:
        """Boxes in the pixels of the same frame at another size."""
        across, down = size[0] / self.picture.shape[1], size[1] / self.picture.shape[0]
        return np.asarray(boxes * np.array((across, down, across, down)))


def detail(frame: Frame, longest: int = _LARGEST_SIDE) -> Image:
    """The frame for cutting crops from: as it is, or shrunk if it is larger than they need."""
    width, height = frame.picture.width, frame.picture.height
    scale = longest / max(width, height)
    if scale >= 1:
        return frame.picture.rgb()
    return frame.picture.rgb((max(round(width * scale), 1), max(round(height * scale), 1)))


def in_true_shape(frame: Frame, longest: int = _LARGEST_SIDE) -> Image:
    """The frame for a person to look at. Models get it in the source's pixels, square or not."""
    return frame.picture.rgb(shown_size(frame.picture, longest))


@dataclass(slots=True, eq=False)
class Classified:
    """One classify stage's part in a frame."""

    rows: Ints
    """The objects that it applies to, as rows of `DetectedFrame.found`."""
    cropped: Ints
    """Those of them that are classified in this frame. The others' votes stand."""
    attributes: dict[int, Attribute]
    served_by: str
    crops: Image | None = None
    places: Floats | None = None
    features: Floats | None = None
    """Like `crops` and `places`, one for each of `cropped`. From the first exit."""
    pieces: "list[Classified]" = field(default_factory=list)
    """Where the scheduler has split `cropped` over several batches, what each of them did."""
