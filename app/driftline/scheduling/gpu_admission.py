"""Whether a GPU has the time for its pipelines, by the shares that they need."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from driftline.domain.status import Advice
from driftline.scheduling.admission import RATES_FPS
from driftline.scheduling.shares import StageLoad, share_needed


def admit_to_gpu(
    device: str,
    admitted: Mapping[str, Sequence[StageLoad]],
    pool: str,
    candidate: Sequence[StageLoad],
    learning_share: float,
) -> Advice:
    """`admitted` is by pool, and `candidate` is the stages that a camera would add to `pool`."""
    first = candidate[0]
    others = sum(share_needed(admitted[each], learning_share) for each in admitted if each != pool)

    def need_with(period_ns: int = first.period_ns, slo_ns: int = first.slo_ns) -> float:
        added = [replace(load, period_ns=period_ns, slo_ns=slo_ns) for load in candidate]
        return others + share_needed([*admitted.get(pool, ()), *added], learning_share)

    if (need := need_with()) <= 1:
        return Advice(True, f"So is {need:.0%} of the GPU {device}.")
    fixes = []
    lower = (rate for rate in RATES_FPS if rate < round(1e9 / first.period_ns, 2))
    if slower := next((x for x in lower if need_with(period_ns=round(1e9 / x)) <= 1), None):
        fixes.append(f"lower its rate to {slower:g} fps")
    longer = (first.slo_ns * factor for factor in (2, 4, 10))
    if slo_ns := next((each for each in longer if need_with(slo_ns=each) <= 1), None):
        fixes.append(f"raise its SLO to {slo_ns / 1e6:g} ms")
    if any(admitted.values()):
        fixes.append("slow down or remove another camera")
    fix = ", or ".join(fixes or ["choose a cheaper model"])
    return Advice(
        False,
        f"The GPU {device} cannot keep {first.stream} on time. {fix[0].upper()}{fix[1:]}.",
    )
