"""Cuts training batches for the student out of labelled frames."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import cv2
import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import Labels
from driftline.domain.arrays import Floats, Image, Ints, Mask
from driftline.domain.boxes import areas
from driftline.inference.student import STRIDE

PATCH = 128  # In the student's pixels. Small, so that a step fits between frames.
_CELLS = (np.arange(PATCH // STRIDE, dtype=np.float32) + 0.5) * STRIDE

_FRESH_SHARE = 0.25
_PERSON_WEIGHT = 3.0
_EMPTY_WEIGHT = 0.2
_ON_OBJECT_SHARE = 0.8
"""Patches favour what teaches most: new frames, people's corrections, and objects."""

_FOLLOWED_WEIGHT = 0.3
"""Of a frame that has only followed answers, about objects that the teacher labels too. Those are
the odd ones, and many views of each would crowd out the usual."""
_MAX_ZOOM = 0.2
_GAIN_SPREAD = 0.15
_TINT_SPREAD = 0.04
_OFFSET_LEVELS = 10
"""Augmentation, in logarithms but for the last. It is mild, since a camera's view hardly varies."""
_CORE = 0.1
"""Where an object's Gaussian is above this, a cell learns its box."""
_MOVING_LEVELS = 18
_MARGIN = 0.15
"""A cell that is this far from the background may show an object that nobody has boxed, unless it
is this near one that is boxed, in box sizes."""


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """The maps have one value for each of the student's cells."""

    pictures: Image
    backgrounds: Image
    heat: Floats
    care: Floats
    """0 where nobody knows whether there is an object."""
    boxes: Floats
    box_weights: Floats
    """They sum to 1 over each object, so that small ones count as much as large ones."""


