"""Keeps what is stored within an age and a quota.

It can remove only what `_removers` lists. People's answers, the frames and crops that models
learn from, serving, pending, pinned and banked versions, and the outbox are not among that.
Ages come from the site's record of its clock, so that a wrong date makes nothing older.
"""

import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from driftline.concurrency.tasks import in_thread, log_failure
from driftline.domain.ages import Dates, not_younger, surely_older
from driftline.domain.errors import ConfigError
from driftline.storage.event_pruning import EventPruning
from driftline.storage.health import Space
from driftline.storage.question_pruning import drop_questions
from driftline.storage.store import Store
from driftline.storage.strays import sweep
from driftline.storage.use import StorageUse

log = logging.getLogger(__name__)

KEEP_DAYS = 30.0
COUNTS_KEPT_DAYS = 400
"""Enough to set a month beside the same month of the year before."""

_MINUTE = 60
_HOUR = 3600
_DAY = 86400
_WEEK = 7 * 86400
_OLD = tuple(
    (kind, age_s) for age_s in (_WEEK, _DAY) for kind in ("snapshots", "history", "samples")
)
_ORDER = (
    ("clips", _HOUR),
    *_OLD,
    ("versions", 0),
    ("clips", _MINUTE),
    ("events", _WEEK),
    *((kind, _HOUR) for kind in ("snapshots", "history", "samples")),
    ("samples", 10 * _MINUTE),
    ("snapshots", _MINUTE),
    ("events", _DAY),
)
"""What makes way under the quota, oldest first within each step, and the age that is spared."""
_FOR_FREE_SPACE = (("clips", _DAY), *_OLD)
"""Something else may be filling the disk, so that costs no event and nothing of the last day."""
_BRINK = 0.2
_CLEAR = 0.4
"""Shares of the space that should stay free. A full disk would stop the alerts, so from the first
to the second, any clip goes as well, and then snapshots older than an hour."""
TRIM_ABOVE = 0.9
TRIM_TO = 0.85
"""Trimming begins and ends at these shares of the quota. The rest is for what comes meanwhile."""
_EVERY_S = 10.0
_PROBE_EVERY_S = 1.0
_BATCH = 500
_SPARE_VERSIONS = 2


@dataclass(frozen=True, slots=True)
class RetentionLimits:
    keep_days: float = KEEP_DAYS
    """0 keeps everything for ever."""
    quota_gb: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.keep_days < math.inf:
            raise ConfigError("--keep-days must be a number of days, or 0 to keep everything.")
        if self.quota_gb is not None and not 0.001 <= self.quota_gb <= 1e9:
            raise ConfigError("--quota-gb must be at least 0.001. Leave it out to have no quota.")

    @property
    def quota_bytes(self) -> int | None:
        return None if self.quota_gb is None else round(self.quota_gb * 1e9)


@asynccontextmanager
async def retaining(store: Store, limits: RetentionLimits) -> AsyncIterator[None]:
    """On a thread of its own, so that the engine's writes never queue behind a long sweep."""
    retention = Retention(store, limits)
    thread = threading.Thread(target=retention.keep_up, name="driftline-retention", daemon=True)
    thread.start()
    try:
        yield
    finally:
        retention.stopping.set()
        await in_thread(thread.join, 10)


