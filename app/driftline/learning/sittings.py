"""A sitting is a run of answers about one camera, with no long break."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from driftline.domain.samples import Sample
from driftline.domain.versions import Version, VersionState
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.samples import Samples

BREAK_S = 1800.0
"""Longer than a coffee, and shorter than lunch."""
_MOST_ANSWERS = 300
"""A sitting is judged by its latest so many, which bounds the work."""


@dataclass(frozen=True, slots=True)
class Sitting:
    """Plain JSON, kept in a model's state."""

    began_at: float
    last_at: float
    before: dict[str, int]
    """The version of each condition when it began. That of condition 0 served."""
    was_trusted: bool
    """Whether a student had ever served in the teacher's place."""


@dataclass(frozen=True)
class Sittings:
    """It goes by the stored answers, so those given while the camera was paused count too."""

    _camera: str
    _samples: Samples
    _disk: DiskQueue

    async def last(
        self,
        known: Sitting | None,
        noted: Mapping[str, int],
        versions: Callable[[], Awaitable[Sequence[Version]]],
        was_trusted: bool,
    ) -> Sitting | None:
        """The `known` one, which may have gone on, or a new one that the `noted` versions began."""
        latest = await self._answered(1)
        last_at = latest[0].answered_at if latest else None
        if last_at is None or (known and last_at <= known.last_at):
            return known
        start = last_at
        if known is None or last_at - known.last_at > BREAK_S:
            start = _began_at(await self._answered(_MOST_ANSWERS) or latest)
        if known and start - known.last_at <= BREAK_S:
            return replace(known, last_at=last_at)
        return Sitting(
            start, last_at, _versions_before(start, noted, await versions()), was_trusted
        )

    async def answers_of(self, sitting: Sitting) -> list[Sample]:
        answered = await self._answered(_MOST_ANSWERS)
        return [sample for sample in answered if (sample.answered_at or 0) >= sitting.began_at]

    async def _answered(self, latest: int) -> list[Sample]:
        return await self._disk(self._samples.answered, self._camera, None, latest)


def _began_at(answered: Sequence[Sample]) -> float:
    """When the last run of these began. They are in the order of their answers."""
    times = [sample.answered_at or 0.0 for sample in answered]
    breaks = [now for last, now in pairwise(times) if now - last > BREAK_S]
    return breaks[-1] if breaks else times[0]


def _versions_before(
    moment: float, noted: Mapping[str, int], newest_first: Sequence[Version]
) -> dict[str, int]:
    """The `noted` versions. In place of one that is too new, the last before it."""
    served = (VersionState.SERVING, VersionState.RETIRED)
    older = [v for v in newest_first if v.created_at < moment and v.state in served]
    before = {}
    for condition, number in noted.items():
        same = [v for v in older if v.number == number]
        if found := same or [v for v in older if int(condition) in (0, v.condition)]:
            before[condition] = found[0].number
    return before