class PatchSampler:
    """Draws from `fresh` a fixed share of the time, and from all of `replay` otherwise."""

    def __init__(
        self,
        fresh: Sequence[FrameExample],
        replay: Sequence[FrameExample],
        labels: int,
        rng: np.random.Generator,
        labels_of: Callable[[FrameExample], Labels] = attrgetter("labels"),
    ) -> None:
        self._examples = examples = [*fresh, *replay]
        self._taught = [labels_of(example) for example in examples]
        """As they are now, since an answer may change them during a round."""
        self._labels = labels
        self._rng = rng
        kinds = Counter(kind for each in self._taught for kind in each.balance_classes.tolist())
        self._rarity = {kind: count**-0.5 for kind, count in kinds.items()}
        # A frame counts by the part of it that was labelled, and for more if it shows something.
        weights = np.array([e.coverage if e.object_count else _EMPTY_WEIGHT for e in examples])
        weights *= [_PERSON_WEIGHT if e.by_person and e.is_checked else 1.0 for e in examples]
        taught = {n for e in examples if e.has_teacher and e.sample is None for n in _objects(e)}
        weights *= [
            1.0 if e.has_teacher or _objects(e) - taught else _FOLLOWED_WEIGHT for e in examples
        ]
        self._odds = weights / weights.sum()
        if fresh and replay and (share := self._odds[: len(fresh)].sum()) < _FRESH_SHARE:
            self._odds[: len(fresh)] *= _FRESH_SHARE / share
            self._odds[len(fresh) :] *= (1 - _FRESH_SHARE) / (1 - share)

    def batch(self, size: int) -> Batch:
        chosen = self._rng.choice(len(self._examples), size, p=self._odds)
        patches = [self._patch(self._examples[index], self._taught[index]) for index in chosen]
        return Batch(*(np.stack(column) for column in zip(*patches, strict=True)))

    def _patch(
        self, example: FrameExample, labels: Labels
    ) -> tuple[Image, Image, Floats, Floats, Floats, Floats]:
        rng = self._rng
        picture, background = example.pixels()
        height, width = picture.shape[:2]
        side = min(int(PATCH * np.exp(rng.uniform(-_MAX_ZOOM, _MAX_ZOOM))), height, width)
        corner = self._centre(labels, example.size, side) - side / 2
        x, y = np.clip(corner, 0, (width - side, height - side)).astype(int).tolist()
        flip = rng.random() < 0.5
        gain = np.exp(rng.normal(0, _GAIN_SPREAD) + rng.normal(0, _TINT_SPREAD, 3))
        levels = (np.arange(256)[:, None] - 110) * gain + 110 + rng.normal(0, _OFFSET_LEVELS)
        table = np.clip(levels, 0, 255).astype(np.uint8)[None]

        def cut(image: Image) -> Image:
            patch = cv2.resize(image[y : y + side, x : x + side], (PATCH, PATCH))
            return np.asarray(cv2.LUT(cv2.flip(patch, 1) if flip else patch, table), np.uint8)

        def place(boxes: Floats) -> Floats:
            moved = np.asarray((boxes - (x, y, x, y)) * (PATCH / side), np.float32)
            if flip:
                moved[:, [0, 2]] = PATCH - moved[:, [2, 0]]
            return moved

        picture = cut(picture)
        background = cut(background)
        boxes = place(labels.found.boxes)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        taught = labels.sure & ((centres > 0) & (centres < PATCH)).all(axis=1)
        known = np.ones((len(_CELLS), len(_CELLS)), bool)
        if not example.is_checked:
            margins = np.tile((boxes[:, 2:] - boxes[:, :2]) * _MARGIN, 2) * (-1, -1, 1, 1)
            explained = np.vstack([(boxes + margins)[labels.sure], place(labels.empty)])
            known = ~_moving(picture, background) | _inside(explained)
        if labels.region is not None:
            known &= _inside(place(np.array([labels.region])))
        unsure = np.clip(boxes[~taught], 0, PATCH)
        if len(unsure := unsure[areas(unsure) > 0]):
            known &= _gaussians(unsure).max(axis=0) <= _CORE
        heat, targets, weights = self._targets(boxes[taught], labels.found.labels[taught])
        care = (known | (weights > 0)).astype(np.float32)
        return picture, background, heat, care, targets, weights

    def _centre(self, labels: Labels, size: tuple[int, int], side: int) -> Floats:
        rng = self._rng
        boxes = labels.found.boxes[labels.sure]
        if len(boxes) and rng.random() < _ON_OBJECT_SHARE:
            # Large objects have more to learn, and rare classes would otherwise be given up.
            rarity = [self._rarity[kind] for kind in labels.balance_classes.tolist()]
            odds = np.cumsum(np.sqrt(areas(boxes) + 1) * rarity)
            box = boxes[min(np.searchsorted(odds, rng.random() * odds[-1]), len(boxes) - 1)]
            return np.asarray((box[:2] + box[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * side)
        x1, y1, x2, y2 = labels.region or (0, 0, *size)
        return rng.uniform((x1, y1), (x2, y2))

    def _targets(self, boxes: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
        """After TTFNet (Liu et al., 2020): every cell near a centre learns, so few steps do."""
        grid = (len(_CELLS), len(_CELLS))
        heat = np.zeros((self._labels, *grid), np.float32)
        if not len(boxes):
            return heat, np.zeros((*grid, 4), np.float32), np.zeros(grid, np.float32)
        gaussians = _gaussians(boxes)
        for label in np.unique(labels):
            heat[label] = gaussians[labels == label].max(axis=0)
        owner = gaussians.argmax(axis=0)
        cores = gaussians * (gaussians > _CORE)
        weights = cores.max(axis=0) / np.maximum(cores.sum(axis=(1, 2)), 1)[owner]
        return heat, boxes[owner], weights


def _objects(example: FrameExample) -> set[int]:
    return set(example.labels.found.labels[example.labels.sure].tolist())


def _moving(picture: Image, background: Image) -> Mask:
    """The cells that differ from the background, with those between them."""
    red, green, blue = cv2.split(cv2.absdiff(picture, background))
    cells = len(_CELLS), len(_CELLS)
    levels = cv2.resize(cv2.max(cv2.max(red, green), blue), cells, interpolation=cv2.INTER_AREA)
    moving = (levels > _MOVING_LEVELS).astype(np.uint8)
    return np.asarray(cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0)


def _inside(boxes: Floats) -> Mask:
    """The cells that lie in any of these boxes."""
    within = (boxes[:, :2, None] < _CELLS) & (boxes[:, 2:, None] > _CELLS)
    return np.asarray((within[:, 1, :, None] & within[:, 0, None, :]).any(axis=0))


def _gaussians(boxes: Floats) -> Floats:
    """One map a box, shaped like it, and exactly 1 in the cell that holds its centre."""
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2)[..., None]
    spreads = np.maximum((boxes[:, 2:] - boxes[:, :2]) * 0.135, 3.5)[..., None]
    squares = (_CELLS - centres) ** 2
    falls = np.exp((squares.min(axis=2, keepdims=True) - squares) / (2 * spreads**2))
    return np.asarray(falls[:, 1, :, None] * falls[:, 0, None, :], np.float32)
