"""Moves frames through their graphs, and ends each exactly once."""

import heapq
import math

from driftline.scheduling.actions import Action, DropReason, Ending, FrameEnded, RequestEnded
from driftline.scheduling.events import FrameArrived, Outcome, RequestArrived
from driftline.scheduling.pools import Pools
from driftline.scheduling.requests import is_full
from driftline.scheduling.specs import CORES, GPU_REQUESTS, Quality, StageSpec
from driftline.scheduling.stages import Stage
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import FrameTasks, Task


class FrameFlow:
    """Appends its `FrameEnded` and `RequestEnded` actions to the list that it is given."""

    def __init__(self, pools: Pools, actions: list[Action]) -> None:
        self._pools = pools
        self._actions = actions
        self._deadlines: list[tuple[int, int, FrameTasks]] = []
        self._arrivals = 0
        self._requests: dict[int, FrameTasks] = {}

    def admit_frame(self, event: FrameArrived) -> None:
        stream = self._pools.streams.get(event.stream)
        if stream is None:
            self._actions.append(FrameEnded(event.stream, event.frame, "dropped", "removed"))
            return
        stream.note_arrival(event.arrived_ns)
        stream.root.count(event.items)
        for pool in stream.entries:
            self._pools[pool].predict(stream)
        frame = self._watch(FrameTasks(stream, event.frame, event.deadline_ns))
        frame.extras = event.extras
        frame.is_pressing = event.is_pressing
        stream.frames[frame] = None
        stream.backlog.append(self._create(frame, stream.root, event.items))
        self._advance_backlog(frame)

    def admit_request(self, event: RequestArrived) -> None:
        model = self._pools.cores.models.get(event.model)
        state = self._pools[GPU_REQUESTS if model and model.spec.devices else CORES]
        model = state.models.get(event.model)
        if model is not None and is_full(state, model, event.items * (event.scale or 1)):
            self._actions.append(RequestEnded(event.request, "dropped", "queue_full"))
            return
        quality = Quality(None if event.variant is None else {event.variant: 1.0}, floor=1.0)
        spec = StageSpec(
            "", event.model, items=event.items, shape=event.shape, quality=quality, pool=state.pool
        )
        frame = self._watch(FrameTasks(None, event.request, event.deadline_ns, event.priority))
        frame.scale = event.scale
        frame.start_by_ns = event.start_by_ns
        frame.lingers = event.lingers
        self._check_at(event.start_by_ns, frame)
        self._requests[event.request] = frame
        self.enqueue(self._create(frame, Stage(spec, state.models), event.items))

    def withdraw(self, request: int) -> None:
        frame = self._requests.get(request)
        if frame is not None and not frame.tasks[0].running:
            self.drop(frame, "removed")

    def enqueue(self, task: Task) -> None:
        state = self._pools[task.stage.spec.pool]
        frame = task.frame
        ladder = task.stage.ladder
        if ladder is None:
            self.drop(frame, "no_model")
            return
        task.queued_ns = state.now_ns
        if task.due_ns is not None and frame.stream is not None:
            state.queues.add(task, (_place_ns(state, task),))
        else:
            ladder.model.requests_waiting += frame.stream is None
            due_ns = math.inf if task.due_ns is None else task.due_ns
            state.queues.add(task, (frame.priority, due_ns))

    def dequeue(self, task: Task) -> None:
        state = self._pools[task.stage.spec.pool]
        if task.ticket and task.frame.stream is None:
            state.models[task.stage.spec.model].requests_waiting -= 1
        state.queues.remove(task)

    def start(self, task: Task) -> None:
        self.dequeue(task)
        task.running = True
        if task.is_urgent:
            self._pools[task.stage.spec.pool].slack.hold(task, task.stage.after)

    def finish(self, task: Task, outcome: Outcome) -> None:
        frame = task.frame
        stage = task.stage
        self._retire(task)
        if outcome.failed or frame.dropped:
            self.drop(frame, "failed")
            return
        for child in stage.children:
            items = max(outcome.downstream.get(child.spec.name, 0), 0)
            frame.produced[child] = frame.produced.get(child, 0) + items
        if stage.children and not any(other.stage is stage for other in frame.tasks):
            self._fan_out(frame, stage)
        self._settle(frame)

    def drop(self, frame: FrameTasks, reason: DropReason) -> None:
        """Cancel its waiting work. It ends now, or when its running work does."""
        frame.dropped = frame.dropped or reason
        for task in [task for task in frame.tasks if not task.running]:
            self.dequeue(task)
            self._retire(task)
        self._settle(frame)

    def expire(self) -> None:
        while self._deadlines and self._deadlines[0][0] < self._pools.cores.now_ns:
            time_ns, _, frame = heapq.heappop(self._deadlines)
            if all(task.running for task in frame.tasks):
                continue
            if frame.lingers and time_ns != frame.deadline_ns:
                frame.start_by_ns = None
                queues = self._pools[frame.tasks[0].stage.spec.pool].queues
                queues.remove(frame.tasks[0])
                queues.add(frame.tasks[0], (frame.priority, math.inf, 1))
            else:
                self.drop(frame, "deadline")

    def next_expiry_ns(self) -> int | None:
        while self._deadlines and self._deadlines[0][2].ended:
            heapq.heappop(self._deadlines)
        return self._deadlines[0][0] + 1 if self._deadlines else None

    def _watch(self, frame: FrameTasks) -> FrameTasks:
        self._check_at(frame.deadline_ns, frame)
        return frame

    def _check_at(self, time_ns: int | None, frame: FrameTasks) -> None:
        if time_ns is not None:
            self._arrivals += 1
            heapq.heappush(self._deadlines, (time_ns, self._arrivals, frame))

    def _create(self, frame: FrameTasks, stage: Stage, items: int, first: int = 0) -> Task:
        task = Task(frame, stage, items, first)
        frame.tasks.append(task)
        if frame.deadline_ns is not None:
            task.due_ns = frame.deadline_ns - stage.after.worst_ns - stage.after.waiting_ns
            if frame.stream is not None:
                task.is_urgent = True
                state = self._pools[stage.spec.pool]
                forecast = state.within_share(frame.stream, stage.forecast_for(items, items))
                state.slack.hold(task, forecast)
        return task

    def _fan_out(self, frame: FrameTasks, stage: Stage) -> None:
        tasks = []
        for child in stage.children:
            items = frame.produced.pop(child)
            _count(child, items)
            size = self._part_size(child, items)
            tasks += [
                self._create(frame, child, min(size, items - first), first)
                for first in range(0, items, size)
            ]
        if tasks and frame.deadline_ns is not None and frame.deadline_ns < self._pools.cores.now_ns:
            self.drop(frame, "deadline")
        for task in tasks:
            if not frame.dropped:
                self.enqueue(task)

    def _part_size(self, stage: Stage, items: int) -> int:
        """Equal parts that fit the batch limit and, where that helps, the window."""
        ladder = stage.ladder
        if ladder is None or not stage.spec.divisible or items <= 1:
            return max(items, 1)
        size = min(items, ladder.spec.max_batch)
        cost = ladder.floor.cost
        window_ns = self._pools[stage.spec.pool].window_ns
        if cost.worst_ns(1) < window_ns:
            while size > 1 and cost.worst_ns(size) > window_ns:
                size = (size + 1) // 2
        return math.ceil(items / math.ceil(items / size))

    def _retire(self, task: Task) -> None:
        task.frame.tasks.remove(task)
        self._pools[task.stage.spec.pool].slack.release(task)
        stream = task.frame.stream
        if stream is None or task.stage.spec.upstream is not None:
            return
        if stream.leader is task:
            stream.leader = None
            self._advance_backlog(task.frame)
        else:
            stream.backlog.remove(task)

    def _advance_backlog(self, frame: FrameTasks) -> None:
        """Let the next frame of this frame's stream into the first stage, if that is free."""
        stream = frame.stream
        assert stream is not None
        while stream.leader is None and stream.backlog:
            task = stream.backlog[0]
            if task.stage.ladder is None:
                self.drop(task.frame, "no_model")
            else:
                stream.leader = stream.backlog.popleft()
                self.enqueue(task)

    def _settle(self, frame: FrameTasks) -> None:
        if frame.tasks or frame.ended:
            return
        frame.ended = True
        is_late = frame.deadline_ns is not None and self._pools.cores.now_ns > frame.deadline_ns
        status: Ending = "dropped" if frame.dropped else "late" if is_late else "on_time"
        if frame.stream is None:
            self._requests.pop(frame.number, None)
            self._actions.append(RequestEnded(frame.number, status, frame.dropped))
        else:
            del frame.stream.frames[frame]
            has_missed = status == "late" or frame.dropped == "deadline"
            frame.stream.note_end(has_missed=has_missed)
            # A GPU's way out of overload is fuller batches, which frames in turn would not make.
            # And what a camera loses by wanting more than its share is its own affair.
            if has_missed and frame.stream.pool == CORES:
                cores = self._pools.cores
                cores.is_overloaded |= not cores.overdraft_ns(frame.stream)
            ended = FrameEnded(frame.stream.spec.id, frame.number, status, frame.dropped)
            self._actions.append(ended)


def _place_ns(state: SiteState, task: Task) -> int:
    """Where a camera's task stands in the queue: at its deadline, unless fairness moves it."""
    frame = task.frame
    stream = frame.stream
    assert stream is not None and task.due_ns is not None
    is_begun = task.stage.spec.upstream is not None
    if is_begun and state.is_overloaded:
        return frame.place_ns  # It is finished first, or the work done on it would be lost.
    # As in a constant bandwidth server: a stream that has overdrawn its share queues as if its
    # deadline were later. That costs it nothing until time is short.
    shift_ns = state.overdraft_ns(stream)
    if state.is_overloaded and not shift_ns:
        # Frames come in a fixed order, so the same cameras would always be the ones to lose.
        shift_ns = -int(stream.missed * (stream.spec.slo_ns or 0))
    if not is_begun:
        frame.place_ns = task.due_ns + shift_ns
    return task.due_ns + shift_ns


def _count(stage: Stage, items: int) -> None:
    stage.count(items)
    if not items:
        for child in stage.children:
            _count(child, 0)
