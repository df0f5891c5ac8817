"""Samples frames and requests, and notes what the partitions were running around each."""

import itertools
from collections import Counter, OrderedDict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftline.inference.backends.interface import Array
from driftline.outputs.traces.records import INPUT, OUTPUT, Run, Tensor, Trace
from driftline.outputs.traces.settings import TraceSettings
from driftline.outputs.traces.writer import TraceWriter
from driftline.runtime.sight import FrameWork
from driftline.runtime.threads import in_thread
from driftline.scheduling.actions import Action, FrameEnded, RunBatch, RunStep
from driftline.scheduling.events import Event, FrameArrived, RemoveStream, SetStream

_LEAD_NS = 250_000_000
"""A trace comes with the partitions' work from this long before it, which is what it met."""
_RECENT = 4096


@dataclass(slots=True)
class _Course:
    """A sampled frame's way so far."""

    work: FrameWork
    upstreams: Mapping[str, str | None]
    submitted_ns: int = 0
    stages: list[tuple[str, int, Run]] = field(default_factory=list)
    """A stage's name, its items and their batch. A divided stage has several."""


class Tracer:
    """The dispatcher's observer. Call it on the event loop."""

    def __init__(self, settings: TraceSettings) -> None:
        self._settings = settings
        self._writer = TraceWriter(settings.file)
        self._ids = itertools.count(1)
        # Counted apart, because cameras take turns, and one count would always pick the same.
        self._frames_seen: Counter[str] = Counter()
        self._requests_seen: Counter[str] = Counter()
        self._upstreams: dict[str, dict[str, str | None]] = {}
        self._courses: dict[tuple[str | None, int], _Course] = {}
        self._batches: OrderedDict[int, Run] = OrderedDict()
        """The batch that each of the latest requests ran in."""
        self._unwritten: deque[Run] = deque(maxlen=_RECENT)
        self._traced_until_ns = 0

    async def close(self) -> None:
        await in_thread(self._writer.close)

    def frame_submitted(self, stream: str, number: int, work: FrameWork) -> None:
        if self._samples(self._frames_seen, stream):
            self._courses[stream, number] = _Course(work, self._upstreams.get(stream, {}))

    def handled(self, event: Event, actions: Sequence[Action], now_ns: int) -> None:
        match event:
            case FrameArrived() if course := self._courses.get((event.stream, event.frame)):
                course.submitted_ns = now_ns
            case SetStream():
                stages = event.stream.stages
                self._upstreams[event.stream.id] = {each.name: each.upstream for each in stages}
            case RemoveStream():
                self._upstreams.pop(event.stream, None)
                self._frames_seen.pop(event.stream, None)
        for action in actions:
            if isinstance(action, FrameEnded) and (action.stream, action.frame) in self._courses:
                self._end_frame(action, now_ns)

    def ran(self, action: RunBatch | RunStep, start_ns: int, end_ns: int) -> None:
        if isinstance(action, RunStep):
            run = Run("training", action.partition, action.job, start_ns, end_ns)
        else:
            items = sum(request.items for request in action.requests)
            where = action.partition, action.model
            run = Run("batch", *where, start_ns, end_ns, action.variant, items)
            for request in action.requests:
                if course := self._courses.get((request.stream, request.number)):
                    course.stages.append((request.stage, request.items, run))
                elif request.stream is None:
                    self._batches[request.number] = run
                    if len(self._batches) > _RECENT:
                        self._batches.popitem(last=False)
        if start_ns < self._traced_until_ns:
            self._writer.write([run])
        else:
            self._unwritten.append(run)

    def request(
        self,
        model: str,
        version: int,
        request_id: str,
        timestamps: Mapping[str, int],
        *,
        number: int | None = None,
        inputs: Mapping[str, Array],
        outputs: Mapping[str, Array],
        error: str | None = None,
    ) -> None:
        """Call once for each request, after its reply. `number` is the scheduler's for it."""
        run = None if number is None else self._batches.pop(number, None)
        if not self._samples(self._requests_seen, model):
            return
        details = _placement(run) if run else {}
        details |= {"status": "failed", "error": error} if error else {"status": "ok"}
        tensors = self._tensors(INPUT, inputs) + self._tensors(OUTPUT, outputs)
        times = dict(timestamps)
        trace = Trace(next(self._ids), model, version, times, None, request_id, details, tensors)
        self._write([trace])

    def _samples(self, seen: Counter[str], name: str) -> bool:
        seen[name] += 1
        return (seen[name] - 1) % self._settings.rate == 0

    def _end_frame(self, ended: FrameEnded, now_ns: int) -> None:
        course = self._courses.pop((ended.stream, ended.frame))
        frame, sight = course.work.frame, course.work.sight
        timestamps = {
            "FRAME_ARRIVED": min(frame.arrived_ns, course.submitted_ns),
            "REQUEST_START": course.submitted_ns,
            "REQUEST_END": now_ns,
        }
        details: dict[str, str | int] = {"camera": ended.stream, "status": ended.status}
        if ended.reason:
            details["reason"] = ended.reason
        tensors = []
        if sight and self._settings.tensors:
            boxes = sight.scaled(sight.found.boxes, (frame.picture.width, frame.picture.height))
            found = {"boxes": boxes.astype(np.float32), "scores": sight.found.scores}
            tensors = self._tensors(OUTPUT, found)
        name = course.work.graph.pipeline.name
        root = Trace(next(self._ids), name, 1, timestamps, None, str(frame.index), details, tensors)
        self._write([root, *self._stages(course, root.id)])

    def _stages(self, course: _Course, parent_id: int) -> list[Trace]:
        traces = []
        for stage, items, run in course.stages:
            upstream = course.upstreams.get(stage)
            before = [each.end_ns for name, _, each in course.stages if name == upstream]
            ready_ns = max(before, default=course.submitted_ns)
            timestamps = {
                "REQUEST_START": ready_ns,
                "QUEUE_START": ready_ns,
                "COMPUTE_START": run.start_ns,
                "COMPUTE_END": run.end_ns,
                "REQUEST_END": run.end_ns,
            }
            details = _placement(run) | {"variant": run.variant, "items": items}
            if upstream:
                details["upstream"] = upstream
            traces.append(Trace(next(self._ids), stage, 1, timestamps, parent_id, "", details))
        return traces

    def _tensors(self, activity: str, arrays: Mapping[str, Array]) -> list[Tensor]:
        if not self._settings.tensors:
            return []
        # Copied, because a client may reuse its shared memory as soon as it has the reply.
        return [Tensor(activity, name, array.copy()) for name, array in arrays.items()]

    def _write(self, traces: Sequence[Trace]) -> None:
        root, runs = traces[0], list[Run]()
        while self._unwritten and self._unwritten[-1].end_ns > root.start_ns - _LEAD_NS:
            runs.append(self._unwritten.pop())
        self._traced_until_ns = max(self._traced_until_ns, root.end_ns)
        self._writer.write([*reversed(runs), *traces])


def _placement(run: Run) -> dict[str, str | int]:
    return {"partition": run.partition, "batch_size": run.batch_size}