class Retention:
    """Every method blocks. What it finds and removes goes to the store's health."""

    def __init__(self, store: Store, limits: RetentionLimits) -> None:
        self.stopping = threading.Event()
        self._store = store
        self._limits = limits
        self._health = store.health
        self._clock = store.clock
        self._use = StorageUse(store)
        self._clock.start((limits.keep_days or KEEP_DAYS) * _DAY)
        events = self._events = EventPruning(store.database, store.blobs)
        self._removers: dict[str, Callable[[float, int, float], int]] = {
            "clips": store.clips.prune,
            "snapshots": events.drop_snapshots,
            "events": events.drop_events,
            "history": store.history.prune,
            "samples": partial(drop_questions, store),
            "versions": self._drop_spare_versions,
        }
        self._done_at: dict[str, float] = {}
        self._health.space = Space(limits.keep_days or None, limits.quota_bytes)

    def keep_up(self) -> None:
        due = 0.0
        doubt = None
        while True:
            if self._health.outage:
                _attempt(self._store.probe)
            _attempt(lambda: self._clock.tick(time.time()))
            if doubt and not self._health.clock:  # What a person has confirmed takes effect now.
                self._done_at.clear()
            doubt = self._health.clock
            if (began := time.monotonic()) >= due:
                _attempt(lambda: self.tidy(time.time()))
                # A large site is measured less often, so that this stays a small part of the load.
                due = time.monotonic() + min(max(_EVERY_S, 20 * (time.monotonic() - began)), 300)
            if self.stopping.wait(_PROBE_EVERY_S):
                return

    def tidy(self, now: float) -> None:
        """`now` is the date on the machine's clock."""
        try:
            self._clock.tick(now)
            if self._use.bytes_to_free(_BRINK) > 0:  # First: every other task needs to write.
                self._leave_the_brink()
            if self._is_due("age", now, 10 * _MINUTE):
                self._expire()
            # Just after a jump, a blob that is about to get its row may look old.
            if not self._clock.has_jumped_within(_HOUR) and self._is_due("sweep", now, _DAY):
                self._sweep(now)
            if quota := self._limits.quota_bytes:
                self._meet(quota, now)
            if self._use.lacking_bytes(1) > 0:
                self._trim(_FOR_FREE_SPACE, self._use.bytes_to_free)
            self._trim((("clips", _HOUR),), self._use.excess_clip_bytes)
        finally:
            self._report()

    def _leave_the_brink(self) -> None:
        """With no space at all, SQLite cannot even record a removal. So here the files go first."""
        clips = self._delete_files(self._store.clips.delete_files, 0)
        snapshots = self._delete_files(
            lambda before, since: self._events.delete_pictures(before, 8, since), _HOUR
        )
        self._remove("clips", clips)
        self._remove("snapshots", snapshots)

    def _delete_files(
        self, delete: Callable[[float, float], Iterator[float]], age_s: float
    ) -> list[Dates]:
        """Returns the dates whose rows are left without their files."""
        bare = []
        for since, before in not_younger(self._clock.periods, age_s):
            steps = delete(before, since)
            until = since
            while self._use.bytes_to_free(_CLEAR) > 0 and (reached := next(steps, None)):
                until = reached
            bare.append(Dates(since, until))
        return bare

    def _expire(self) -> None:
        periods = self._clock.periods
        keep_days = self._limits.keep_days
        for since, before in surely_older(periods, COUNTS_KEPT_DAYS * _DAY):
            self._store.events.counts.prune(before, since)
        old = surely_older(periods, keep_days * _DAY) if keep_days else []
        if sum([self._remove(kind, old) for kind in ("clips", "events", "history", "samples")]):
            self._store.database.reclaim()

    def _sweep(self, now: float) -> None:
        # A younger blob may be about to get its row.
        for count in sweep(self._store, now - _HOUR):
            self._health.removed["strays"] += count
            if self._must_stop():
                return

    def _meet(self, quota: int, now: float) -> None:
        database = self._store.database
        use = self._use
        if sum(use.by_use().values()) > TRIM_ABOVE * quota:
            database.reclaim()
            self._trim(_ORDER, lambda: use.needed_bytes() - TRIM_TO * quota)
            if sum(use.by_use().values()) > quota and self._is_due("compact", now, _HOUR):
                database.compact()

    def _trim(self, order: tuple[tuple[str, int], ...], excess_bytes: Callable[[], float]) -> None:
        excess = excess_bytes()
        for kind, age_s in order:
            count = 8
            old = not_younger(self._clock.periods, age_s)
            while excess > 0 and (removed := self._remove(kind, old, count)):
                self._store.database.reclaim()
                before, excess = excess, excess_bytes()
                # Measuring is the slow part, so each round aims at what is left to free.
                count = math.ceil(min(excess * count / max(before - excess, 1), 8 * removed))

    def _remove(self, kind: str, dates: Iterable[Dates], most: float = math.inf) -> int:
        """In short transactions, between which other writers get their turn."""
        total = 0
        for since, before in dates:
            while total < most and not self._must_stop():
                removed = self._removers[kind](before, int(min(most - total, _BATCH)), since)
                if not removed:
                    break
                total += removed
                self._health.removed[kind] += removed
        return total

    def _must_stop(self) -> bool:
        """After a jump, new records may bear the very dates that are being removed."""
        return self.stopping.wait(0.002) or self._clock.has_jumped_since_tick()

    def _drop_spare_versions(self, _before: float, limit: int, _since: float) -> int:
        models = self._store.models
        count = 0
        for model, state in models.states():
            if count < limit and not model.pinned and "active" not in state:
                banked = {notes.get("version") for notes in state.get("conditions", {}).values()}
                count += len(models.prune(model.id, newest=_SPARE_VERSIONS, keep=banked))
        return count

    def _report(self) -> None:
        usage = self._use.by_use()
        free = self._use.free_bytes()
        quota = self._limits.quota_bytes
        used = sum(usage.values())
        warning = None
        if quota and used > quota > self._use.needed_bytes() / TRIM_ABOVE:
            warning = (
                f"Storage takes {_shown(used)}, over its quota of {_shown(quota)}, until the "
                "database gives back the space of what was removed. That is tried every hour."
            )
        elif quota and used > quota:
            warning = (
                f"Storage takes {_shown(used)}, and its quota of {_shown(quota)} cannot be met: "
                "what is left is people's labels, models, what they learn from, and the latest "
                "records. Raise --quota-gb."
            )
        elif free is not None and self._use.lacking_bytes(1) > 0:
            warning = (
                f"The data folder's disk has {_shown(free)} left, so clips, snapshots and charts "
                "are removed early. Free some space."
            )
        if warning and not self._health.space.warning:
            log.warning("%s", warning)
        self._health.space = Space(self._limits.keep_days or None, quota, free, usage, warning)

    def _is_due(self, task: str, now: float, every_s: float) -> bool:
        is_due = abs(now - self._done_at.get(task, -math.inf)) >= every_s
        if is_due:
            self._done_at[task] = now
        return is_due


def _attempt(task: Callable[[], None]) -> None:
    try:
        task()
    except Exception as error:
        log_failure(error)


def _shown(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.2f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"
