"""Finds crops that are alike enough to be given one label."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from driftline.domain.samples import Sample

_ALIKE = 0.5
"""The least cosine between a group's first crop and another. On a real road, a higher one leaves
most crops alone in their groups, and a lower one mixes in more than a person cares to untick."""


def largest_group(crops: Sequence[Sample], limit: int) -> list[Sample]:
    """Of one camera's stage and with one guess, most alike first. Ties go to the earliest crop.

    Crops that have no features are grouped by the guess alone.
    """
    comparable: dict[tuple[object, ...], list[Sample]] = defaultdict(list)
    for crop in crops:
        asked = crop.question
        comparable[asked.camera, asked.stage, asked.guess, len(asked.features or b"")].append(crop)
    return max((_most_alike(each, limit) for each in comparable.values()), key=len, default=[])


def _most_alike(crops: list[Sample], limit: int) -> list[Sample]:
    if not crops[0].question.features:
        return crops[:limit]
    stored = [np.frombuffer(crop.question.features or b"", np.float16) for crop in crops]
    features = np.array(stored, np.float32)
    likeness = features @ features.T
    np.fill_diagonal(likeness, np.inf)
    sizes = np.minimum((likeness >= _ALIKE).sum(axis=1), limit)
    first = int(sizes.argmax())
    return [crops[index] for index in np.argsort(-likeness[first], kind="stable")[: sizes[first]]]
