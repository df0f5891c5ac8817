"""Traces in the Trace Event Format, which Perfetto and chrome://tracing open."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from driftline.outputs.traces.reader import TraceFile
from driftline.outputs.traces.records import Record, Run, Trace
from driftline.outputs.traces.summary import intervals, origin

_PARTITIONS = "Partitions"


def to_perfetto(found: TraceFile, roots: Sequence[Trace]) -> dict[str, Any]:
    """A track for each partition, and under each camera or model, tracks for its stages."""
    starts = [each.start_ns for each in found.runs] + [each.start_ns for each in found.traces]
    timeline = _Timeline(min(starts, default=0))
    for run in sorted(found.runs, key=lambda run: (run.partition, run.start_ns)):
        timeline.add_run(run)
    stages = found.stages()

    def family(trace: Trace) -> Iterator[Trace]:
        yield trace
        for stage in stages.get(trace.id, ()):
            yield from family(stage)

    members = [(root, trace) for root in roots for trace in family(root)]
    for root, trace in sorted(members, key=lambda each: each[1].start_ns):
        camera = root.details.get("camera")
        timeline.add_trace(f"Camera {camera}" if camera else f"Model {root.model}", trace)
    return {"displayTimeUnit": "ms", "traceEvents": timeline.events}


class _Timeline:
    def __init__(self, zero_ns: int) -> None:
        self.events: list[Record] = []
        self._zero_ns = zero_ns
        self._groups: dict[str, int] = {}
        self._tracks: dict[tuple[str, str], dict[str, int]] = {}
        self._lanes: dict[tuple[str, str], list[int]] = defaultdict(list)
        """When each is next free."""

    def add_run(self, run: Run) -> None:
        track = self._track(_PARTITIONS, run.partition)
        args: Record = {"variant": run.variant, "batch_size": run.batch_size}
        name = run.name
        if run.kind == "training":
            # Perfetto colours slices by name, so every step gets the same one.
            name = "training step"
            args = {"job": run.name}
        self._slice(track, name, (run.start_ns, run.end_ns), cat=run.kind, args=args)

    def add_trace(self, group: str, trace: Trace) -> None:
        """Call in order of their starts."""
        title = origin(trace) if trace.parent_id is None else trace.model
        track = self._track(group, f"{title} {self._lane(group, title, trace) + 1}")
        args = {"id": trace.id, "parent_id": trace.parent_id, "request_id": trace.request_id}
        whole = trace.start_ns, trace.end_ns
        self._slice(track, trace.model, whole, cat="trace", args={**args, **trace.details})
        spans = intervals(trace)
        for name, span in sorted(spans.items(), key=lambda each: (each[1][0], -each[1][1])):
            if span != whole and span[0] < span[1]:
                self._slice(track, name, span, cat="span")
        partition = self._tracks.get((_PARTITIONS, str(trace.details.get("partition"))))
        if partition and "Compute" in spans:
            arrow = {"name": "ran in", "cat": "flow", "id": trace.id}
            middle = self._us(sum(spans["Compute"]) // 2)
            self.events.append({"ph": "s", "ts": self._us(trace.start_ns), **track, **arrow})
            self.events.append({"ph": "f", "bp": "e", "ts": middle, **partition, **arrow})

    def _lane(self, group: str, title: str, trace: Trace) -> int:
        """Slices on one track must nest, so traces that overlap need a track each."""
        lanes = self._lanes[group, title]
        lane = next((n for n, free_ns in enumerate(lanes) if free_ns < trace.start_ns), len(lanes))
        lanes[lane : lane + 1] = [trace.end_ns]
        return lane

    def _track(self, group: str, name: str) -> dict[str, int]:
        if group not in self._groups:
            self._groups[group] = self._next_id()
            self._name("process_name", group, {"pid": self._groups[group]})
        if (group, name) not in self._tracks:
            self._tracks[group, name] = {"pid": self._groups[group], "tid": self._next_id()}
            self._name("thread_name", name, self._tracks[group, name])
        return self._tracks[group, name]

    def _next_id(self) -> int:
        return len(self._groups) + len(self._tracks) + 1

    def _name(self, what: str, name: str, ids: dict[str, int]) -> None:
        self.events.append({"ph": "M", "name": what, "args": {"name": name}, **ids})

    def _slice(self, track: dict[str, int], name: str, span: tuple[int, int], **more: Any) -> None:
        start, end = map(self._us, span)
        self.events.append(
            {"ph": "X", "name": name, "ts": start, "dur": end - start} | track | more
        )

    def _us(self, ns: int) -> int:
        """Whole numbers, since rounding a sum of fractions could push a span out of its parent."""
        return (ns - self._zero_ns) // 1000
