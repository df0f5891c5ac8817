"""Plays a workload to a scheduler on a virtual clock, standing in for cameras and workers."""

import heapq
import math
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from driftline.scheduling import events
from driftline.scheduling.actions import Action, FrameEnded, RunBatch, RunStep, WakeAt
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.events import Event
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.shares import REVIEW_EVERY_S, SplitPlanner
from driftline.scheduling.specs import JobSpec, Quality
from driftline.simulation.score import SimScore
from driftline.simulation.traffic import Arrival
from driftline.simulation.workload import Drift, Workload, family

Handle: TypeAlias = Callable[[Event, int], list[Action]]

_P99_SIGMAS = 2.326
_STEP_TAIL = 1.2
_LEAST_SPEED = 0.01


@dataclass(frozen=True, slots=True)
class _Drifted:
    camera: str
    drift: Drift


_Happening: TypeAlias = Arrival | RunBatch | RunStep | WakeAt | _Drifted | SplitPlanner


class Simulator:
    """One run. Pass `handle` to watch or time the calls: it must forward them to `scheduler`."""

    def __init__(
        self,
        workload: Workload,
        scheduler: Scheduler,
        *,
        refused: Collection[str] = (),
        handle: Handle | None = None,
    ) -> None:
        self._workload = workload
        self._scheduler = scheduler
        self._handle = handle or scheduler.handle
        self._models, streams = workload.deployed()
        self._streams = {stream.id: stream for stream in streams if stream.id not in refused}
        self._cameras = [each for each in workload.cameras if each.stream.id not in refused]
        self._variants = {(m.id, v.name): v for m in self._models.values() for v in m.variants}
        self._shares = {partition.id: partition.share for partition in workload.partitions}
        decode = sum(camera.decode for camera in self._cameras)
        self._speed = max(1 - decode / sum(self._shares.values()), _LEAST_SPEED)
        self._rng = random.Random(workload.seed)
        self._overrun_phase = self._rng.random()
        self._agenda: list[tuple[int, int, _Happening]] = []
        self._planned = 0
        self._now_ns = 0
        self._wake: WakeAt | None = None
        self._arrivals: dict[tuple[str | None, int], Arrival] = {}
        self._accuracies: dict[tuple[str | None, int], dict[str, float]] = {}
        self._drifts: dict[str, Drift] = {}
        self._steps_left: dict[str, int] = {}
        self._score = SimScore()

    def run(self, traffic: Sequence[Arrival]) -> SimScore:
        """Until the last frame has ended."""
        self._set_up()
        for arrival in traffic:
            if arrival.camera in self._streams:
                self._plan(arrival.arrived_ns, arrival)
            else:
                self._score.cameras[arrival.camera]["refused"] += 1
        last_ns = traffic[-1].arrived_ns if traffic else 0
        while self._agenda and (self._arrivals or self._agenda[0][0] <= last_ns):
            self._now_ns, _, happening = heapq.heappop(self._agenda)
            self._happen(happening)
        self._score.usage = self._scheduler.usage(self._now_ns)
        return self._score

    def _set_up(self) -> None:
        self._send(events.SetPartitions(self._workload.partitions))
        self._send(events.SetLimits(self._workload.limits))
        for model in self._models.values():
            self._send(events.SetModel(model))
        for stream in self._streams.values():
            self._send(events.SetStream(stream))
        if self._workload.gpu_groups:
            self._review_shares(SplitPlanner(self._workload.gpu_groups))
        for camera in self._cameras:
            if camera.drift:
                self._plan(camera.drift.at_ns, _Drifted(camera.stream.id, camera.drift))

    def _review_shares(self, planner: SplitPlanner) -> None:
        partitions = self._workload.partitions
        planner.review({each.id: self._scheduler.need(each.pool) for each in partitions})
        for name, count in planner.counts.items():
            self._shares[name] = count / self._workload.gpu_groups
        granted = tuple(replace(each, share=self._shares[each.id]) for each in partitions)
        self._send(events.SetPartitions(granted))
        if (next_ns := self._now_ns + REVIEW_EVERY_S * 10**9) < self._workload.duration_ns:
            self._plan(next_ns, planner)

    def _plan(self, time_ns: int, happening: _Happening) -> None:
        self._planned += 1
        heapq.heappush(self._agenda, (time_ns, self._planned, happening))

    def _happen(self, happening: _Happening) -> None:
        match happening:
            case RunBatch():
                self._finish_batch(happening)
            case Arrival(camera, number, arrived_ns, deadline_ns, items):
                self._arrivals[camera, number] = happening
                self._accuracies[camera, number] = {}
                count = items[self._streams[camera].stages[0].name]
                self._send(events.FrameArrived(camera, number, arrived_ns, deadline_ns, count))
            case RunStep(partition, job):
                self._score.steps += 1
                self._steps_left[job] -= 1
                if not self._steps_left[job]:
                    self._send(events.RemoveJob(job))
                    self._set_retraining(job, False)
                self._send(events.StepFinished(partition))
            case _Drifted(camera, drift):
                self._drifts[camera] = drift
                self._steps_left[camera] = drift.steps
                self._set_retraining(camera, True)
                # A GPU's partition is named as its pool is, and its jobs are timed on it.
                pool = self._streams[camera].stages[0].pool
                step_ns = _step_cost(drift).worst_ns(1, self._shares[pool] if pool else 1.0)
                self._send(events.SetJob(JobSpec(camera, drift.impact, round(step_ns), pool)))
            case SplitPlanner():
                self._review_shares(happening)
            case WakeAt() if happening is self._wake:
                self._send(events.Tick())

    def _send(self, event: Event) -> None:
        for action in self._handle(event, self._now_ns):
            match action:
                case RunBatch(partition, model, variant, requests):
                    items = sum(request.items for request in requests)
                    cost = self._variants[model, variant].cost
                    self._plan(self._end_ns(cost, items, partition), action)
                case FrameEnded():
                    self._end_frame(action)
                case RunStep(partition, job):
                    cost = _step_cost(self._drifts[job])
                    self._plan(self._end_ns(cost, 1, partition), action)
                case WakeAt(time_ns):
                    self._wake = action
                    self._plan(time_ns, action)

    def _end_ns(self, cost: CostCurve, items: int, partition: str) -> int:
        """Log-normal about the typical time, with its 99th percentile on the curve."""
        sigmas = self._rng.gauss()
        if self._workload.costs_hold:
            sigmas = min(sigmas, _P99_SIGMAS)
        time_ns = cost.typical_ns(items, self._shares[partition]) / self._speed
        time_ns *= math.pow(cost.tail, sigmas / _P99_SIGMAS)
        if overruns := self._workload.overruns:
            time_ns *= overruns.factor_at(self._now_ns, self._overrun_phase)
        return self._now_ns + max(int(time_ns), 1)

    def _finish_batch(self, batch: RunBatch) -> None:
        accuracy = self._variants[batch.model, batch.variant].accuracy
        outcomes = []
        for request in batch.requests:
            key = request.stream, request.number
            items = self._arrivals[key].items
            stages = self._accuracies[key]
            part = accuracy * request.items / items[request.stage]
            stages[request.stage] = stages.get(request.stage, 0.0) + part
            # The scheduler adds up the counts from the parts of a divided stage.
            outcomes.append(events.Outcome({} if request.first else items))
            self._score.served[f"{family(batch.model)} {batch.variant}"] += request.items
        self._score.batches += 1
        self._score.requests += len(outcomes)
        self._send(events.BatchFinished(batch.partition, tuple(outcomes)))

    def _end_frame(self, ended: FrameEnded) -> None:
        arrival = self._arrivals.pop((ended.stream, ended.frame))
        accuracy = math.prod(self._accuracies.pop((ended.stream, ended.frame)).values())
        self._score.cameras[ended.stream][ended.status] += 1
        if ended.status != "dropped":
            self._score.latencies_ns.append(self._now_ns - arrival.arrived_ns)
        if ended.status == "on_time":
            if drift := self._drifts.get(ended.stream):
                accuracy *= 1 - drift.impact * self._steps_left[ended.stream] / drift.steps
            self._score.goodput += accuracy

    def _set_retraining(self, camera: str, retraining: bool) -> None:
        stage = self._streams[camera].stages[0]
        quality = replace(stage.quality or Quality(), retraining=retraining)
        self._send(events.SetQuality(camera, stage.name, quality))


def _step_cost(drift: Drift) -> CostCurve:
    return CostCurve(fixed_ns=drift.step_ns, serial=drift.serial, tail=_STEP_TAIL)
