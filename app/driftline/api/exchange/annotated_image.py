"""The form that every file format is read into and written from."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftline.api.vocabulary import Vocabulary
from driftline.domain.arrays import Floats
from driftline.domain.boxes import Box, areas, iou, overlaps
from driftline.domain.errors import NotFoundError
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample, SampleKind
from driftline.media.pictures import decode_jpeg
from driftline.storage.blobs import BlobStore
from driftline.storage.reading import read_whole

log = logging.getLogger(__name__)

STAGE_MARK = ": "
"""Between a stage and its class, in a name such as `doors: open`."""
_SAME_OBJECT_IOU = 0.7
_MENDED_SHARE = 0.5
"""Of the smaller of two boxes. A box on a lorry's cab lies wholly under the one that mends it."""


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
    """Each object once. What says more about it replaces what says less."""
    detect = vocabulary.pipeline.detect.name if vocabulary.pipeline.detect else None
    classified = []
    plain = []
    for sample in samples:
        answer = sample.answer
        if answer is None or sample.box is None or answer.label == NOT_AN_OBJECT:
            continue
        if answer.kind:
            classified.append(_named(MarkedBox(sample.box, answer.label, answer.kind), vocabulary))
        elif sample.question.stage == detect:
            plain.append(Annotation(answer.label, detect, sample.box))
        else:
            classified.append(Annotation(answer.label, sample.question.stage, sample.box))
    for drawn in (drawn for sample in samples if sample.answer for drawn in sample.answer.missed):
        found = _named(drawn, vocabulary)
        if not drawn.kind:
            plain.append(found)
        elif not _is_among(drawn.box, [x.box for x in classified if x.stage == found.stage]):
            classified.append(found)
    with_class = [found.box for found in classified]
    found_by_people = [*classified, *(x for x in plain if not _is_among(x.box, with_class))]
    rejected = list(rejections(samples, detect))
    spoken_of = [x.box for x in (*found_by_people, *rejected)] + [s.question.box for s in samples]
    passed = [_named(x, vocabulary) for x in _passed(samples) if not _is_among(x.box, spoken_of)]
    return tuple(dict.fromkeys([*found_by_people, *passed, *rejected]))


def _named(marked: MarkedBox, vocabulary: Vocabulary) -> Annotation:
    if marked.kind is None:
        detect = vocabulary.pipeline.detect
        return Annotation(marked.label, detect.name if detect else None, marked.box)
    stages = (
        stage.name
        for stage in vocabulary.pipeline.classifiers
        if marked.kind in vocabulary.classes.get(stage.name, ())
        and marked.label in vocabulary.objects_of(stage)
    )
    return Annotation(marked.kind, next(stages, None), marked.box)


def _is_among(box: Box | None, others: Iterable[Box | None]) -> bool:
    return bool((iou(_array([box]), _array(others)) >= _SAME_OBJECT_IOU).any())


def _array(boxes: Iterable[Box | None]) -> Floats:
    return np.array([box for box in boxes if box], np.float32).reshape(-1, 4)


def rejections(samples: Sequence[Sample], detect: str | None) -> Iterator[Annotation]:
    """The boxes that are no objects. One under a box of the same answer was only drawn badly."""
    for sample in samples:
        question = sample.question
        answer = sample.answer
        if answer is None:
            continue
        struck: list[tuple[str | None, Box]] = [
            (detect, each.box) for index, each in enumerate(question.boxes) if index in answer.wrong
        ]
        kept = [drawn.box for drawn in answer.missed]
        if sample.box:
            if answer.label == NOT_AN_OBJECT:
                struck.append((question.stage, sample.box))
            else:
                kept.append(sample.box)
        right = _array(kept)
        for stage, box in struck:
            smaller = np.minimum(areas(right), areas(_array([box])))
            if (overlaps(_array([box]), right)[0] < _MENDED_SHARE * smaller).all():
                yield Annotation(NOT_AN_OBJECT, stage, box)


def marked_boxes(samples: Sequence[Sample]) -> Iterator[MarkedBox]:
    """Every box that a person drew, or passed on a whole frame."""
    for sample in samples:
        yield from sample.answer.missed if sample.answer else ()
    yield from _passed(samples)


def _passed(samples: Sequence[Sample]) -> Iterator[MarkedBox]:
    for sample in samples:
        if sample.answer and sample.question.kind is SampleKind.FRAME:
            for index, reported in enumerate(sample.question.boxes):
                if index not in sample.answer.wrong:
                    # The person checked the box, but its class is still the model's guess.
                    yield MarkedBox(reported.box, reported.label)


def objects(image: AnnotatedImage) -> list[Annotation]:
    return [found for found in image.annotations if found.name != NOT_AN_OBJECT]


def non_objects(image: AnnotatedImage) -> list[Annotation]:
    return [found for found in image.annotations if found.name == NOT_AN_OBJECT]


def distinct_names(classes: Collection[tuple[str | None, str]]) -> list[str]:
    """For stages and their classes. Other tools refuse two classes of one name."""
    uses = Counter(name for _, name in classes)
    return [
        f"{stage}{STAGE_MARK}{name}" if stage and uses[name] > 1 else name
        for stage, name in classes
    ]
