"""The form that every file format is read into and written from."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftline.api.vocabulary import Vocabulary
from driftline.domain.boxes import Box, iou
from driftline.domain.errors import NotFoundError
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample, SampleKind
from driftline.media.pictures import decode_jpeg
from driftline.storage.blobs import BlobStore
from driftline.storage.reading import read_whole

log = logging.getLogger(__name__)

STAGE_MARK = ": "
"""Between a stage and its class, in a name such as `doors: open`."""
_SAME_OBJECT_IOU = 0.7


@dataclass(frozen=True, slots=True)
class Annotation:
    name: str
    """A class, or a detected object such as `vehicle`."""
    stage: str | None
    box: Box | None
    """None is the whole image."""
    is_crowd: bool = False


@dataclass(frozen=True, slots=True)
class AnnotatedImage:
    path: str
    """A blob's key on the way out, and a name in the ZIP file on the way in."""
    size: tuple[int, int] | None
    """Of the picture that the boxes were drawn on. None is the image's own."""
    annotations: tuple[Annotation, ...]
    complete: bool | None
    """Every object has a box. Only such an image can teach a detector what is background.

    None where the file does not say.
    """


@dataclass(slots=True)
class ImageList:
    """What an uploaded file lists."""

    images: list[AnnotatedImage] = field(default_factory=list)
    without_image: int = 0
    """Labels or label files that belong to none of them."""


def annotated_images(samples: Iterable[Sample], vocabulary: Vocabulary) -> list[AnnotatedImage]:
    """What people said, frame by frame. No box is here unless a person drew or checked it."""
    frames: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        frames[sample.question.image_key].append(sample)
    return [
        AnnotatedImage(
            key,
            (group[0].question.width, group[0].question.height),
            _annotations(group, vocabulary),
            any(sample.question.kind is SampleKind.FRAME for sample in group),
        )
        for key, group in frames.items()
    ]


def with_pictures(
    images: Iterable[AnnotatedImage], blobs: BlobStore
) -> Iterator[tuple[AnnotatedImage, bytes]]:
    """One lost picture does not cost the others."""
    for image in images:
        try:
            jpeg = read_whole(blobs, image.path, decode_jpeg)
        except NotFoundError:
            log.warning("Picture %s is missing or damaged, so its labels are left out.", image.path)
        else:
            yield image, jpeg


def _annotations(samples: Sequence[Sample], vocabulary: Vocabulary) -> tuple[Annotation, ...]:
    crops = [
        Annotation(sample.answer.label, sample.question.stage, sample.question.box)
        for sample in samples
        if sample.answer and sample.question.box
        if all(drawn.box != sample.question.box for drawn in sample.answer.missed)
        or vocabulary.classifier(sample.question.stage)
    ]
    others = np.array([crop.box for crop in crops], np.float32).reshape(-1, 4)
    for marked in marked_boxes(samples):
        # An answer about a crop says more about the same object, and so replaces its box.
        box = np.array([marked.box], np.float32)
        if (iou(box, others) < _SAME_OBJECT_IOU).all():
            others = np.vstack([others, box])
            name = marked.kind or marked.label
            stages = (stage for stage, known in vocabulary.classes.items() if name in known)
            crops.append(Annotation(name, next(stages, None), marked.box))
    return tuple(crops)


def marked_boxes(samples: Sequence[Sample]) -> Iterator[MarkedBox]:
    for sample in samples:
        if sample.answer is None:
            continue
        yield from sample.answer.missed
        if sample.question.kind is SampleKind.FRAME:
            for index, reported in enumerate(sample.question.boxes):
                if index not in sample.answer.wrong:
                    # The person checked the box, but its class is still the model's guess.
                    yield MarkedBox(reported.box, reported.label)


def objects(image: AnnotatedImage) -> list[Annotation]:
    return [found for found in image.annotations if found.name != NOT_AN_OBJECT]


def distinct_names(classes: Collection[tuple[str | None, str]]) -> list[str]:
    """For stages and their classes. Other tools refuse two classes of one name."""
    uses = Counter(name for _, name in classes)
    return [
        f"{stage}{STAGE_MARK}{name}" if stage and uses[name] > 1 else name
        for stage, name in classes
    ]
