"""Turns an uploaded file into answered samples: all of them, or on any fault none."""

import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO, Literal, TypeAlias

import numpy as np

from driftline.api.exchange.allowance import MOST_LABELS, TOO_MANY_LABELS, too_much
from driftline.api.exchange.annotated_image import AnnotatedImage, Annotation
from driftline.api.exchange.archive import Archive, shown
from driftline.api.exchange.free_space import FreeSpace
from driftline.api.exchange.known_labels import KnownLabels, KnownPicture
from driftline.api.exchange.meanings import Meaning, Meanings
from driftline.api.exchange.measuring import placed_upright
from driftline.api.exchange.reading import read_listing
from driftline.api.vocabulary import Vocabulary
from driftline.domain.arrays import Floats
from driftline.domain.boxes import Box, overlaps
from driftline.domain.errors import ConfigError, SourceError, StorageError
from driftline.domain.samples import (
    CHECKED,
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Question,
    Reason,
    SampleKind,
)
from driftline.media.pictures import Size, decode_jpeg, encode_jpeg, resize, shrunk_size
from driftline.storage.blobs import new_key
from driftline.storage.store import Store

Skip: TypeAlias = Literal["unusable", "unlabelled", "crowds", "repeated"]

_LONGEST_PX = 1920
_MOST_NEIGHBOURS = 8
"""Of those that overlap a box, so that a sample's size does not grow with the crowd around it."""


