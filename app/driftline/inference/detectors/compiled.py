"""A detector made of a codec and a compiled network."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from driftline.domain.arrays import Image
from driftline.domain.detections import Proposals
from driftline.inference.backends.interface import Runner, Target
from driftline.inference.detectors.codecs import Codec
from driftline.inference.profiler import Trial

_HUGE_PX = 4096


def run_detector(
    codec: Codec, runner: Runner, images: Sequence[Image], side: int | None = None
) -> list[Proposals]:
    """Images that come to the same input shape share a batch."""
    encoded = [codec.encode(image, side) for image in images]
    by_shape: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, pixels in enumerate(encoded):
        by_shape[pixels.shape].append(index)
    answers = {}
    for indices in by_shape.values():
        for start in range(0, len(indices), codec.max_batch):
            batch = indices[start : start + codec.max_batch]
            outputs = runner(np.stack([encoded[index] for index in batch]))
            for row, index in enumerate(batch):
                rows = codec.part(outputs, row)
                answers[index] = codec.decode(rows, encoded[index], images[index])
    return [answers[index] for index in range(len(images))]


class CompiledDetector:
    def __init__(
        self, codec: Codec, runner: Runner, target: Target, trials: Sequence[Trial] = ()
    ) -> None:
        self.classes = codec.classes
        self.target = target
        self.trials = tuple(trials)
        self.tunable = False
        self._codec = codec
        self._runner = runner

    @cached_property
    def takes_any_size(self) -> bool:
        blank = np.zeros((8, 8, 3), np.uint8)
        return self._codec.encode(blank, 1).shape != self._codec.encode(blank, _HUGE_PX).shape

    def detect(self, images: Sequence[Image], side: int | None = None) -> list[Proposals]:
        return run_detector(self._codec, self._runner, images, side)

    def tune(self, images: Sequence[Image]) -> bool:
        return False
