"""A classify stage's labelled crops, from every condition."""

from __future__ import annotations

import io
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftline.adaptation.ridge import Head, fit_head
from driftline.domain.arrays import Floats
from driftline.domain.detections import NO_TRACK

_MOST_A_CONDITION = 1200
_MOST_CROPS = 3000
_SPARE_CROPS = 50
"""The teacher's crops are bounded, since every fit reads them all. Room is made in batches."""

_HALF_LIFE_LABELS = 800
"""The teacher's label counts half as much once this many newer ones have come."""
_TRUST = np.array([1.0, 2.0, 2.0])
"""In the teacher's labels from this condition, in people's, and in those from other conditions."""
_TRUSTED_FROM = 20
"""A source with this many labels of a class has half of its full say in that class."""
_ENOUGH_TO_CENTRE = 10  # The mean of fewer crops says more of their objects than of the light.


@dataclass(frozen=True, slots=True, eq=False)
class CropExample:
    crop: bytes
    """Packed."""
    features: tuple[Floats, ...]
    """At each exit. A stage that sees colours has only the first, with the colours after it."""
    place: Floats
    """Not a number for another camera's crop, whose place says nothing here."""
    label: str
    weight: float
    condition: int
    sample: int | None = None
    """The id of the person's answer that it was made from."""
    held_out: bool = False
    """Never trained on, so that it can judge between versions."""
    track: int = NO_TRACK
    time_s: float = -math.inf


def stack(examples: Sequence[CropExample], exit: int) -> tuple[Floats, Floats]:
    """Their features at one exit, and their places."""
    features = np.array([example.features[exit] for example in examples], np.float32)
    return features, np.array([example.place for example in examples], np.float32)


def fill_places(places: Floats) -> Floats:
    """Other cameras' crops stand at the mean of this one's places."""
    known = places[~np.isnan(places[:, 0])]
    return np.where(np.isnan(places), known.sum(axis=0) / max(len(known), 1), places)


def shown_crops(examples: Iterable[CropExample]) -> list[CropExample]:
    """One for each answer and class, however many its track has: the one that the person saw."""
    shown: dict[tuple[int, str], CropExample] = {}
    for example in examples:
        if example.sample is not None:
            shown.setdefault((example.sample, example.label), example)
    return list(shown.values())


class CropPool:
    def __init__(self, examples: Iterable[CropExample] = ()) -> None:
        self.examples = list(examples)
        """Oldest first. Replaced and never changed, so a training step can read it."""

    def add(self, examples: Sequence[CropExample]) -> None:
        """Makes room among the teacher's labels of the fullest condition's commonest class."""
        self.examples = [*self.examples, *examples]
        taught = [example for example in self.examples if example.sample is None]
        if not taught:
            return
        ((condition, count),) = Counter(example.condition for example in taught).most_common(1)
        if (excess := max(count - _MOST_A_CONDITION, len(taught) - _MOST_CROPS)) > 0:
            fullest = [example for example in taught if example.condition == condition]
            ((label, _),) = Counter(example.label for example in fullest).most_common(1)
            commonest = [example for example in fullest if example.label == label]
            self.remove(set(commonest[: excess + _SPARE_CROPS]).__contains__)

    def remove(self, doomed: Callable[[CropExample], bool]) -> None:
        self.examples = [example for example in self.examples if not doomed(example)]

    def to_bytes(self) -> bytes:
        examples = self.examples
        buffer = io.BytesIO()
        np.savez(
            buffer,
            crops=np.frombuffer(b"".join(example.crop for example in examples), np.uint8),
            crop_ends=np.cumsum([len(example.crop) for example in examples]),
            features=np.array([np.concatenate(e.features) for e in examples], np.float16),
            dims=[len(part) for part in examples[0].features] if examples else [],
            places=np.array([example.place for example in examples]),
            labels=np.array([example.label for example in examples], str),
            weights=[example.weight for example in examples],
            conditions=[example.condition for example in examples],
            samples=[example.sample or 0 for example in examples],
            held_out=[example.held_out for example in examples],
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> CropPool:
        with np.load(io.BytesIO(data)) as file:
            crops = np.split(file["crops"], file["crop_ends"].astype(int))
            cuts = file["dims"].cumsum()
            facts = ("labels", "weights", "conditions", "samples", "held_out")
            rows = zip(
                crops,
                file["features"],
                file["places"],
                *(file[n].tolist() for n in facts),
                strict=False,
            )
            return cls(
                CropExample(
                    crop.tobytes(),
                    tuple(np.split(features, cuts[:-1])),
                    place,
                    label,
                    weight,
                    condition,
                    sample or None,
                    held_out,
                )
                for crop, features, place, label, weight, condition, sample, held_out in rows
            )


def doubt_teacher(
    examples: Sequence[CropExample], classes: Sequence[str], condition: int
) -> list[CropExample]:
    """The teacher's labels in this condition count for less where a first fit contradicts them.

    So an answer also tells against the teacher's mistakes on other objects that look like its own.
    """
    odds = fit_exit(examples, classes, condition, 0).probabilities(*stack(examples, 0))
    beliefs = np.square(odds / odds.max(axis=1, keepdims=True)).tolist()
    return [
        replace(each, weight=each.weight * belief[classes.index(each.label)])
        if each.sample is None and each.condition == condition
        else each
        for each, belief in zip(examples, beliefs, strict=True)
    ]


def fit_exit(
    examples: Sequence[CropExample], classes: Sequence[str], condition: int, exit: int
) -> Head:
    """A head for one condition, which also learns from the others.

    The teacher finds few lorries at night, but daylight has shown what makes one. So crops from
    other conditions are moved to where this condition's features lie. The sources share each class
    apart, or a hundred answers about cars would drown the teacher's few lorries.
    """
    features, places = stack(examples, exit)
    labels = np.array([classes.index(example.label) for example in examples])
    conditions = np.array([example.condition or condition for example in examples])
    samples = np.array([example.sample or 0 for example in examples])
    by_person = np.array([example.sample is not None for example in examples])
    weights = np.array([example.weight for example in examples])
    here = conditions == condition
    for each in np.unique(conditions):
        rows = conditions == each
        newer = np.cumsum(rows[::-1])[::-1][rows]
        weights[rows] *= np.where(by_person[rows], _TRUST[1], 0.5 ** (newer / _HALF_LIFE_LABELS))
        if each != condition and min(rows.sum(), here.sum()) >= _ENOUGH_TO_CENTRE:
            features[rows] += features[here].mean(axis=0) - features[rows].mean(axis=0)
    sources = np.where(here, by_person, 2)
    for label in np.unique(labels):
        rows = labels == label
        counts = np.bincount(sources[rows], minlength=3)
        # An answer is one piece of evidence however many crops it has, and it may be a slip.
        evidence = counts[0], len(np.unique(samples[rows & here & by_person])), counts[2]
        says = _TRUST * evidence / np.add(evidence, _TRUSTED_FROM)
        totals = np.maximum(np.bincount(sources[rows], weights[rows], minlength=3), 1e-9)
        weights[rows] *= (counts.sum() * says / says.sum() / totals)[sources[rows]]
    targets = np.eye(len(classes), dtype=np.float32)[labels]
    return fit_head(features, fill_places(places), targets, weights)
