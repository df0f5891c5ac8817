"""A labelled frame, as the student trains on it and as it is stored."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.adaptation.lighting import embed
from driftline.adaptation.overruling import overrule
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import as_box, no_boxes
from driftline.domain.detections import NO_TRACK, Detections
from driftline.domain.pipeline import DetectStage
from driftline.domain.rulings import Ruling

_JPEG_QUALITY = 92  # High, or the student would train on artefacts that live frames lack.
_LEAST_COVERAGE = 0.15  # Of a frame. A small crop's discovery must still be trained on.


def pack(image: Image) -> bytes:
    """As a JPEG, for `unpack` alone."""
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def unpack(data: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8)


def unpack_grey(data: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


class Moment(NamedTuple):
    """When a frame was served."""

    at: float = 0.0
    """Seconds since the epoch."""
    frame: int = 0
    time_s: float = 0.0


@dataclass(slots=True, eq=False)
class FrameExample:
    """In the student's pixels. Kept compressed, at a tenth of the size, between rounds."""

    picture: bytes
    background: bytes
    size: tuple[int, int]
    labels: Labels
    """What is trained on."""
    embedding: Floats
    time_s: float = -math.inf
    """On the camera's clock. Frames from before a restart are infinitely old."""
    as_taught: Labels | None = None
    """The teacher's own labels, before any were spread along tracks. Scores use these."""
    sample: int | None = None
    """The id of the person's answer that it was made from."""
    by_person: bool = False
    """Whether that answer corrects the detector, and does not just confirm its box."""
    is_checked: bool = False
    """A person has looked at all of it, so what moves without a box is background."""
    has_teacher: bool = True
    """False for a frame that is kept only for what people have said of it."""
    moment: Moment = field(default_factory=Moment)
    rulings: tuple[Ruling, ...] = ()
    key: str | None = None
    _unruled: Labels | None = None
    _pixels: tuple[Image, Image] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, picture: Image, background: Image, labels: Labels) -> FrameExample:
        size = picture.shape[1], picture.shape[0]
        return cls(pack(picture), pack(background), size, labels, embed(picture))

    @property
    def object_count(self) -> int:
        return int(np.count_nonzero(self.labels.sure))

    @property
    def coverage(self) -> float:
        """Roughly how much of the frame is labelled, but never next to nothing."""
        if self.labels.region is None:
            return 1.0
        x1, y1, x2, y2 = self.labels.region
        return max((x2 - x1) * (y2 - y1) / (self.size[0] * self.size[1]), _LEAST_COVERAGE)

    @property
    def unruled(self) -> Labels:
        """Its labels without people's rulings."""
        return self._unruled or self.labels

    def rule(self, rulings: Sequence[Ruling], stage: DetectStage) -> None:
        """These take the place of any earlier ones."""
        self._unruled = self.unruled
        self.rulings = tuple(rulings)
        self.labels = overrule(self._unruled, rulings, stage)

    def pixels(self) -> tuple[Image, Image]:
        """The picture and its background, which stay decoded until `release`."""
        pixels = self._pixels = self._pixels or (unpack(self.picture), unpack(self.background))
        return pixels

    def release(self) -> None:
        self._pixels = None

    def stow(self) -> None:
        """Let go of the pictures, which can be read again from `key`."""
        self.picture = self.background = b""

    def to_bytes(self, stage: DetectStage) -> bytes:
        labels = self.unruled
        facts = {
            "objects": stage.labels,
            "kinds": kind_names(stage),
            "has_teacher": self.has_teacher,
            "moment": self.moment,
            "rulings": [astuple(ruling) for ruling in self.rulings],
        }
        buffer = io.BytesIO()
        np.savez(
            buffer,
            picture=np.frombuffer(self.picture, np.uint8),
            background=np.frombuffer(self.background, np.uint8),
            size=self.size,
            embedding=self.embedding,
            boxes=labels.found.boxes,
            scores=labels.found.scores,
            labels=labels.found.labels,
            reported=labels.reported,
            sure=labels.sure,
            kinds=labels.kinds,
            region=np.array(labels.region or ()),
            tracks=labels.found.tracks,
            empty=labels.empty,
            facts=json.dumps(facts),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, key: str, stage: DetectStage) -> FrameExample:
        """Up to format 4, a file ends with its region and has the objects of its pipeline file."""
        with np.load(io.BytesIO(data)) as file:
            facts = json.loads(str(file.get("facts", "{}")))
            labels = _read_labels(file, facts, stage)
            width, height = file["size"].tolist()
            images = file["picture"].tobytes(), file["background"].tobytes()
            example = cls(*images, (width, height), labels, file["embedding"], key=key)
        example.has_teacher = facts.get("has_teacher", True)
        example.moment = Moment(*facts.get("moment", ()))
        stored = (Ruling(*fields) for fields in facts.get("rulings", ()))
        example.rule([replace(each, box=as_box(np.array(each.box))) for each in stored], stage)
        return example


def _read_labels(file: Mapping[str, Any], facts: Mapping[str, Any], stage: DetectStage) -> Labels:
    """An object that the camera no longer looks for is doubtful."""
    names = np.array(facts.get("objects", stage.as_written.labels))[file["labels"]].tolist()
    is_wanted = np.array([name in stage.labels for name in names], bool)
    labels = np.array([stage.labels.index(n) if n in stage.labels else 0 for n in names], np.int64)
    tracks = file.get("tracks", np.full(len(names), NO_TRACK))
    had = facts.get("kinds", kind_names(stage.as_written))
    same = np.array([[old == new for new in kind_names(stage)] for old in had], np.float32)
    kinds = file["kinds"] @ same.reshape(len(had), len(kind_names(stage)))
    # What was some other thing then may be one of the objects now.
    is_same_stage = tuple(facts.get("objects", ())) == stage.labels
    return Labels(
        Detections(file["boxes"], file["scores"], labels, tracks),
        file["reported"] & is_wanted,
        file["sure"] & is_wanted,
        kinds,
        as_box(file["region"]) if len(file["region"]) else None,
        file["empty"] if is_same_stage else no_boxes(),
    )
