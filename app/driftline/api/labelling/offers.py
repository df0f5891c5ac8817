"""Chooses the samples to put before one person."""

import io
import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from starlette.concurrency import run_in_threadpool

from driftline.api.labelling.reservations import Person, Reservations
from driftline.api.labelling.similar import largest_group
from driftline.domain.errors import NotFoundError
from driftline.domain.samples import Reason, Sample, SampleKind
from driftline.domain.status import CameraStatus
from driftline.media.pictures import read_header
from driftline.storage.reading import read_blob
from driftline.storage.samples import Askable
from driftline.storage.store import Store

_GROUPED_AT_ONCE = 600
"""Two cameras' full queues."""
_RESERVED_BY_A_PROGRAM = 12
"""About what it answers before a reservation ends, at a person's pace."""

_Choice: TypeAlias = Callable[[list[Sample], int], list[Sample]]
"""Picks from the samples that are free, given the person's fair share of all."""


@dataclass(frozen=True, slots=True)
class Asker:
    person: Person
    may_answer: bool
    showing: Collection[int]
    without: Collection[int]


def askable(cameras: Iterable[CameraStatus]) -> Askable:
    stages = [(camera.spec.name, stage) for camera in cameras for stage in camera.stages]
    return Askable(
        [
            (name, stage.name)
            for name, stage in stages
            if stage.kind == "classify" and stage.classes
        ],
        {(name, stage.name): stage.classes for name, stage in stages if stage.kind == "detect"},
    )


@dataclass(frozen=True, slots=True)
class Offers:
    _store: Store
    _reservations: Reservations
    _asker: Asker
    _askable: Askable
    _camera: str | None

    async def queue(self, limit: int) -> list[Sample]:
        def choose(free: list[Sample], share: int) -> list[Sample]:
            showing = sum(sample.id in self._asker.showing for sample in free)
            return free[: min(limit, max(share, showing))]

        return await self._offer(limit, choose, only=None)

    async def similar(self, limit: int) -> list[Sample]:
        """The group that is showing, for as long as the person looks at it, or else a new one."""

        def choose(free: list[Sample], _share: int) -> list[Sample]:
            # Audits are left out: people label the easy crops of a grid, which would flatter.
            crops = [
                sample
                for sample in free
                if sample.question.kind is SampleKind.CROP
                and sample.question.reason is not Reason.AUDIT
            ]
            return crops if self._asker.showing else largest_group(crops, limit)

        return await self._offer(_GROUPED_AT_ONCE, choose, only=self._asker.showing or None)

    async def _offer(
        self, limit: int, choose: _Choice, only: Collection[int] | None
    ) -> list[Sample]:
        person = self._asker.person
        checked = set(self._reservations.of(person))
        lost: set[int] = set()
        while True:
            reserved = self._reservations.of_others(person, time.monotonic())
            more = sum(map(len, reserved.values()))
            waiting = await run_in_threadpool(self._waiting, limit + more, only, lost)
            # Nothing is awaited between choosing and reserving.
            chosen = choose(*self._free(waiting))
            if self._asker.may_answer:
                kept = chosen if person.is_page else chosen[:_RESERVED_BY_A_PROGRAM]
                self._reservations.reserve(person, (sample.id for sample in kept), time.monotonic())
            unchecked = [sample for sample in chosen if sample.id not in checked]
            if not (missing := await run_in_threadpool(self._without_picture, unchecked)):
                return chosen
            checked |= {sample.id for sample in unchecked}
            lost |= missing

    def _waiting(self, limit: int, only: Collection[int] | None, lost: set[int]) -> list[Sample]:
        """What is showing comes first, however much has overtaken it."""

        def fetch(only: Collection[int] | None, without: Collection[int]) -> list[Sample]:
            return self._store.samples.queue(
                self._camera, None, limit, askable=self._askable, only=only, without=without
            )

        showing = self._asker.showing
        first = fetch(showing, lost) if showing else []
        return first if only else first + fetch(None, {*showing, *self._asker.without, *lost})

    def _free(self, waiting: list[Sample]) -> tuple[list[Sample], int]:
        """The samples that this person may have, best first, and their share of all."""
        asker = self._asker
        reserved = self._reservations.of_others(asker.person, time.monotonic())
        pages = [ids for person, ids in reserved.items() if person.is_page]
        taken = frozenset[int]().union(*reserved.values()).difference(asker.showing)
        ranked = sorted(waiting, key=lambda sample: sample.id in taken)
        if not (asker.person.is_page and asker.may_answer):
            return ranked, len(ranked)
        free = [sample for sample in ranked if not any(sample.id in ids for ids in pages)]
        return free, math.ceil(len(waiting) / (len(pages) + 1))

    def _without_picture(self, samples: Sequence[Sample]) -> set[int]:
        """Nobody can answer these, so they leave the queue."""
        missing = set()
        for sample in samples:
            try:
                read_blob(self._store.blobs, sample.question.image_key, _header)
            except NotFoundError:
                missing.add(sample.id)
        if missing:
            self._store.samples.skip_all(missing)
        return missing


def _header(jpeg: bytes) -> object:
    return read_header(io.BytesIO(jpeg))
