"""Hours and days as a viewer's clock has them."""

from datetime import datetime, time, timedelta
from typing import Annotated, Literal, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fastapi import Depends, Query

from driftline.api.fields import Text
from driftline.config.names import quoted
from driftline.domain.errors import ConfigError

Step: TypeAlias = Literal["hour", "day"]

MOST_STEPS = 1500


def _zone(tz: Annotated[Text, Query(description="Such as `Europe/Paris`.")] = "UTC") -> ZoneInfo:
    try:
        return ZoneInfo(tz)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(
            f"There is no time zone named {quoted(tz)}. Use a name such as Europe/Paris, or UTC."
        ) from None


Zone: TypeAlias = Annotated[ZoneInfo, Depends(_zone)]


def start_of(step: Step, at: float, zone: ZoneInfo) -> int:
    local = datetime.fromtimestamp(int(at), zone)
    if step == "hour":
        return int(at) - local.minute * 60 - local.second
    return int(datetime.combine(local.date(), time(), zone).timestamp())


def end_of(step: Step, at: float, zone: ZoneInfo) -> int:
    """A day on which the clocks change has 23 or 25 hours."""
    if step == "hour":
        later = start_of(step, at, zone) + 3600
        return later if (start := start_of(step, later, zone)) <= at else start
    tomorrow = datetime.fromtimestamp(int(at), zone).date() + timedelta(days=1)
    return int(datetime.combine(tomorrow, time(), zone).timestamp())


def edges(step: Step, since: float, until: float, zone: ZoneInfo) -> list[int]:
    """The start of each step that the range touches, and the end of the last."""
    found = [start_of(step, since, zone), end_of(step, since, zone)]
    while found[-1] < until:
        if len(found) > MOST_STEPS:
            raise ConfigError(
                f"That range has more than {MOST_STEPS} {step}s. Choose a shorter one"
                f"{', or step=day' if step == 'hour' else ''}."
            )
        found.append(end_of(step, found[-1], zone))
    return found
