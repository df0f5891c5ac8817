"""How old a dated record is, on a machine whose clock may have been wrong.

A site's past is a list of periods, in each of which its clock ran steadily. The time within a
period really passed. The gap between two periods is only what the clock claims, so it adds to no
record's age, unless it is a short stop or a person has confirmed it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

_HOUR_S = 3600
_ORDINARY_SHARE = 0.1
"""A stop up to this share of an age counts towards it: a weekend, when a month is kept."""
_SETTLED_S = _HOUR_S
"""It counts only after this much running, by when a clock that booted wrong has been set."""
_MARGIN_S = 120
"""Records may be dated this far outside their period, whose end is stored once a minute."""
_AHEAD_S = 24 * _HOUR_S
"""Dates this far ahead are new too, since another node's clock may lead this one's."""
_RETURN_SHARE = 0.1
"""A gap undoes earlier ones if less than this share of it is left over."""


class Cause(StrEnum):
    """Of the gap before a period."""

    PAUSE = "pause"
    """The server was stopped, or its machine slept."""
    JUMP = "jump"
    CONFIRMED = "confirmed"
    """Either of those, and a person has said that the new date is right."""


@dataclass(frozen=True, slots=True)
class Period:
    first_at: float
    last_at: float
    cause: Cause

    @property
    def length_s(self) -> float:
        return max(self.last_at - self.first_at, 0)


class Dates(NamedTuple):
    since: float
    before: float


class Gap(NamedTuple):
    period: int
    """The place of the one that follows it."""
    size_s: float


def surely_older(periods: Sequence[Period], age_s: float) -> list[Dates]:
    """The dates of records that are known to have that age, earliest first."""
    *_, oldest = _shown_lately(periods, age_s)
    before = min(oldest.since, periods[-1].last_at - age_s)
    # A period whose dates lay in the future grows old like any other.
    known = _joined([Dates(-math.inf, before), *map(_with_margins, periods)])
    return [
        Dates(max(one.since, other.since), min(one.before, other.before))
        for one in not_younger(periods, age_s)
        for other in known
        if one.since < other.before and other.since < one.before
    ]


def not_younger(periods: Sequence[Period], age_s: float) -> list[Dates]:
    """Also the dates that tell nothing of a record's age, for when something has to go."""
    now = periods[-1].last_at
    young = _joined([*_shown_lately(periods, age_s), Dates(now - age_s, now + _AHEAD_S)])
    edges = [-math.inf, *(edge for dates in young for edge in dates), math.inf]
    return [Dates(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]


def doubtful_gaps(periods: Sequence[Period], age_s: float) -> list[Gap]:
    """Those that matter to that age, and that were neither undone nor confirmed. Oldest first."""
    gaps: list[Gap] = []
    for place, (earlier, period) in enumerate(pairwise(periods), 1):
        size_s = period.first_at - earlier.last_at
        cause = period.cause
        for first in reversed(range(len(gaps))):
            left_s = size_s + sum(gap.size_s for gap in gaps[first:])
            if abs(left_s) < _RETURN_SHARE * abs(size_s):
                # What is left over is the stop, if the machine booted with the wrong date.
                gaps = gaps[:first]
                size_s = left_s
                cause = Cause.PAUSE
                break
        is_short_stop = cause is Cause.PAUSE and 0 < size_s <= _ORDINARY_SHARE * age_s
        if period.cause is Cause.CONFIRMED:
            gaps = []
        elif abs(size_s) > _HOUR_S and not is_short_stop:
            gaps.append(Gap(place, size_s))
    return gaps


def _shown_lately(periods: Sequence[Period], age_s: float) -> Iterator[Dates]:
    """What the clock showed during the last `age_s` of time that counts, going backwards."""
    left_s = age_s
    ran_s = 0.0
    period = periods[-1]
    for earlier in reversed(periods[:-1]):
        if left_s <= period.length_s:
            break
        yield _with_margins(period)
        left_s -= period.length_s
        ran_s += period.length_s
        gap_s = period.first_at - earlier.last_at
        is_short_stop = period.cause is Cause.PAUSE and gap_s <= _ORDINARY_SHARE * age_s
        is_believed = period.cause is Cause.CONFIRMED or (is_short_stop and ran_s >= _SETTLED_S)
        if gap_s > 0 and is_believed:
            yield Dates(period.first_at - min(gap_s, left_s), period.first_at)
            if left_s <= gap_s:
                return
            left_s -= gap_s
        period = earlier
    yield Dates(period.last_at - left_s, period.last_at + _MARGIN_S)


def _with_margins(period: Period) -> Dates:
    return Dates(period.first_at - _MARGIN_S, period.last_at + _MARGIN_S)


def _joined(ranges: Iterable[Dates]) -> list[Dates]:
    joined: list[Dates] = []
    for dates in sorted(ranges):
        if joined and dates.since <= joined[-1].before:
            joined[-1] = Dates(joined[-1].since, max(joined[-1].before, dates.before))
        else:
            joined.append(dates)
    return joined
