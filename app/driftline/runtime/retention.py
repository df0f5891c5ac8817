"""Keeps what is stored within an age and a quota.

It can remove only what `_removers` lists. People's answers, the frames and crops that models
learn from, serving, pending, pinned and banked versions, and the outbox are not among that.
"""

import logging
import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from driftline.adaptation.bank import Bank
from driftline.domain.errors import ConfigError
from driftline.runtime.threads import in_thread, log_failure
from driftline.storage.event_pruning import EventPruning
from driftline.storage.folder_blobs import FOLDER_NAME, is_held
from driftline.storage.health import Space
from driftline.storage.store import Store
from driftline.storage.strays import sweep

log = logging.getLogger(__name__)

KEEP_DAYS = 30.0

_MINUTE, _HOUR, _DAY, _WEEK = 60, 3600, 86400, 7 * 86400
_ORDER = (
    *((kind, age_s) for age_s in (_WEEK, _DAY) for kind in ("snapshots", "history", "samples")),
    ("versions", 0),
    ("events", _WEEK),
    *((kind, _HOUR) for kind in ("snapshots", "history", "samples")),
    ("samples", 10 * _MINUTE),
    ("snapshots", _MINUTE),
    ("events", _DAY),
)
"""What makes way under the quota, oldest first within each step, and the age that is spared."""
_FOR_FREE_SPACE = _ORDER[:6]
"""Something else may be filling the disk, so that costs no event and nothing of the last day."""
_BRINK, _CLEAR = 0.2, 0.4
"""Shares of the space that should stay free. A full disk would stop the alerts, so from the first
to the second, snapshots older than an hour go as well."""
_HIGH, _LOW = 0.9, 0.85
"""Trimming begins and ends at these shares of the quota. The rest is for what comes meanwhile."""
_FREE_SHARE, _MOST_FREE_BYTES = 0.05, 500 * 10**6
_EVERY_S = 10.0
_PROBE_EVERY_S = 1.0
_BATCH = 500
_SPARE_VERSIONS = 2
_USES = {
    "events": "snapshots",
    "frames": "labelling",
    "weights": "models",
    "conditions": "models",
    "replay": "training",
    "crops": "training",
}


