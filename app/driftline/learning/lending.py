"""Lets a new camera start from the student of one that looks alike, whichever engine has it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from driftline.adaptation.examples import FrameExample
from driftline.adaptation.labels import kind_names
from driftline.adaptation.lighting import lighting_distances, lighting_of
from driftline.concurrency.tasks import in_thread
from driftline.domain.arrays import Floats
from driftline.domain.errors import NotFoundError, OutageError
from driftline.domain.pipeline import DetectStage
from driftline.execution.dispatcher import Steps
from driftline.inference.student import Weights
from driftline.inference.student_compiler import load_weights
from driftline.inference.student_objects import load_student
from driftline.learning.student_rounds import try_out
from driftline.learning.versions import Versions
from driftline.storage.reading import read_whole
from driftline.storage.store import Store

_TRIED = 4
"""Students that are tried, each on every frame, which must not hold up the first round for long."""
_WORTH_BORROWING = 0.5
"""The agreement that a stranger needs here. Below it, learning from nothing may well be quicker."""
_OFFER = "lends"
"""In a model's stored state, which every engine can read, while its camera runs."""


@dataclass(eq=False)
class Lending:
    """One camera's part in it."""

    _camera: str
    _stage: DetectStage
    _versions: Versions[Any]
    _store: Store
    _lending_here: set[str]
    """This engine's cameras that have a student to lend."""

    def offer(self, lightings: Floats) -> None:
        """Its serving student, which has learned under these."""
        self._lending_here.add(self._camera)
        offer = {"shape": self._shape, "lightings": lightings.round().astype(int).tolist()}
        if self._versions.state.get(_OFFER) != offer:
            self._versions.state[_OFFER] = offer
            self._versions.save()

    def withdraw(self) -> None:
        self._lending_here.discard(self._camera)
        if self._versions.state.pop(_OFFER, None):
            self._versions.save()

    async def nearest(self, frame: FrameExample) -> list[Weights]:
        """The students on offer that have learned under the lighting most like this frame's."""
        try:
            return await in_thread(self._read_nearest, frame)
        except OutageError:
            return []

    @property
    def _shape(self) -> str:
        """Students of the same shape find the same things."""
        return repr((self._stage.labels, kind_names(self._stage)))

    def _read_nearest(self, frame: FrameExample) -> list[Weights]:
        lighting = lighting_of(frame.pixels()[0])
        distances = {
            model.id: lighting_distances(lighting, np.array(offer["lightings"], np.float32)).min()
            for model, state in self._store.models.states()
            if (offer := state.get(_OFFER)) and offer["shape"] == self._shape
        }
        students = map(self._read_student, sorted(distances, key=distances.__getitem__))
        return list(islice(filter(None, students), _TRIED))

    def _read_student(self, model: str) -> Weights | None:
        with suppress(NotFoundError):  # Damaged, or purged meanwhile.
            if version := self._store.models.serving(model):
                data = read_whole(self._store.blobs, version.weights_key, load_weights)
                return load_student(data, self._stage)
        return None


def best_lender(
    students: Sequence[Weights], frames: Sequence[FrameExample], stage: DetectStage
) -> Steps[Weights | None]:
    """The one that does best on a new camera's first labels."""
    best = None
    to_beat = _WORTH_BORROWING
    for weights in students:
        tally, _ = yield from try_out(weights, frames, stage)
        if tally.count and tally.value >= to_beat:
            best = weights
            to_beat = tally.value
    return best
