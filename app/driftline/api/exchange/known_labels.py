"""The labels that a camera has already, found by their pictures' bytes.

Only equal bytes make two pictures the same. A fixed camera's frames look alike, and a parking
bay has the same box in all of them.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from driftline.api.exchange import folders
from driftline.api.exchange.annotated_image import (
    annotated_images,
    marked_boxes,
    rejections,
    with_pictures,
)
from driftline.api.vocabulary import Vocabulary
from driftline.domain.arrays import Floats
from driftline.domain.boxes import Box
from driftline.domain.samples import MarkedBox, Sample, SampleKind
from driftline.media.pictures import Size
from driftline.storage.blobs import BlobStore

_SAME_BOX_PX = 0.5
"""Each format rounds a box's sides in its own way."""


@dataclass(slots=True, eq=False)
class KnownPicture:
    key: str | None
    """None if it is not stored."""
    size: Size
    size_bytes: int
    is_checked: bool = False
    _boxes: dict[tuple[str | None, str], Floats] = field(default_factory=dict)

    def has(self, stage: str, name: str, box: Box) -> bool:
        boxes = self._boxes.get((stage, name))
        return boxes is not None and bool((abs(boxes - box) <= _SAME_BOX_PX).all(axis=1).any())

    def add(self, stage: str | None, name: str, box: Box) -> None:
        known = self._boxes.get((stage, name), np.zeros((0, 4), np.float32))
        self._boxes[stage, name] = np.vstack([known, np.array([box], np.float32)])


class KnownLabels:
    """A stored picture is read only once a picture of its size is asked for."""

    def __init__(self, samples: Sequence[Sample], vocabulary: Vocabulary, blobs: BlobStore) -> None:
        self._vocabulary = vocabulary
        self._blobs = blobs
        self._by_digest: dict[bytes, KnownPicture] = {}
        self._crops: dict[bytes, KnownPicture] = {}
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            self._samples[sample.question.image_key].append(sample)
        self._unread = {image.path: image for image in annotated_images(samples, vocabulary)}
        self._uncropped = dict(self._unread)
        self._keys: dict[Size | None, list[str]] = defaultdict(list)
        self._keys_by_crop: dict[Size, list[str]] = defaultdict(list)
        for key, image in self._unread.items():
            self._keys[image.size].append(key)
            for found in image.annotations:
                x1, y1, x2, y2 = folders.crop_box(found, image)
                self._keys_by_crop[x2 - x1, y2 - y1].append(key)

    def find(self, data: bytes, size: Size) -> KnownPicture | None:
        unread = [self._unread.pop(key) for key in self._keys.pop(size, [])]
        for image, jpeg in with_pictures(unread, self._blobs):
            # Several blobs may hold the same bytes.
            picture = self._by_digest.setdefault(
                _digest(jpeg), KnownPicture(image.path, size, len(jpeg))
            )
            self._note(picture, self._samples[image.path])
        return self._by_digest.get(_digest(data))

    def find_crop(self, data: bytes, size: Size) -> KnownPicture | None:
        """Among the crops that an export of class folders makes of the stored frames."""
        keys = dict.fromkeys(self._keys_by_crop.pop(size, []))
        uncropped = [self._uncropped.pop(key) for key in keys if key in self._uncropped]
        for image, jpeg in with_pictures(uncropped, self._blobs):
            for found, crop_size, crop in folders.crops(image, jpeg):
                picture = self._crops.setdefault(
                    _digest(crop), KnownPicture(None, crop_size, len(crop))
                )
                picture.add(found.stage, found.name, (0, 0, *crop_size))
        return self._crops.get(_digest(data))

    def remember(self, data: bytes, picture: KnownPicture) -> None:
        self._by_digest[_digest(data)] = picture

    def _note(self, picture: KnownPicture, samples: Sequence[Sample]) -> None:
        detect = self._vocabulary.pipeline.detect
        boxes = list(marked_boxes(samples))
        for sample in samples:
            question = sample.question
            picture.is_checked |= question.kind is SampleKind.FRAME
            if sample.answer and sample.box:
                picture.add(question.stage, sample.answer.label, sample.box)
                if sample.answer.kind:
                    boxes.append(MarkedBox(sample.box, sample.answer.label, sample.answer.kind))
        for rejected in rejections(samples, detect.name if detect else None):
            if rejected.box:
                picture.add(rejected.stage, rejected.name, rejected.box)
        for marked in boxes:
            picture.add(detect.name if detect else None, marked.label, marked.box)
            for stage, classes in self._vocabulary.classes.items():
                if marked.kind and marked.kind in classes:
                    picture.add(stage, marked.kind, marked.box)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
