"""Whether storage is working. It is kept in memory, so it can be asked when nothing else can."""

import logging
import threading
import time
from dataclasses import dataclass
from typing import Literal, TypeAlias

from driftline.domain.errors import StorageError

log = logging.getLogger(__name__)

Part: TypeAlias = Literal["database", "files", "queue"]

CALM_S = 3.0
"""A nearly full disk takes some writes and refuses others, which is one outage and not many."""


class OutageError(StorageError):
    """Storage failed, and may work again later. `Health` has logged it already."""


@dataclass(frozen=True, slots=True)
class Outage:
    problem: str
    since: float


class Health:
    """Thread-safe. An outage is logged when it begins and when it ends."""

    def __init__(self) -> None:
        self.outage: Outage | None = None
        self.waiting_writes = 0
        self.dropped_writes = 0
        self.is_logged = False
        """Off until the store is open, since a failure before that ends the command."""
        self._failed_at: dict[Part, float] = {}
        self._lock = threading.Lock()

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
