"""What the engines of one machine know of each other."""

import os
import secrets
from dataclasses import dataclass, field

from driftline.concurrency.cpu import usable_cores


def new_site_key() -> str:
    return secrets.token_hex(8)


def allowed_cpus() -> frozenset[int] | None:
    """Those that the calling thread may run on. None where the system does not say."""
    return frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None


@dataclass(frozen=True, slots=True)
class Siblings:
    """Made once by the process that starts the engines, and given to each of them."""

    key: str = field(default_factory=new_site_key)
    head_pid: int = field(default_factory=os.getpid)
    cpus: frozenset[int] | None = field(default_factory=allowed_cpus)
    cores: int = field(default_factory=usable_cores)
    """Of all the engines together. Under a container's quota, fewer than `cpus`."""

    def share_of(self, cores: int) -> float:
        """The part of the site that an engine with so many cores has."""
        return min(cores / self.cores, 1.0)
