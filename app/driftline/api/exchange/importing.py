"""Turns an uploaded file into answered samples: all of them, or on any fault none."""

import time
from dataclasses import dataclass, field, replace
from typing import IO

from driftline.api.exchange import coco, folders
from driftline.api.exchange.annotated_image import AnnotatedImage, Annotation
from driftline.api.exchange.archive import Archive
from driftline.api.vocabulary import Vocabulary
from driftline.config.names import check_class_name, quoted
from driftline.domain.boxes import Box
from driftline.domain.errors import ConfigError, SourceError
from driftline.domain.pipeline import ClassifyStage
from driftline.domain.samples import (
    CHECKED,
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Question,
    Reason,
    SampleKind,
)
from driftline.media.pictures import decode_jpeg, encode_jpeg, resize
from driftline.storage.blobs import BlobStore, new_key

MOST_LABELS = 20_000
_MOST_NEW_CLASSES = 50
_LONGEST_PX = 1920


@dataclass
class Import:
    """`read` stores the images. The caller then stores `answered`, or calls `discard`."""

    camera: str
    vocabulary: Vocabulary
    blobs: BlobStore
    answered: list[tuple[Question, Answer]] = field(default_factory=list)
    new_classes: dict[tuple[str, str], None] = field(default_factory=dict)
    """Stage and class, in the order met."""
    imported: int = 0
    skipped: int = 0
    _keys: list[str] = field(default_factory=list)

    def read(self, file: IO[bytes]) -> None:
        archive = Archive(file)
        documents = [name for name in archive.names if name.lower().endswith(".json")]
        images = [image for name in documents for image in coco.read(archive, name)]
        images = images if documents else folders.read(archive)
        if sum(max(len(image.annotations), 1) for image in images) > MOST_LABELS:
            raise ConfigError(f"The file holds over {MOST_LABELS:,} labels. Import it in parts.")
        for image in images:
            self._add(archive, image)
        if len(self.new_classes) > _MOST_NEW_CLASSES:
            raise ConfigError(f"The file adds over {_MOST_NEW_CLASSES} classes. Check its layout.")
        if not self.imported:
            known = ", ".join(name for names in self.vocabulary.classes.values() for name in names)
            raise ConfigError(
                "Nothing in the file is a label for this camera. Send a COCO file with its "
                f"images, or a folder of images for each class. The classes are: {known}."
            )

    def discard(self) -> None:
        for key in self._keys:
            self.blobs.delete(key)

    def _add(self, archive: Archive, image: AnnotatedImage) -> None:
        try:
            pixels = decode_jpeg(archive.read(image.path))
        except SourceError as error:
            raise ConfigError(f"{quoted(image.path)}: {error}") from None
        drawn_on = image.size or (pixels.shape[1], pixels.shape[0])
        scale = min(_LONGEST_PX / max(pixels.shape), 1)
        size = (max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1))
        key = new_key("frames", ".jpg")
        blank = Question(
            self.camera, "", SampleKind.CROP, Reason.IMPORTED, time.time(), 0, key, *size
        )
        answered = self._answers(blank, image, drawn_on)
        if answered:
            self._keys.append(key)
            self.blobs.put(key, encode_jpeg(resize(pixels, size), 95))
            self.answered += answered

    def _answers(
        self, blank: Question, image: AnnotatedImage, drawn_on: tuple[int, int]
    ) -> list[tuple[Question, Answer]]:
        detect = self.vocabulary.pipeline.detect
        answered, objects = [], []
        for found in map(self._respelled, image.annotations):
            box = _fit(found.box, drawn_on, (blank.width, blank.height))
            stage = self._stage(found) if box else None
            label = self._object(found, stage) if image.complete else None
            if box and stage:
                answered.append((replace(blank, stage=stage.name, box=box), Answer(found.name)))
            if box and label:
                objects.append(MarkedBox(box, label))
            lone = None if stage or label or not box else self._lone_object(blank, found, box)
            answered += [lone] if lone else []
            used = bool(box and (stage or label or lone))
            self.imported += used
            self.skipped += not used
        if detect and image.complete:
            frame = replace(blank, stage=detect.name, kind=SampleKind.FRAME)
            answered.append((frame, Answer(CHECKED, tuple(objects))))
        return answered

    def _respelled(self, found: Annotation) -> Annotation:
        """Another tool's `Car` is our `car`. Skipping it would teach that cars are background."""
        detect = self.vocabulary.pipeline.detect
        known = [name for classes in self.vocabulary.classes.values() for name in classes]
        known += [name for spec in (detect.objects if detect else ()) for name in spec.sources]
        alike = (name for name in known if name.casefold() == found.name.strip().casefold())
        return found if found.name in known else replace(found, name=next(alike, found.name))

    def _lone_object(
        self, blank: Question, found: Annotation, box: Box
    ) -> tuple[Question, Answer] | None:
        """An answer about one of the detector's own boxes, as an export writes it."""
        detect = self.vocabulary.pipeline.detect
        if not detect or found.stage != detect.name:
            return None
        if found.name not in (*detect.labels, NOT_AN_OBJECT):
            return None
        shown = (MarkedBox(box, found.name),) if found.name in detect.labels else ()
        return replace(blank, stage=detect.name, box=box, boxes=shown), Answer(found.name)

    def _stage(self, found: Annotation) -> ClassifyStage | None:
        """The classifier that this label is for. Naming the stage lets it gain a class."""
        classes = self.vocabulary.classes
        if stage := self.vocabulary.classifier(found.stage):
            if found.name not in (*classes[stage.name], NOT_AN_OBJECT):
                self.new_classes[stage.name, check_class_name(found.name)] = None
            return stage
        classifiers = self.vocabulary.pipeline.classifiers
        return next((stage for stage in classifiers if found.name in classes[stage.name]), None)

    def _object(self, found: Annotation, stage: ClassifyStage | None) -> str | None:
        detect = self.vocabulary.pipeline.detect
        if detect is None or found.name == NOT_AN_OBJECT:
            return None
        named = (spec.label for spec in detect.objects if found.name in (spec.label, *spec.sources))
        implied = self.vocabulary.objects_of(stage) if stage else ()
        return next(named, implied[0] if implied else None)


def _fit(box: Box | None, drawn_on: tuple[int, int], size: tuple[int, int]) -> Box | None:
    """Scaled to the stored image and cut to it. None if nothing is left."""
    x1, y1, x2, y2 = (
        min(max(side / drawn_on[index % 2], 0), 1) * size[index % 2]
        for index, side in enumerate(box or (0, 0, *drawn_on))
    )
    return (x1, y1, x2, y2) if x2 - x1 >= 1 and y2 - y1 >= 1 else None
