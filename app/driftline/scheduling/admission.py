"""Whether the machine can carry a set of cameras on time, and if not, what it could carry."""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from driftline.domain.status import Advice
from driftline.scheduling.models import ModelState
from driftline.scheduling.specs import ModelSpec, Partition, StreamSpec
from driftline.scheduling.stages import Stage

RATES_FPS = (30, 25, 20, 15, 12, 10, 8, 5, 3, 2, 1, 0.5, 0.2)
_NUMBERS = "no one two three four five six seven eight nine ten eleven twelve"
_MOST_REPLAYED = 5_000


@dataclass(frozen=True, slots=True)
class Compute:
    partitions: tuple[Partition, ...]
    learning_share: float = 0.2
    """The part of the machine that is kept for labelling and training."""
    overhead: float = 0.0
    """Cores that the server uses whatever its cameras."""
    serial: float = 0.0
    """The part of a thread's running time for which it keeps any other waiting."""


@dataclass(frozen=True, slots=True)
class CameraLoad:
    stream: StreamSpec
    decode: float = 0.0
    """Cores spent decoding, which every frame costs, analysed or not."""
    frame_ns: int = 0
    """CPU time for each analysed frame outside its stages, such as scaling and publishing."""
    viewers: float = 0.0
    """Cores spent on live video for its viewers."""
    teacher: float = 0.0
    """Cores for the fewest passes of the teacher that keep it watched. They are labels too, so
    they come out of learning's share first."""


@dataclass(frozen=True, slots=True)
class _Demand:
    """One camera in the worst case: a busy frame each period, on its floor variants."""

    period_ns: int
    slo_ns: int
    stages_ns: tuple[float, ...]
    outside: float
    teacher: float

    @property
    def cores(self) -> float:
        return sum(self.stages_ns) / self.period_ns + self.outside


def utilisation(
    machine: Compute, models: Mapping[str, ModelSpec], cameras: Sequence[CameraLoad]
) -> float:
    """The part of the machine that these cameras, the overhead and learning take."""
    return _utilisation(machine, _demands(models, cameras))


def fits(machine: Compute, models: Mapping[str, ModelSpec], cameras: Sequence[CameraLoad]) -> bool:
    """A utilisation test, then a replay of EDF. Offline streams have no deadline to test."""
    return _fits(machine, _demands(models, cameras))


def admit(
    machine: Compute,
    models: Mapping[str, ModelSpec],
    admitted: Sequence[CameraLoad],
    candidate: CameraLoad,
) -> Advice:
    """Judge a new or changed camera, which replaces any admitted one of the same id.

    `models` must hold every model that the cameras name.
    """
    others = [camera for camera in admitted if camera.stream.id != candidate.stream.id]
    demands = _demands(models, [*others, candidate])
    if candidate.stream.slo_ns is None or _fits(machine, demands):
        used = min(_utilisation(machine, demands), 1.0)
        return Advice(True, f"It fits: {used:.0%} of this machine is then spoken for.")
    return Advice(False, _refusal(machine, models, others, candidate))


def capacity(machine: Compute, models: Mapping[str, ModelSpec], camera: CameraLoad) -> int:
    """How many cameras like this one the machine can carry. It must have an SLO."""
    (demand,) = _demands(models, [camera])
    free = (1 - _utilisation(machine, [])) * _cores(machine)
    most = int(max(free, 0) / max(demand.cores, 1e-4) + 1e-9)
    return _largest(lambda count: _fits(machine, [demand] * count), most)


def _demands(models: Mapping[str, ModelSpec], cameras: Sequence[CameraLoad]) -> list[_Demand]:
    demands = []
    for camera in cameras:
        stream = camera.stream
        if stream.slo_ns is None:
            continue
        stages = (
            Stage(each, {each.model: ModelState(models[each.model])}) for each in stream.stages
        )
        stages_ns = [batch_ns for stage in stages for batch_ns in stage.promised_ns()]
        outside = camera.decode + camera.viewers + camera.frame_ns / stream.period_ns
        slo_ns = stream.slo_ns - camera.frame_ns
        demands.append(_Demand(stream.period_ns, slo_ns, tuple(stages_ns), outside, camera.teacher))
    return demands


def _cores(machine: Compute) -> float:
    return sum(partition.share for partition in machine.partitions)


def _serving_cores(machine: Compute) -> float:
    """The cores that one engine's threads can keep busy together, by Amdahl's law."""
    return _cores(machine) / (1 + machine.serial * max(len(machine.partitions) - 1, 0))


def _utilisation(machine: Compute, demands: Sequence[_Demand]) -> float:
    cores = _cores(machine)
    if not cores:
        return math.inf
    used = machine.overhead + sum(demand.cores for demand in demands)
    # The teacher needs no turns with the engine's threads, so it can have the cores that they idle.
    with_teacher = (used + sum(demand.teacher for demand in demands)) / cores
    return max(with_teacher, machine.learning_share + used / _serving_cores(machine))


