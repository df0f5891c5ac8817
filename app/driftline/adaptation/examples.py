"""A labelled frame, as the student trains on it and as it is stored."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from driftline.adaptation.labels import Labels
from driftline.adaptation.lighting import embed
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import as_box
from driftline.domain.detections import Detections

_JPEG_QUALITY = 92  # High, or the student would train on artefacts that live frames lack.
_LEAST_COVERAGE = 0.15  # Of a frame. A small crop's discovery must still be trained on.


def pack(image: Image) -> bytes:
    """As a JPEG, for `unpack` alone."""
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def unpack(data: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8)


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
    key: str | None = None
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

    def pixels(self) -> tuple[Image, Image]:
        """The picture and its background, which stay decoded until `release`."""
        pixels = self._pixels = self._pixels or (unpack(self.picture), unpack(self.background))
        return pixels

    def release(self) -> None:
        self._pixels = None

    def stow(self) -> None:
        """Let go of the pictures, which can be read again from `key`."""
        self.picture = self.background = b""

    def to_bytes(self) -> bytes:
        labels = self.labels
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
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, key: str) -> FrameExample:
        with np.load(io.BytesIO(data)) as file:
            found = Detections.untracked(file["boxes"], file["scores"], file["labels"])
            region = as_box(file["region"]) if len(file["region"]) else None
            labels = Labels(found, file["reported"], file["sure"], file["kinds"], region)
            width, height = file["size"].tolist()
            images = file["picture"].tobytes(), file["background"].tobytes()
            return cls(*images, (width, height), labels, file["embedding"], key=key)
