"""One version of a classifier: a head on each of the trunk's exits."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from driftline.adaptation.agreement import Tally
from driftline.adaptation.ridge import ColourKernel, Head
from driftline.domain.arrays import Floats

_MEMORY_LABELS = 400
"""An exit's accuracy reflects about this many of the latest labels."""
_ENOUGH_LABELS = 60  # On fewer, a deeper and costlier exit may lead by luck.


@dataclass(frozen=True, slots=True, eq=False)
class Heads:
    classes: tuple[str, ...]
    exits: tuple[Head, ...]
    """A stage that sees colours has only the first."""

    def predict(self, exit: int, features: Floats, places: Floats) -> list[str]:
        best = self.exits[exit].probabilities(features, places).argmax(axis=1)
        return [self.classes[index] for index in best]

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        kernel = self.exits[0].colours
        np.savez(
            buffer,
            classes=np.array(self.classes),
            matrices=np.concatenate([head.matrix for head in self.exits]),
            rows=[len(head.matrix) for head in self.exits],
            biases=np.stack([head.bias for head in self.exits]),
            **({f"colour_{key}": value for key, value in asdict(kernel).items()} if kernel else {}),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Heads:
        with np.load(io.BytesIO(data)) as file:
            matrices = np.split(file["matrices"], np.cumsum(file["rows"])[:-1])
            heads = list(map(Head, matrices, file["biases"]))
            if "block" in file and file["block"].size:
                heads.pop()  # An older release stored a fine-tuned block, with its head last.
            if "colour_gain" in file:
                gain = float(file["colour_gain"])
                kernel = ColourKernel(file["colour_centres"], gain, file["colour_matrix"])
                heads[0] = replace(heads[0], colours=kernel)
            return cls(tuple(file["classes"].tolist()), tuple(heads))


class ExitScores:
    """How well each exit does on labels that it has not trained on."""

    def __init__(self, exits: int) -> None:
        self._tallies = [Tally()] * exits

    def observe(self, tallies: Sequence[Tally]) -> None:
        keep = math.exp(-tallies[0].count / _MEMORY_LABELS)
        self._tallies = [
            Tally(old.right * keep, old.wrong * keep) + new
            for old, new in zip(self._tallies, tallies, strict=True)
        ]

    def worth_serving(self) -> dict[int, float]:
        """The first exit, and each deeper one that beats those before it by more than chance."""
        offered = {0: self._tallies[0].value}
        for exit, tally in enumerate(self._tallies):
            if tally.count >= _ENOUGH_LABELS and tally.score().interval[0] > max(offered.values()):
                offered[exit] = tally.value
        return offered

    @property
    def best(self) -> int:
        return max(self.worth_serving())
