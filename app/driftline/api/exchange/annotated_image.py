"""The form that both file formats are read into and written from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from driftline.api.vocabulary import Vocabulary
from driftline.domain.boxes import Box, iou
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample, SampleKind

_SAME_OBJECT_IOU = 0.7


@dataclass(frozen=True, slots=True)
class Annotation:
    name: str
    """A class, or a detected object such as `vehicle`."""
    stage: str | None
    box: Box | None
    """None is the whole image."""


@dataclass(frozen=True, slots=True)
class AnnotatedImage:
    path: str
    """A blob's key on the way out, and a name in the ZIP file on the way in."""
    size: tuple[int, int] | None
    annotations: tuple[Annotation, ...]
    complete: bool
    """Every object has a box. Only such an image can teach a detector what is background."""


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


def _annotations(samples: Sequence[Sample], vocabulary: Vocabulary) -> tuple[Annotation, ...]:
    crops = [
        Annotation(sample.answer.label, sample.question.stage, sample.question.box)
        for sample in samples
        if sample.answer and sample.question.box
    ]
    for marked in _marked(samples):
        # An answer about a crop says more about the same object, and so replaces its box.
        others = np.array([crop.box for crop in crops], np.float32).reshape(-1, 4)
        if (iou(np.array([marked.box], np.float32), others) < _SAME_OBJECT_IOU).all():
            name = marked.kind or marked.label
            stages = (stage for stage, known in vocabulary.classes.items() if name in known)
            crops.append(Annotation(name, next(stages, None), marked.box))
    return tuple(crops)


def _marked(samples: Sequence[Sample]) -> Iterator[MarkedBox]:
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