def _fits(machine: Compute, demands: Sequence[_Demand]) -> bool:
    return _utilisation(machine, demands) <= 1 + 1e-9 and _replay(machine, demands)


def _replay(machine: Compute, demands: Sequence[_Demand]) -> bool:
    """Non-preemptive EDF from the worst start, until the backlog has cleared.

    Every camera sends a frame at once, just after each partition began the longest stage of a
    camera with a later deadline. Decoding and the like slow the partitions down, a frame's stages
    run one after another, and batching is given no credit.
    """
    # Among equal deadlines the longest frame goes last, where it is least able to catch up.
    demands = sorted((each for each in demands if each.stages_ns), key=lambda d: sum(d.stages_ns))
    if not demands:
        return True
    outside = machine.overhead + sum(demand.outside for demand in demands)
    left = (_serving_cores(machine) - outside) / _cores(machine)
    speed = min(each.share for each in machine.partitions) * left
    if speed <= 0 or any(demand.stages_ns[0] > speed * demand.period_ns for demand in demands):
        return False
    tightest_ns = min(demand.slo_ns for demand in demands)
    blockers_ns = [max(demand.stages_ns) for demand in demands if demand.slo_ns > tightest_ns]
    free_ns = [max(blockers_ns, default=0.0) / speed] * len(machine.partitions)
    # Each is (when it may start, its deadline, its camera, its stage).
    coming = [(0.0, float(demand.slo_ns), index, 0) for index, demand in enumerate(demands)]
    ready: list[tuple[float, int, int]] = []
    now_ns = 0.0
    busy_until_ns = free_ns[0]
    for step in range(_MOST_REPLAYED):
        if not ready and step >= len(demands) and coming[0][0] > busy_until_ns:
            break
        now_ns = max(now_ns, free_ns[0], 0.0 if ready else coming[0][0])
        while coming[0][0] <= now_ns:
            start_ns, deadline_ns, index, stage = heapq.heappop(coming)
            heapq.heappush(ready, (deadline_ns, index, stage))
            if stage == 0:
                period_ns = demands[index].period_ns
                heapq.heappush(coming, (start_ns + period_ns, deadline_ns + period_ns, index, 0))
        deadline_ns, index, stage = heapq.heappop(ready)
        end_ns = now_ns + demands[index].stages_ns[stage] / speed
        if end_ns > deadline_ns:
            return False
        heapq.heapreplace(free_ns, end_ns)
        busy_until_ns = max(busy_until_ns, end_ns)
        if stage + 1 < len(demands[index].stages_ns):
            heapq.heappush(coming, (end_ns, deadline_ns, index, stage + 1))
    return True


def _largest(holds: Callable[[int], bool], most: int) -> int:
    """The largest count up to `most` that holds, which is usually `most` itself."""
    low = 0
    high = most
    count = most
    while low < high:
        low, high = (count, high) if holds(count) else (low, count - 1)
        count = (low + high + 1) // 2
    return low


def _at_rate(camera: CameraLoad, fps: float) -> CameraLoad:
    return replace(camera, stream=replace(camera.stream, period_ns=round(1e9 / fps)))


def _in_words(count: int) -> str:
    words = _NUMBERS.split()
    return words[count] if count < len(words) else str(count)


def _refusal(
    machine: Compute,
    models: Mapping[str, ModelSpec],
    others: Sequence[CameraLoad],
    candidate: CameraLoad,
) -> str:
    stream = candidate.stream
    assert stream.slo_ns is not None
    fps = round(1e9 / stream.period_ns, 2)
    lower = [rate for rate in RATES_FPS if rate < fps]
    count = capacity(machine, models, candidate)
    advice = f"{_in_words(count)} {'camera fits' if count == 1 else 'cameras fit'} at {fps:g} fps"
    for rate in lower:
        more = capacity(machine, models, _at_rate(candidate, rate))
        if more > max(count, len(others)) or (rate == lower[-1] and more > count):
            advice += f", {_in_words(more)} at {rate:g}"
            break

    present = _demands(models, others)

    def would_fit(camera: CameraLoad) -> bool:
        return _fits(machine, present + _demands(models, [camera]))

    fixes = []
    if slower := next((rate for rate in lower if would_fit(_at_rate(candidate, rate))), None):
        fixes.append(f"lower its rate to {slower:g} fps")
    for slo_ns in (stream.slo_ns * factor for factor in (2, 4, 10)):
        if would_fit(replace(candidate, stream=replace(stream, slo_ns=slo_ns))):
            fixes.append(f"raise its SLO to {slo_ns / 1e6:g} ms")
            break
    if candidate.decode and would_fit(replace(candidate, decode=candidate.decode / 4)):
        fixes.append("use its sub-stream, which is cheaper to decode")
    if others:
        fixes.append("slow down or remove another camera")
    fix = ", or ".join(fixes or ["choose a cheaper model"])
    return (
        f"This machine cannot keep {stream.id} on time. Of cameras like it, {advice}. "
        f"{fix[0].upper()}{fix[1:]}."
    )
