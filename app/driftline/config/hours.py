"""A destination's weekly hours, as people write them."""

import re
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from driftline.config.names import quoted
from driftline.config.schema import ONE_OR_MORE, Schema, checked_by
from driftline.domain.errors import ConfigError
from driftline.domain.hours import DAY_END, DAY_START, DAYS, Period

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?|(24):(00)(?::00)?")
_DASH = re.compile(r"\s*[-–—−]\s*")
_MOST_PERIODS = 28
"""Four a day."""


def _check_time(written: str) -> str:
    if not _TIME.fullmatch(written):
        raise ConfigError(
            f"{quoted(written)} is not a time of day. Use the 24-hour clock, as in 06:30 or 22:00."
        )
    hour, minute, *_ = written.split(":")
    return f"{hour:0>2}:{minute}"


def _day(written: str) -> int:
    for index, name in enumerate(_DAY_NAMES):
        if len(written) >= len(DAYS[index]) and name.startswith(written.lower()):
            return index
    raise ConfigError(
        f"{quoted(written)} is not a day. Write {', '.join(DAYS)}, or a range such as mon-fri."
    )


def _days(written: str) -> list[str]:
    """One day, or a range, which may run over the end of the week."""
    ends = [_day(each) for each in _DASH.split(written, maxsplit=1)]
    count = (ends[-1] - ends[0]) % len(DAYS) + 1
    return [DAYS[(ends[0] + step) % len(DAYS)] for step in range(count)]


def _check_days(written: str) -> str:
    _days(written)
    return written


_Time: TypeAlias = Annotated[str, checked_by(_check_time)]
_Days: TypeAlias = Annotated[
    list[Annotated[str, checked_by(_check_days)]], Field(max_length=len(DAYS)), ONE_OR_MORE
]


class PeriodSchema(Schema):
    days: _Days = Field(default_factory=lambda: list(DAYS))
    start: _Time = DAY_START
    end: _Time = DAY_END

    @model_validator(mode="after")
    def _check_possible(self) -> "PeriodSchema":
        if not self.days:
            raise ValueError("These hours are on no day. Choose at least one.")
        if self.start == DAY_END:
            raise ValueError(f"No day has the time {DAY_END} to start at. Write {DAY_START}.")
        if self.start == self.end:
            raise ValueError(
                f"These hours start and end at {self.start}. "
                f"For a whole day, let them run from {DAY_START} to {DAY_END}."
            )
        return self

    def period(self) -> Period:
        named = {day for written in self.days for day in _days(written)}
        return Period(tuple(day for day in DAYS if day in named), self.start, self.end)


def _spelled_out(given: Any) -> Any:
    """`22:00-06:00` stands for those hours on every day."""
    if not isinstance(given, str):
        return given
    if len(times := _DASH.split(given)) != 2:
        raise ValueError(f"{quoted(given)} is not a span of hours. Write it as 22:00-06:00.")
    return {"start": times[0], "end": times[1]}


Hours: TypeAlias = Annotated[
    list[Annotated[PeriodSchema, BeforeValidator(_spelled_out)]],
    Field(max_length=_MOST_PERIODS),
    BeforeValidator(lambda given: [given] if isinstance(given, str | dict) else given),
]