class Import:
    """`read` changes nothing. After `store_pictures`, store `answered` or call `discard`.

    With `complete`, the user vouches that every object has a box, wherever the file does not say.
    """

    def __init__(self, camera: str, vocabulary: Vocabulary, store: Store, complete: bool) -> None:
        self.answered: list[tuple[Question, Answer]] = []
        self.imported = 0
        self.skipped: Counter[Skip] = Counter()
        self.meanings = Meanings(vocabulary)
        self._camera = camera
        self._batch = uuid.uuid4().hex
        self._vocabulary = vocabulary
        self._detect = vocabulary.pipeline.detect
        self._store = store
        self._complete = complete
        self._new_keys: dict[tuple[KnownPicture, bool], str] = {}
        self._new_pictures: dict[str, str] = {}
        """Names in the archive, by the key that each will have."""

    def read(self, file: IO[bytes]) -> None:
        self._archive = archive = Archive(file)
        listing = read_listing(archive)
        self.skipped["unusable"] += listing.without_image
        labelled = [image for image in listing.images if self._is_labelled(image)]
        self.skipped["unlabelled"] += len(listing.images) - len(labelled)
        if sum(max(len(image.annotations), 1) for image in labelled) > MOST_LABELS:
            raise too_much(TOO_MANY_LABELS)
        images = placed_upright(archive, [*filter(self._is_of_use, labelled)])
        stored = self._store.samples.answered(self._camera) if images else []
        self._known = KnownLabels(stored, self._vocabulary, self._store.blobs)
        self._room = FreeSpace(self._store)
        for image in images:
            self._add(image)
        if not self.imported and not self.skipped["repeated"]:
            raise ConfigError(self._why_nothing(archive, has_labels=bool(labelled)))

    def store_pictures(self) -> None:
        # They are encoded a second time, since all of them together may not fit in memory.
        for key, name in self._new_pictures.items():
            self._store.blobs.put(key, _as_stored(name, self._archive.read(name))[0])

    def discard(self) -> None:
        with suppress(StorageError):  # Retention sweeps up what is left.
            self._store.blobs.delete_all(self._new_pictures)

    def _is_complete(self, image: AnnotatedImage) -> bool:
        is_vouched_for = self._complete if image.complete is None else image.complete
        return is_vouched_for and self._detect is not None

    def _is_labelled(self, image: AnnotatedImage) -> bool:
        return bool(image.annotations) or self._is_complete(image)

    def _is_of_use(self, image: AnnotatedImage) -> bool:
        """Another picture is never opened."""
        if self._is_complete(image) or any(map(self.meanings.of, image.annotations)):
            return True
        self.skipped["unusable"] += len(image.annotations)
        return False

    def _add(self, image: AnnotatedImage) -> None:
        assert image.size is not None
        data = self._archive.read(image.path)
        if self._is_exported_crop(image, data, image.size):
            self.skipped["repeated"] += 1
            return
        picture = self._picture(image.path, data, image.size)
        # Two frames of a still scene can be equal, and only one of them may have been checked.
        frame = (picture, self._is_complete(image))
        key = picture.key or self._new_keys.setdefault(frame, new_key("frames", ".jpg"))
        asked = (SampleKind.CROP, Reason.IMPORTED, time.time(), 0, key, *picture.size)
        blank = Question(self._camera, "", *asked, batch=self._batch)
        answered = self._answers(blank, image, picture)
        if not answered:
            return
        self.answered += answered
        self._room.take_samples(len(answered))
        if key != picture.key and key not in self._new_pictures:
            self._new_pictures[key] = image.path
            self._room.take_picture(picture.size_bytes)

    def _is_exported_crop(self, image: AnnotatedImage, data: bytes, size: Size) -> bool:
        if not image.annotations or image.annotations[0].box is not None:
            return False
        meaning = self.meanings.of(image.annotations[0])
        crop = self._known.find_crop(data, size)
        return bool(meaning and crop and crop.has(meaning.stage, meaning.name, (0, 0, *size)))

    def _picture(self, name: str, data: bytes, size: Size) -> KnownPicture:
        """An export has a stored frame's very bytes. Any other file was encoded again."""
        if picture := self._known.find(data, size):
            return picture
        jpeg, size = _as_stored(name, data)
        picture = self._known.find(jpeg, size) or KnownPicture(None, size, len(jpeg))
        self._known.remember(data, picture)
        self._known.remember(jpeg, picture)
        return picture

    def _answers(
        self, blank: Question, image: AnnotatedImage, picture: KnownPicture
    ) -> list[tuple[Question, Answer]]:
        usable = self._usable(image.annotations, picture.size)
        objects = [MarkedBox(box, meaning.object) for _, meaning, box in usable if meaning.object]
        # A checked frame has only objects and background. A crowd is neither, nor is a faulty box.
        boxed = {found for found, _, _ in usable if not found.is_crowd}
        left_out = (self.meanings.of(found) for found in image.annotations if found not in boxed)
        is_checked = self._is_complete(image) and not any(x and x.object for x in left_out)
        boxes = np.array([marked.box for marked in objects], np.float32).reshape(-1, 4)
        answered = []
        new = []
        struck = []
        for found, meaning, box in usable:
            if found.is_crowd or picture.has(meaning.stage, meaning.name, box):
                self.skipped["crowds" if found.is_crowd else "repeated"] += 1
                continue
            picture.add(meaning.stage, meaning.name, box)
            is_classified = self._vocabulary.classifier(meaning.stage) is not None
            if is_checked and not (picture.is_checked or is_classified or meaning.object):
                struck.append(MarkedBox(box, NOT_AN_OBJECT))
                continue
            new.append(meaning)
            crop = replace(blank, stage=meaning.stage, box=box)
            marked = (MarkedBox(box, meaning.object),) if meaning.object else ()
            if is_classified or not marked:
                answered.append((crop, Answer(meaning.name)))
            if is_checked or not marked or self._detect is None:
                continue
            if found.box is not None:
                # As a box that a person drew, which says nothing about the rest of the frame.
                near = _neighbours(box, objects, boxes)
                drawn = replace(crop, stage=self._detect.name, boxes=near)
                answered.append((drawn, Answer(marked[0].label, marked)))
            elif not is_classified:  # A class folder's crop of one of the detector's own boxes.
                answered.append((replace(crop, boxes=marked), Answer(meaning.name)))
        self.imported += len(new)
        if is_checked and self._detect:
            if not picture.is_checked or any(meaning.object for meaning in new):
                frame = replace(blank, stage=self._detect.name, kind=SampleKind.FRAME)
                answer = Answer(CHECKED, tuple(dict.fromkeys(objects)), tuple(range(len(struck))))
                answered.append((replace(frame, boxes=tuple(struck)), answer))
                picture.is_checked = True
                self.imported += not new
            elif not usable:
                self.skipped["repeated"] += 1
        return list(dict.fromkeys(answered))  # An object with two classes is drawn once.

    def _usable(
        self, annotations: Sequence[Annotation], size: Size
    ) -> list[tuple[Annotation, Meaning, Box]]:
        """With their boxes in the stored picture's pixels. The others are counted."""
        width, height = size
        usable = []
        for found in annotations:
            x1, y1, x2, y2 = found.box or (0, 0, 1, 1)
            box = (x1 * width, y1 * height, x2 * width, y2 * height)
            meaning = self.meanings.of(found)
            if meaning and min(box[2] - box[0], box[3] - box[1]) >= 1:
                usable.append((found, meaning, box))
        self.skipped["unusable"] += len(annotations) - len(usable)
        return usable

    def _why_nothing(self, archive: Archive, has_labels: bool) -> str:
        stray = next((name for name in archive.names if name.lower().endswith(".json")), None)
        known = ", ".join(name for names in self._vocabulary.classes.values() for name in names)
        start = "Nothing in the file is a label for this camera."
        if self.skipped["unlabelled"] and not has_labels and self._detect:
            return f'{start} To teach its images as empty, choose "Every object is boxed".'
        if stray and not (self.skipped.total() and archive.size(stray)):
            start += f" {shown(stray)} is not COCO, or lists no images and annotations."
        return (
            f"{start} Send COCO or YOLO labels with their images, or a folder of images for each "
            f"class. The classes are: {known}."
        )


def _as_stored(name: str, data: bytes) -> tuple[bytes, Size]:
    """Stored pictures are recognised by these bytes, so the same file must keep giving them."""
    try:
        pixels = decode_jpeg(data)
    except SourceError as error:
        raise ConfigError(f"{shown(name)}: {error}") from None
    size = shrunk_size(pixels.shape[1], pixels.shape[0], _LONGEST_PX)
    return encode_jpeg(resize(pixels, size), 95), size


def _neighbours(box: Box, objects: Sequence[MarkedBox], boxes: Floats) -> tuple[MarkedBox, ...]:
    """The objects that reach into this box, which must not be learned as its background."""
    shared = overlaps(np.array([box], np.float32), boxes)[0]
    most = np.argsort(-shared)[: _MOST_NEIGHBOURS + 1]
    return tuple(objects[i] for i in most if shared[i] > 0 and objects[i].box != box)
