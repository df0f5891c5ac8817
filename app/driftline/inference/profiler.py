"""Picks the fastest way to run a model that gives the right answer, and times it."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from driftline.inference.backends.interface import Array, Precision, Runner, Target, summarise
from driftline.inference.cache import read_record, write_record
from driftline.inference.repairs import note_repair
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.regression import CostPoint, fit_curve

log = logging.getLogger(__name__)

AnyRunner = TypeVar("AnyRunner", bound=Runner)
Agreement = Callable[[Sequence[Array], Sequence[Array], Precision], bool]
"""Whether the outputs given first say the same as the reference outputs given second, as
nearly as can be asked of that precision."""


@dataclass(frozen=True, slots=True, eq=False)
class ProbeBatch:
    """Inputs, with the reference's outputs for them."""

    inputs: Sequence[Array]
    expected: Sequence[Array]
    agrees: Agreement


@dataclass(frozen=True, slots=True)
class Trial:
    target: Target
    cost_ms: float | None
    """For the probe. None if the target was turned down."""
    refusal: str | None = None


@dataclass(frozen=True, slots=True)
class Placement:
    """The winner of `trials`, with each of a model's networks compiled for it."""

    target: Target
    runners: tuple[Runner, ...]
    trials: tuple[Trial, ...]


@dataclass(frozen=True, slots=True)
class Timing:
    batch: int
    p50_ms: float
    p99_ms: float


def outputs_close(
    actual: Sequence[Array], expected: Sequence[Array], precision: Precision = "f32"
) -> bool:
    """Whether each output's error is small beside the reference's, by Euclidean norm."""
    limit = {"f32": 0.001, "f16": 0.02, "int8": 0.15}[precision]
    return len(actual) == len(expected) and all(
        ours.shape == theirs.shape
        and np.linalg.norm(ours.astype(float) - theirs) <= limit * np.linalg.norm(theirs) + 1e-6
        for ours, theirs in zip(actual, expected, strict=True)
    )


def cost_ms(call: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> float:
    """The least time that `call` takes in a few tries, or in one if it is slow. Warm it first."""
    costs: list[float] = []
    while len(costs) < 5 and sum(costs) < 0.1:
        start = clock()
        call()
        costs.append(clock() - start)
    return min(costs) * 1e3


def fastest(trials: Iterable[Trial]) -> Target | None:
    passed = [trial for trial in trials if trial.cost_ms is not None]
    return min(passed, key=lambda trial: trial.cost_ms or 0).target if passed else None


def race(
    candidates: Mapping[Target, Callable[[], AnyRunner]],
    probe: ProbeBatch,
    *,
    known: Sequence[Trial] = (),
    patience_s: float = 1.0,
) -> tuple[list[Trial], AnyRunner | None]:
    """Build, check and time `candidates`, likeliest first, against the trials already `known`.

    Once `patience_s` of CPU time has gone and a candidate leads, the rest are not tried: a model
    that large costs more to load again than another backend is likely to save. Returns all the
    trials, and the leader's runner if it is a candidate.
    """
    trials = list(known)
    leader = None
    start = time.thread_time()
    for target, build in candidates.items():
        if leader is not None and time.thread_time() - start > patience_s:
            break
        trial, runner = _try(target, build, probe)
        log.debug("%s", trial)
        trials.append(trial)
        if fastest(trials) == target:
            leader = runner
    return trials, leader


def _try(
    target: Target, build: Callable[[], AnyRunner], probe: ProbeBatch
) -> tuple[Trial, AnyRunner | None]:
    try:
        runner = build()
        if not probe.agrees(runner(*probe.inputs), probe.expected, target.precision):
            return Trial(target, None, "its output differs from the reference's"), None
        # CPU time ignores whatever else the machine is doing, but a GPU's work is not in it.
        clock = time.thread_time if target.device == "cpu" else time.perf_counter
        return Trial(target, cost_ms(lambda: runner(*probe.inputs), clock)), runner
    except Exception as error:  # Each library fails in its own way, and the next may succeed.
        return Trial(target, None, summarise(error)), None


def save_trials(path: Path, trials: Sequence[Trial]) -> None:
    write_record(path, [asdict(trial) for trial in trials])


def load_trials(path: Path) -> list[Trial]:
    if not path.exists():
        return []
    from pydantic import TypeAdapter, ValidationError  # A bare GPU machine may lack it.

    try:
        return TypeAdapter(list[Trial]).validate_python(read_record(path))
    except ValidationError:
        note_repair(f"The cached file {path} was damaged, and is made again.")
        return []


def time_batches(
    run: Callable[[int], object],
    batches: Sequence[int] = (1, 2, 4, 8),
    *,
    repeats: int = 20,
    budget_s: float = 2.0,
    warm_ups: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> list[Timing]:
    """Warm up, then time `run(batch)` for each batch size, for the scheduler's cost curves.

    Sizes take turns, so that a noisy moment does not fall on one of them. It stops after `repeats`
    rounds, or after three once `budget_s` is spent. A GPU needs enough `warm_ups` to capture its
    graphs, or a capture is taken for the worst case.
    """
    for batch in [*batches] * warm_ups:
        run(batch)
    rounds: list[list[float]] = []
    while len(rounds) < repeats and (len(rounds) < 3 or np.sum(rounds) < budget_s):
        rounds.append([])
        for batch in batches:
            start = clock()
            run(batch)
            rounds[-1].append(clock() - start)
    medians, tails = np.percentile(np.array(rounds) * 1e3, [50, 99], axis=0).tolist()
    return [Timing(*row) for row in zip(batches, medians, tails, strict=True)]


def cost_curve(timings: Sequence[Timing], extra_ms: float = 0.0) -> CostCurve:
    costs = ((t.batch, (t.p50_ms + extra_ms) * 1e6, (t.p99_ms + extra_ms) * 1e6) for t in timings)
    return fit_curve([CostPoint(*each) for each in costs])
