"""Training jobs, and whose step comes next."""

import math
from dataclasses import dataclass

from driftline.scheduling.costs import CostCurve, LiveCost
from driftline.scheduling.specs import JobSpec

_LEAST_WEIGHT = 1e-3
_SAVED_UP_NS = 2_000_000_000


@dataclass(eq=False, slots=True)
class TrainingJob:
    spec: JobSpec
    cost: LiveCost
    served: float
    """Its training time divided by its weight, on the clock of `TrainingJobs`."""


class TrainingJobs:
    """Start-time fair queueing: over time, each job's part of the slack follows its weight."""

    def __init__(self) -> None:
        self._jobs: dict[str, TrainingJob] = {}
        self._running: set[str] = set()
        self._waiting: list[TrainingJob] | None = []
        self._clock = 0.0

    def __len__(self) -> int:
        return len(self._jobs)

    def set(self, spec: JobSpec) -> None:
        job = self._jobs.get(spec.id)
        cost = LiveCost(CostCurve(fixed_ns=max(spec.step_ns, 1)))
        if job is None:
            self._jobs[spec.id] = TrainingJob(spec, cost, self._clock)
        else:
            if spec.step_ns != job.spec.step_ns:
                job.cost = cost
            job.spec = spec
        self._waiting = None

    def remove(self, job: str) -> None:
        self._jobs.pop(job, None)
        self._waiting = None

    def waiting(self) -> list[TrainingJob]:
        """Those with no step running, the most deserving first."""
        if self._waiting is None:
            idle = (job for job in self._jobs.values() if job.spec.id not in self._running)
            self._waiting = sorted(idle, key=lambda job: (job.served, -job.spec.weight))
        return self._waiting

    def start(self, job: TrainingJob) -> None:
        self._running.add(job.spec.id)
        self._clock = max(self._clock, job.served)
        self._waiting = None

    def finish(self, job: TrainingJob, elapsed_ns: int) -> None:
        self._running.discard(job.spec.id)
        job.served += elapsed_ns / max(job.spec.weight, _LEAST_WEIGHT)
        self._waiting = None


class Reserve:
    """A token bucket of time, such as that which is set aside for learning."""

    def __init__(self) -> None:
        self._balance_ns = 0.0
        self._settled_ns = 0

    def spend(self, work_ns: int) -> None:
        self._balance_ns -= work_ns

    def refill(self) -> None:
        self._balance_ns = math.inf

    def balance_ns(self, rate: float, now_ns: int) -> float:
        """`rate` is in partitions. Savings and overspending are both forgotten in two seconds."""
        limit_ns = rate * _SAVED_UP_NS
        earned_ns = rate * (now_ns - self._settled_ns)
        self._balance_ns = min(max(self._balance_ns, -limit_ns) + earned_ns, limit_ns)
        self._settled_ns = now_ns
        return self._balance_ns
