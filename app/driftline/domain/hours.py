"""The hours of the week in which a destination is sent events."""

from dataclasses import dataclass
from datetime import datetime

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY_START = "00:00"
DAY_END = "24:00"


@dataclass(frozen=True, slots=True)
class Period:
    """As a wall clock shows it, so it follows daylight saving. Times are written `HH:MM`."""

    days: tuple[str, ...] = DAYS
    """Those on which it starts."""
    start: str = DAY_START
    end: str = DAY_END
    """The first minute that is outside it. One that is before `start` is on the next day."""

    def holds(self, local: datetime) -> bool:
        clock = f"{local:%H:%M}"
        starts_today = DAYS[local.weekday()] in self.days
        if self.start < self.end:
            return starts_today and self.start <= clock < self.end
        started_yesterday = DAYS[local.weekday() - 1] in self.days
        return (starts_today and clock >= self.start) or (started_yesterday and clock < self.end)
