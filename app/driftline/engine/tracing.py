"""Samples frames and requests, and notes what the partitions were running around each."""

import itertools
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from driftline.camera.graph import FrameWork, parent_stage
from driftline.concurrency.tasks import in_thread
from driftline.domain.frames import Frame
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult, Status
from driftline.engine.running_camera import RunningCamera
from driftline.execution.request_work import Call, RequestWork
from driftline.inference.backends.interface import Array
from driftline.outputs.traces.records import INPUT, OUTPUT, Run, Tensor, Trace, TraceSink
from driftline.outputs.traces.settings import TraceSettings
from driftline.outputs.traces.writer import TraceWriter
from driftline.scheduling.actions import RunBatch, RunStep

_LEAD_NS = 250_000_000
"""A trace comes with the partitions' work from this long before it, which is what it met."""
_RECENT = 4096
_TEXT_LENGTH = 256


class _TracedStage(NamedTuple):
    name: str
    items: int
    queued_ns: int
    run: Run


class Tracer:
    """The dispatcher's observer, and a listener to results. Call it on the event loop.

    Without a `sink`, it writes the settings' file itself.
    """

    def __init__(
        self, settings: TraceSettings, cameras: Mapping[str, RunningCamera], sink: TraceSink | None
    ) -> None:
        self._settings = settings
        self._cameras = cameras
        self._writer = sink or TraceWriter(settings.file)
        self._ids = itertools.count(1)
        # Counted apart, because cameras take turns, and one count would always pick the same.
        self._frames_seen: Counter[str] = Counter()
        self._calls_seen: Counter[str] = Counter()
        self._stages: OrderedDict[tuple[str, int], list[_TracedStage]] = OrderedDict()
        """Of unpublished frames, by camera and number. A camera that stops leaves some behind."""
        self._batches: deque[Run] = deque(maxlen=_RECENT)
        self._unwritten: deque[Run] = deque(maxlen=_RECENT)
        self._traced_until_ns = 0

    async def close(self) -> None:
        if isinstance(self._writer, TraceWriter):
            await in_thread(self._writer.close)

    def batch(self, batch: RunBatch, works: Sequence[object], start_ns: int, end_ns: int) -> None:
        items = sum(request.items for request in batch.requests)
        run = Run("batch", batch.partition, batch.model, start_ns, end_ns, batch.variant, items)
        for request, work in zip(batch.requests, works, strict=True):
            if isinstance(work, FrameWork) and request.stream:
                stages = self._stages.setdefault((request.stream, work.frame.index), [])
                stages.append(_TracedStage(request.stage, request.items, request.queued_ns, run))
        while len(self._stages) > _RECENT:
            self._stages.popitem(last=False)
        self._batches.append(run)
        self._note(run)

    def step(self, step: RunStep, start_ns: int, end_ns: int) -> None:
        self._note(Run("training", step.partition, step.job, start_ns, end_ns))

    def frame(self, frame: Frame, result: FrameResult) -> None:
        noted = self._stages.pop((result.camera, frame.index), [])
        camera = self._cameras.get(result.camera)
        if not camera or result.status is Status.SKIPPED:
            return
        if not self._samples(self._frames_seen, result.camera):
            return
        # A camera that was started again counts its frames afresh.
        stages = [stage for stage in noted if stage.run.start_ns >= frame.arrived_ns]
        end_ns = time.monotonic_ns()
        timestamps = {"FRAME_ARRIVED": min(frame.arrived_ns, end_ns), "REQUEST_END": end_ns}
        if stages:
            timestamps["REQUEST_START"] = stages[0].queued_ns
        details = {"camera": result.camera, "status": result.status.value}
        found = {
            "boxes": np.array([each.box for each in result.objects], np.float32).reshape(-1, 4),
            "scores": np.array([each.score for each in result.objects], np.float32),
        }
        name = camera.pipeline.name
        tensors = self._tensors(OUTPUT, found)
        root = Trace(next(self._ids), name, 1, timestamps, None, str(frame.index), details, tensors)
        self._write([root, *self._frame_stages(stages, root, camera.pipeline, result.served_by)])

    def call(self, call: Call) -> None:
        if not call.version or not self._samples(self._calls_seen, call.model):
            return
        protocol = call.protocol.upper()
        receive = "HTTP_RECV" if protocol == "HTTP" else "GRPC_WAITREAD"
        timestamps = {
            f"{receive}_START": call.receive_start_ns,
            f"{receive}_END": call.receive_end_ns,
            f"{protocol}_SEND_START": call.send_start_ns,
            f"{protocol}_SEND_END": call.send_end_ns,
        }
        details: dict[str, str | int] = {"status": "ok"}
        if call.error is not None:
            details = {"status": "failed", "error": call.error[:_TEXT_LENGTH]}
        stages = [part for part in call.parts if part.stage]
        if call.parts and not stages:
            timestamps |= _timestamps(call.parts[0])
            details |= self._placement(call.parts[0])
        elif stages:
            timestamps["REQUEST_START"] = stages[0].queued_ns
            timestamps["REQUEST_END"] = max(part.end_ns for part in stages)
        root = Trace(
            next(self._ids),
            call.model,
            call.version,
            _reached(timestamps),
            None,
            call.request_id[:_TEXT_LENGTH],
            details,
            self._tensors(INPUT, call.inputs) + self._tensors(OUTPUT, call.outputs),
        )
        self._write([root, *self._call_stages(stages, root)])

    def _samples(self, seen: Counter[str], name: str) -> bool:
        seen[name] += 1
        return (seen[name] - 1) % self._settings.rate == 0

    def _frame_stages(
        self,
        stages: Sequence[_TracedStage],
        root: Trace,
        pipeline: Pipeline,
        served_by: Mapping[str, str],
    ) -> list[Trace]:
        upstreams = {each.name: parent_stage(pipeline, each) for each in pipeline.classifiers}
        traces: list[Trace] = []
        ids: dict[str | None, int] = {}  # Of a stage that was divided, its last part's.
        for name, items, queued_ns, run in stages:
            timestamps = {
                "REQUEST_START": queued_ns,
                "QUEUE_START": queued_ns,
                "COMPUTE_START": run.start_ns,
                "COMPUTE_END": run.end_ns,
                "REQUEST_END": run.end_ns,
            }
            details: dict[str, str | int] = {
                "served_by": served_by.get(name, ""),
                "items": items,
                "partition": run.partition,
                "batch_size": run.batch_size,
            }
            parent_id = ids.get(upstreams.get(name), root.id)
            ids[name] = next(self._ids)
            traces.append(Trace(ids[name], name, 1, timestamps, parent_id, "", details))
        return traces

    def _call_stages(self, parts: Sequence[RequestWork], root: Trace) -> list[Trace]:
        traces: list[Trace] = []
        ids: dict[RequestWork | None, int] = {}
        for part in parts:
            if timestamps := _reached(_timestamps(part)):
                parent_id = ids.get(part.parent, root.id)
                ids[part] = next(self._ids)
                details = {"items": part.items, **self._placement(part)}
                traces.append(Trace(ids[part], part.stage, 1, timestamps, parent_id, "", details))
        return traces

    def _placement(self, part: RequestWork) -> dict[str, str | int]:
        for run in reversed(self._batches) if part.start_ns else ():
            if run.partition == part.partition and run.start_ns <= part.start_ns <= run.end_ns:
                return {"partition": run.partition, "batch_size": run.batch_size}
        # Another engine ran it, or its batch is no longer remembered.
        return {"partition": part.partition} if part.partition else {}

    def _tensors(self, activity: str, arrays: Mapping[str, Array]) -> list[Tensor]:
        if not self._settings.tensors:
            return []
        return [Tensor(activity, name, array) for name, array in arrays.items()]

    def _note(self, run: Run) -> None:
        if run.start_ns < self._traced_until_ns:
            self._writer.write([run])
        else:
            self._unwritten.append(run)

    def _write(self, traces: Sequence[Trace]) -> None:
        root = traces[0]
        runs = list[Run]()
        while self._unwritten and self._unwritten[-1].end_ns > root.start_ns - _LEAD_NS:
            runs.append(self._unwritten.pop())
        self._traced_until_ns = max(self._traced_until_ns, root.end_ns)
        self._writer.write([*reversed(runs), *traces])


def _timestamps(part: RequestWork) -> dict[str, int]:
    return {
        "REQUEST_START": part.queued_ns,
        "QUEUE_START": part.queued_ns,
        "COMPUTE_START": part.start_ns,
        "COMPUTE_INPUT_END": part.input_end_ns,
        "COMPUTE_OUTPUT_START": part.output_start_ns,
        "COMPUTE_END": part.end_ns,
        "REQUEST_END": part.end_ns,
    }


def _reached(timestamps: Mapping[str, int]) -> dict[str, int]:
    return {name: ns for name, ns in sorted(timestamps.items(), key=lambda each: each[1]) if ns}
