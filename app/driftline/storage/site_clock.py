"""Follows the machine's clock across restarts, and says when its date is in doubt."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import delete, insert, select, update

from driftline.domain.ages import Cause, Period, doubtful_gaps
from driftline.domain.errors import OutageError
from driftline.storage.database import Database
from driftline.storage.health import ClockDoubt
from driftline.storage.tables import clock_periods

log = logging.getLogger(__name__)

_STEP_S = 5.0
"""A smaller step is drift, or a thread that was held up between two readings."""
_LONGEST_TICK_S = 600.0
"""After a longer silence, the machine is taken to have slept."""
_SAVE_EVERY_S = 60.0
_MOST_PERIODS = 500
"""More than a restart a day, for as long as counts are kept."""
_DAY_S = 86400
_WARN_FOR_S = _DAY_S
"""Of running. After that the gap still adds to no age, but storage is no longer in trouble."""
_STEADY_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_s() -> float:
    """A clock that nobody can set. Unlike `time.monotonic`, it runs while the machine sleeps."""
    return time.clock_gettime(_STEADY_CLOCK)


class SiteClock:
    """Thread-safe. One process ticks it, after `start`. Doubts go to the database's health."""

    def __init__(self, database: Database) -> None:
        self.periods: Sequence[Period] = ()
        """Oldest first. The last ends at the latest tick."""
        self._database = database
        self._lock = threading.Lock()
        self._stored: Sequence[Period] = ()
        self._keep_s = math.inf
        self._ticked_s: float | None = None
        self._saved_s = self._jumped_s = -math.inf
        self._offset_s = 0.0

    def start(self, keep_s: float) -> None:
        """A gap is a doubt if it is long beside `keep_s`, the age at which records go."""
        with self._lock:
            self.periods = ()
            self._keep_s = keep_s
            self._ticked_s = None
            self._saved_s = self._jumped_s = -math.inf

    def tick(self, now: float) -> None:
        """Call every few seconds with the clock's date."""
        with self._lock:
            steady = steady_s()
            self._offset_s = time.time() - steady
            periods = self.periods or self._load() or [Period(now, now, Cause.PAUSE)]
            ran_s = None if self._ticked_s is None else steady - self._ticked_s
            self.periods = _continued(periods, now, ran_s)
            self._ticked_s = steady
            is_broken = self.periods[-1].first_at != periods[-1].first_at
            if is_broken and ran_s is not None:
                self._jumped_s = steady
            if is_broken or abs(steady - self._saved_s) >= _SAVE_EVERY_S:
                self._saved_s = steady
                self._report()
                with suppress(OutageError):  # The quota has to work on a full disk.
                    self._save(self.periods)

    def confirm(self) -> None:
        """A person says that the date is right, so the time that the clock claims has passed."""
        with self._lock:
            doubted = {gap.period for gap in doubtful_gaps(self.periods, self._keep_s)}
            if doubted:
                periods = [
                    replace(period, cause=Cause.CONFIRMED) if place in doubted else period
                    for place, period in enumerate(self.periods)
                ]
                self._save(periods)
                self.periods = periods
                self._database.health.clock = None
                log.info("The clock was confirmed, so records age by their dates again.")

    def has_jumped_since_tick(self) -> bool:
        return abs(time.time() - steady_s() - self._offset_s) > _STEP_S

    def has_jumped_within(self, seconds: float) -> bool:
        """While this process was running."""
        return steady_s() - self._jumped_s < seconds

    def _report(self) -> None:
        health = self._database.health
        doubt = None
        gaps = doubtful_gaps(self.periods, self._keep_s)
        since = self.periods[gaps[-1].period :] if gaps else ()
        if since and sum(period.length_s for period in since) < _WARN_FOR_S:
            doubt = ClockDoubt(gaps[-1].size_s, _problem(gaps[-1].size_s, since[0]))
        if doubt and doubt != health.clock:
            log.warning("%s", doubt.problem)
        elif health.clock and not gaps:
            log.info("The clock is back in step. Records from meanwhile keep their wrong dates.")
        health.clock = doubt

    def _load(self) -> Sequence[Period]:
        with self._database.read() as connection:
            rows = connection.execute(select(clock_periods).order_by(clock_periods.c.number))
            self._stored = [Period(row.first_at, row.last_at, Cause(row.cause)) for row in rows]
        return self._stored

    def _save(self, periods: Sequence[Period]) -> None:
        rows = [
            {"number": n, "first_at": p.first_at, "last_at": p.last_at, "cause": p.cause.value}
            for n, p in enumerate(periods)
        ]
        with self._database.write() as connection:
            if self._stored and periods[:-1] == self._stored[:-1]:
                last = update(clock_periods).filter_by(number=len(rows) - 1)
                connection.execute(last.values(rows[-1]))
            else:
                connection.execute(delete(clock_periods))
                connection.execute(insert(clock_periods), rows)
        self._stored = periods


def _continued(periods: Sequence[Period], now: float, ran_s: float | None) -> list[Period]:
    """`ran_s` is the steady clock's time since the last tick. It is None after a start."""
    *earlier, last = periods
    is_step = abs(now - last.last_at - (ran_s or 0)) > _STEP_S
    is_awake = ran_s is not None and 0 <= ran_s <= _LONGEST_TICK_S
    if not is_step and (is_awake or ran_s is None):
        return [*earlier, replace(last, last_at=now)]
    if ran_s and is_awake:
        last = replace(last, last_at=last.last_at + ran_s)
    if len(earlier) >= _MOST_PERIODS:
        # Not the oldest, or a clock that flaps would push out all that is known of the past.
        earlier.remove(min(earlier[1:], key=lambda period: period.length_s))
    cause = Cause.JUMP if is_step and ran_s is not None else Cause.PAUSE
    return [*earlier, last, Period(now, now, cause)]


def _problem(size_s: float, period: Period) -> str:
    days = abs(size_s) / _DAY_S
    way = "ahead" if size_s > 0 else "back"
    size = f"{days:,.0f} days" if days >= 2 else f"{days * 24:.1f} hours"
    date = time.strftime("%Y-%m-%d %H:%M", time.localtime(period.first_at))
    when = " while Driftline was not running" if period.cause is Cause.PAUSE else ""
    return (
        f"The server's clock jumped {size} {way}{when}, to {date}. Retention distrusts the jump, "
        "and removes nothing sooner for it. Correct the clock, or confirm in the dashboard that "
        "it is right."
    )
