"""The cores and the memory that a container or a service manager allows this process."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class ControlGroups:
    """Linux's, in either version. The tightest limit from the process's group upwards counts."""

    root: Path = Path("/sys/fs/cgroup")
    membership: Path = Path("/proc/self/cgroup")

    def cpu_quota(self) -> float | None:
        """In cores."""
        return min(self._quotas().values(), default=None)

    def quota_used_s(self) -> float | None:
        """The CPU time that all processes under that quota have had."""
        quotas = self._quotas()
        if folder := min(quotas, key=quotas.__getitem__, default=None):
            with suppress(OSError, KeyError):
                usage = dict(map(str.split, (folder / "cpu.stat").read_text().splitlines()))
                return int(usage["usage_usec"]) / 1e6
            with suppress(OSError):
                return int((folder / "cpuacct.usage").read_text()) / 1e9
        return None

    def memory_limit_bytes(self) -> int | None:
        limits = self._numbers("", "memory.max") | self._numbers("memory", "memory.limit_in_bytes")
        return min((limit for (limit,) in limits.values()), default=None)

    def _quotas(self) -> dict[Path, float]:
        pairs = self._numbers("", "cpu.max")
        pairs |= self._numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        return {folder: quota / period for folder, (quota, period) in pairs.items() if quota > 0}

    def _numbers(self, controller: str, *files: str) -> dict[Path, list[int]]:
        """A list for each group that has these files, and does not say "max" in them."""
        found = {}
        for folder in self._folders(controller):
            with suppress(OSError, ValueError):
                words = " ".join((folder / name).read_text() for name in files).split()
                found[folder] = [int(word) for word in words]
        return found

    def _folders(self, controller: str) -> Iterator[Path]:
        """Version 2 names no controller. In a container only the topmost folder may exist."""
        with suppress(OSError):
            for line in self.membership.read_text().splitlines():
                _, controllers, path = line.split(":", 2)
                if controller in controllers.split(","):
                    own = Path(path.lstrip("/"))
                    yield from (self.root / controller / each for each in (own, *own.parents))


def memory_bytes() -> tuple[int, int]:
    """What is available now, and what there is in all, within any limit."""
    import psutil  # The scheduler's GPU checks count cores on machines that lack it.

    memory = psutil.virtual_memory()
    total = min(memory.total, ControlGroups().memory_limit_bytes() or memory.total)
    return min(memory.available, total), total
