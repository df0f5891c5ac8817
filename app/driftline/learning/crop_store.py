"""A classifier's labelled crops: what people's answers do to them, and their place on the disk."""

import math
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from driftline.adaptation.crop_overruling import Overrulings
from driftline.adaptation.crop_pool import CropExample, CropPool
from driftline.domain.errors import NotFoundError
from driftline.learning.learner import HOLD_OUT_EVERY
from driftline.storage.blobs import BlobStore
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.reading import read_blob

_SAVE_EVERY_S = 60.0
_FIRST_HELD_OUT = 3
"""Early, so that a rare class soon has a say in which version serves."""


class CropStore:
    """It is saved only now and then, since people's answers are in the database too."""

    def __init__(self, blobs: BlobStore, disk: DiskQueue) -> None:
        self.pool = CropPool()
        self.overrulings = Overrulings()
        self._blobs = blobs
        self._disk = disk
        self._key = ""
        self._saved = self.pool.examples
        self._saved_at = time.monotonic()

    async def load(self, model: str) -> NotFoundError | None:
        """Returns why there is no file to go on from. The next `save` then writes one."""
        self._key = f"crops/{model}.npz"
        try:
            self.pool = await self._disk(read_blob, self._blobs, self._key, CropPool.from_bytes)
        except NotFoundError as error:
            self.pool = CropPool()
            self._saved = []
            self._saved_at = -math.inf
            return error
        self._saved = self.pool.examples
        return None

    def save(self, *, now: bool = False) -> None:
        due = now or time.monotonic() - self._saved_at > _SAVE_EVERY_S
        if due and self.pool.examples is not self._saved:
            self._saved = self.pool.examples
            self._saved_at = time.monotonic()
            pool = CropPool(self._saved)
            self._disk.later(lambda: self._blobs.put(self._key, pool.to_bytes()))

    def outdated(self, said: Mapping[int, set[str]]) -> set[int]:
        """The samples whose crops here do not carry the labels that their answers now give."""
        known: dict[int, set[str]] = {}
        for example in self.pool.examples:
            if example.sample is not None:
                known.setdefault(example.sample, set()).add(example.label)
        return {key for key in {*known, *said} if known.get(key, set()) != said.get(key, set())}

    def replace_answers(self, samples: Collection[int], made: Sequence[CropExample]) -> bool:
        """Put `made` in the place of what these samples taught. Says if anything changed."""
        before = self.pool.examples
        held_out = {e.sample: e.held_out for e in before if e.sample is not None}
        # A person outranks the teacher along the whole track.
        tracks = {example.track for example in made if example.track >= 0}
        self.pool.remove(lambda e: e.sample in samples or (e.sample is None and e.track in tracks))
        changed = bool(made) or len(self.pool.examples) < len(before)
        answers = {e.sample: e.label for e in self.pool.examples if e.sample is not None}
        counts = Counter(answers.values())
        for example in made:
            if example.sample is not None and example.sample not in held_out:
                counts[example.label] += 1
                is_drawn = counts[example.label] % HOLD_OUT_EVERY == _FIRST_HELD_OUT
                # Another camera's answer cannot say how well a version sees here.
                held_out[example.sample] = is_drawn and not np.isnan(example.place[0])
        self.pool.add([replace(e, held_out=held_out[e.sample or 0]) for e in made])
        return changed

    def is_held_out(self, example: CropExample) -> bool:
        return example.held_out and example.sample not in self.overrulings.samples

    def to_train_on(self, classes: Collection[str]) -> list[CropExample]:
        """With the teacher's labels as it gave them."""
        return [e for e in self.pool.examples if e.label in classes and not self.is_held_out(e)]

    def trusted(self, condition: int) -> list[CropExample]:
        here = (e for e in self.pool.examples if e.condition in (0, condition))
        return [example for example in here if self.is_held_out(example)]
