"""Costs for the scheduler benchmark, for tests that do not profile."""

from driftline.benchmarks.scheduler_workloads import MS, Costs
from driftline.scheduling.costs import CostCurve

COSTS = Costs(
    student=CostCurve(item_ns=10 * MS, tail=1.2),
    exits=tuple(CostCurve(1 * MS, item_ms * MS, tail=1.2) for item_ms in (1.5, 3, 6)),
    step_ns=60 * MS,
)
