"""Whether storage is working. It is kept in memory, so it can be asked when nothing else can."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from driftline.domain.errors import OutageError

log = logging.getLogger(__name__)

Part: TypeAlias = Literal["database", "files", "queue"]
Backend: TypeAlias = Literal["sqlite", "postgresql"]

CALM_S = 3.0
"""A nearly full disk takes some writes and refuses others, which is one outage and not many."""
TOO_SLOW = "Storage is not keeping up with the writes. Check the disk or the database server."
_REMOVABLE = ("events", "clips", "snapshots", "history", "samples", "versions", "strays")


@dataclass(frozen=True, slots=True)
class Outage:
    problem: str
    since: float


@dataclass(frozen=True, slots=True)
class Space:
    """As retention last found it."""

    keep_days: float | None = None
    quota_bytes: int | None = None
    free_bytes: int | None = None
    usage: Mapping[str, int] = field(default_factory=dict)
    warning: str | None = None


@dataclass(frozen=True, slots=True)
class ClockDoubt:
    jump_s: float
    """Negative for a jump back."""
    problem: str


@dataclass(frozen=True, slots=True)
class StorageStatus:
    state: Literal["ok", "warning", "failing"]
    problem: str | None
    since: float | None
    backend: Backend
    waiting_writes: int
    dropped_writes: int
    keep_days: float | None
    quota_bytes: int | None
    used_bytes: int | None
    free_bytes: int | None
    usage: dict[str, int]
    removed: dict[str, int]
    clock_jump_s: float | None = None


class Health:
    """Thread-safe. An outage is logged when it begins and when it ends."""

    def __init__(self, backend: Backend = "sqlite") -> None:
        self.space = Space()
        self.clock: ClockDoubt | None = None
        self.removed = Counter(dict.fromkeys(_REMOVABLE, 0))
        self.outage: Outage | None = None
        self.waiting_writes = 0
        self.dropped_writes = 0
        self.is_logged = False
        """Off until the store is open, since a failure before that ends the command."""
        self._failed_at: dict[Part, float] = {}
        self._waiting_elsewhere: dict[str, int] = {}
        self._backend = backend
        self._lock = threading.Lock()

    def status(self) -> StorageStatus:
        outage = self.outage
        space = self.space
        clock = self.clock
        warning = " ".join(filter(None, (space.warning, clock.problem if clock else None))) or None
        return StorageStatus(
            state="failing" if outage else "warning" if warning else "ok",
            problem=outage.problem if outage else warning,
            since=outage.since if outage else None,
            backend=self._backend,
            waiting_writes=self.waiting_writes + sum(self._waiting_elsewhere.values()),
            dropped_writes=self.dropped_writes,
            keep_days=space.keep_days,
            quota_bytes=space.quota_bytes,
            used_bytes=sum(space.usage.values()) if space.usage else None,
            free_bytes=space.free_bytes,
            usage=dict(space.usage),
            removed=dict(self.removed),
            clock_jump_s=clock.jump_s if clock else None,
        )

    def note_queue(self, engine: str, waiting: int, newly_dropped: int) -> None:
        """The queue of writes of an engine in another process."""
        with self._lock:
            self._waiting_elsewhere = {**self._waiting_elsewhere, engine: waiting}
            self.dropped_writes += newly_dropped
        if newly_dropped:
            self.failed("queue", TOO_SLOW)
        elif not any(self._waiting_elsewhere.values()):
            self.wrote("queue")

    def failed(self, part: Part, problem: str) -> OutageError:
        """Returns the error to raise. An outage keeps its first cause."""
        with self._lock:
            self._failed_at[part] = time.monotonic()
            if self.outage is None:
                self.outage = Outage(problem, time.time())
                if self.is_logged:
                    log.error("Storage is failing. %s", problem)
        return OutageError(problem)

    def wrote(self, part: Part) -> None:
        with self._lock:
            failed_at = self._failed_at.get(part)
            if failed_at is None or time.monotonic() - failed_at < CALM_S:
                return
            del self._failed_at[part]
            if self.outage and not self._failed_at:
                log.info("Storage works again, after %.0f s.", time.time() - self.outage.since)
                self.outage = None