@dataclass(frozen=True, slots=True)
class Limits:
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
async def retaining(store: Store, limits: Limits) -> AsyncIterator[None]:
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

    def __init__(self, store: Store, limits: Limits) -> None:
        self.stopping = threading.Event()
        self._store, self._limits, self._health = store, limits, store.health
        events = self._events = EventPruning(store.database, store.blobs)
        self._removers: dict[str, Callable[[float, int], int]] = {
            "snapshots": events.drop_snapshots,
            "events": events.drop_events,
            "history": store.history.prune,
            "samples": store.samples.prune,
            "versions": self._drop_spare_versions,
        }
        self._done_at: dict[str, float] = {}
        self._health.space = Space(limits.keep_days or None, limits.quota_bytes)

    def keep_up(self) -> None:
        due = 0.0
        while True:
            if self._health.outage:
                _attempt(self._store.probe)
            if (began := time.monotonic()) >= due:
                _attempt(lambda: self.tidy(time.time()))
                # A large site is measured less often, so that this stays a small part of the load.
                due = time.monotonic() + min(max(_EVERY_S, 20 * (time.monotonic() - began)), 300)
            if self.stopping.wait(_PROBE_EVERY_S):
                return

    def tidy(self, now: float) -> None:
        try:
            if self._bytes_to_free(_BRINK) > 0:  # First, since every other chore needs to write.
                self._leave_the_brink(now)
            if self._limits.keep_days and self._is_due("age", now, 10 * _MINUTE):
                self._expire(now - self._limits.keep_days * _DAY)
            if self._is_due("sweep", now, _DAY):
                self._sweep(now)
            if quota := self._limits.quota_bytes:
                self._meet(quota, now)
            if self._lacking_bytes(1) > 0:
                self._trim(_FOR_FREE_SPACE, now, self._bytes_to_free)
        finally:
            self._report()

    def _leave_the_brink(self, now: float) -> None:
        """With no space at all, SQLite cannot even record a removal. So here the files go first."""
        steps, before = self._events.delete_pictures(now - _HOUR, limit=8), 0.0
        while self._bytes_to_free(_CLEAR) > 0 and (reached := next(steps, None)):
            before = reached
        self._remove("snapshots", before)

    def _expire(self, before: float) -> None:
        if sum([self._remove(kind, before) for kind in ("events", "history", "samples")]):
            self._store.database.reclaim()

    def _sweep(self, now: float) -> None:
        banks = (state for _, state in self._store.models.states() if "active" in state)
        pictures = {c.image_key or "" for b in banks for c in Bank.from_json(b).conditions.values()}
        # A younger blob may be about to get its row.
        for count in sweep(self._store, now - _HOUR, pictures):
            self._health.removed["strays"] += count
            if self.stopping.is_set():
                return

    def _meet(self, quota: int, now: float) -> None:
        database = self._store.database
        if sum(self._usage().values()) > _HIGH * quota:
            database.reclaim()
            self._trim(_ORDER, now, lambda: self._needed_bytes() - _LOW * quota)
            if sum(self._usage().values()) > quota and self._is_due("compact", now, _HOUR):
                database.compact()

    def _trim(
        self, order: tuple[tuple[str, int], ...], now: float, excess_bytes: Callable[[], float]
    ) -> None:
        excess = excess_bytes()
        for kind, age_s in order:
            count = 8
            while excess > 0 and (removed := self._remove(kind, now - age_s, count)):
                self._store.database.reclaim()
                before, excess = excess, excess_bytes()
                # Measuring is the slow part, so each round aims at what is left to free.
                count = math.ceil(min(excess * count / max(before - excess, 1), 8 * removed))

    def _remove(self, kind: str, before: float, most: float = math.inf) -> int:
        """In short transactions, between which other writers get their turn."""
        total = 0
        while total < most and not self.stopping.wait(0.002):
            removed = self._removers[kind](before, int(min(most - total, _BATCH)))
            if not removed:
                break
            total += removed
            self._health.removed[kind] += removed
        return total

    def _drop_spare_versions(self, _before: float, limit: int) -> int:
        models, count = self._store.models, 0
        for model, state in models.states():
            if count < limit and not model.pinned and "active" not in state:
                banked = {notes.get("version") for notes in state.get("conditions", {}).values()}
                count += len(models.prune(model.id, newest=_SPARE_VERSIONS, keep=banked))
        return count

    def _needed_bytes(self) -> int:
        return self._store.database.row_bytes() + sum(self._store.blobs.usage().values())

    def _usage(self) -> dict[str, int]:
        usage = Counter(dict.fromkeys(("database", *_USES.values(), "other"), 0))
        for folder, size in self._store.blobs.usage().items():
            usage[_USES.get(folder, "other")] += size
        inside = usage.total() if self._store.database_url else 0
        usage["database"] = max(self._store.database.file_bytes() - inside, 0)
        return dict(usage)

    def _bytes_to_free(self, margin: float = 1.2) -> float:
        # A running backup holds on to what is removed, and may itself be what fills the disk.
        lacking = self._lacking_bytes(margin)
        return 0 if lacking > 0 and is_held(self._store.data_dir / FOLDER_NAME) else lacking

    def _lacking_bytes(self, margin: float) -> float:
        """How far the data folder's disk is below the space that should stay free."""
        if self._store.database_url:
            return 0
        disk = shutil.disk_usage(self._store.data_dir)
        return margin * min(_FREE_SHARE * disk.total, _MOST_FREE_BYTES) - disk.free

    def _report(self) -> None:
        store, usage, quota = self._store, self._usage(), self._limits.quota_bytes
        free = None if store.database_url else shutil.disk_usage(store.data_dir).free
        used, warning = sum(usage.values()), None
        if quota and used > quota > self._needed_bytes() / _HIGH:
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
        elif free is not None and self._lacking_bytes(1) > 0:
            warning = (
                f"The data folder's disk has {_shown(free)} left, so snapshots and charts are "
                "removed early. Free some space."
            )
        if warning and not self._health.space.warning:
            log.warning("%s", warning)
        self._health.space = Space(self._limits.keep_days or None, quota, free, usage, warning)

    def _is_due(self, chore: str, now: float, every_s: float) -> bool:
        is_due = abs(now - self._done_at.get(chore, -math.inf)) >= every_s
        if is_due:
            self._done_at[chore] = now
        return is_due


def _attempt(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Exception as error:
        log_failure(error)


def _shown(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.2f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.1f} MB"
