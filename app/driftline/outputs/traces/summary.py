"""Where the time went: over all of a file's traces, and within one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from driftline.outputs.traces.reader import TraceFile
from driftline.outputs.traces.records import Trace

SPANS: Mapping[str, tuple[str, str]] = {
    "Receive": ("HTTP_RECV_START", "HTTP_RECV_END"),
    "Wait/Read": ("GRPC_WAITREAD_START", "GRPC_WAITREAD_END"),
    "Decode/Wait": ("FRAME_ARRIVED", "REQUEST_START"),
    "Handler": ("REQUEST_START", "REQUEST_END"),
    "Queue": ("QUEUE_START", "COMPUTE_START"),
    "Compute": ("COMPUTE_START", "COMPUTE_END"),
    "Input": ("COMPUTE_START", "COMPUTE_INPUT_END"),
    "Infer": ("COMPUTE_INPUT_END", "COMPUTE_OUTPUT_START"),
    "Output": ("COMPUTE_OUTPUT_START", "COMPUTE_END"),
}
_DEPTHS = {"Queue": 2, "Compute": 2, "Input": 3, "Infer": 3, "Output": 3, "Handler overhead": 2}
_ORDER = ("Total", *SPANS, "Handler overhead", "Send", "Overhead")
_MOST_NOTES = 4
_ORIGINS = {"HTTP": "HTTP requests", "GRPC": "gRPC requests", "FRAME": "frames"}


def origin(trace: Trace) -> str:
    prefixes = {name.partition("_")[0] for name in trace.timestamps}
    found = (name for prefix, name in _ORIGINS.items() if prefix in prefixes)
    return next(found, "requests" if trace.parent_id is None else "stage")


def intervals(trace: Trace) -> dict[str, tuple[int, int]]:
    """The start and end of each span that the trace went all the way through."""
    protocol = "GRPC" if "GRPC_SEND_END" in trace.timestamps else "HTTP"
    spans = {**SPANS, "Send": (f"{protocol}_SEND_START", f"{protocol}_SEND_END")}
    times = trace.timestamps
    return {
        name: (times[start], times[end])
        for name, (start, end) in spans.items()
        if start in times and end in times and times[start] <= times[end]
    }


def summarise(found: TraceFile, roots: Sequence[Trace]) -> list[dict[str, Any]]:
    """One entry for each model, version and origin, with its stages inside it."""
    return _groups(roots, found.stages())


def summary_lines(groups: Sequence[Mapping[str, Any]], indent: str = "") -> Iterator[str]:
    for group in groups:
        name = f"{printable(group['model_name'])} ({group['model_version']})"
        notes = [f"{count} {printable(note)}" for note, count in group["outcomes"].items()]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = ["..."]
        if group["mean_batch_size"]:
            notes.append(f"mean batch {group['mean_batch_size']:g}")
        yield ""
        heading = f"{indent}Stage {name}" if indent else f"Summary for {name}, {group['origin']}"
        noted = f" ({', '.join(notes)})" if notes else ""
        yield f"{heading}: trace count = {group['count']}{noted}"
        yield f"{'':32}{'avg':>12}{'p50':>12}{'p99':>12}{'max':>12}"
        for span, figures in group["spans_us"].items():
            depth = _DEPTHS.get(span, 1) - (span in _DEPTHS and "Handler" not in group["spans_us"])
            label = indent + "  " * (0 if span == "Total" else depth) + span
            yield f"  {label:30}" + "".join(f"{value:>10.0f}us" for value in figures.values())
        yield from summary_lines(group["stages"], indent + "  ")


def trace_lines(found: TraceFile, roots: Sequence[Trace]) -> Iterator[str]:
    """Each timestamp, with the time since its request or frame began and since the one before."""
    stages = found.stages()

    def show(trace: Trace, zero_ns: int, indent: str) -> Iterator[str]:
        facts = {"id": trace.id, "parent_id": trace.parent_id, "request_id": trace.request_id}
        told = (f"{key} {value}" for key, value in {**facts, **trace.details}.items() if value)
        yield printable(f"{indent}{trace.model} ({trace.version}): {', '.join(told)}")
        last_ns = trace.start_ns
        for name, ns in sorted(trace.timestamps.items(), key=lambda each: each[1]):
            gap = f"+{(ns - last_ns) / 1e3:.0f}us"
            yield f"{indent}{(ns - zero_ns) / 1e3:>10.0f}us {gap:>12}  {printable(name)}"
            last_ns = ns
        for tensor in found.tensors.get(trace.id, ()):
            yield f"{indent}  {printable(tensor)}"
        for stage in stages.get(trace.id, ()):
            yield from show(stage, zero_ns, indent + "    ")

    for root in roots:
        yield ""
        yield from show(root, root.start_ns, "")


def printable(text: str) -> str:
    """A client chooses its request's id, and must not be able to steer the terminal with it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _groups(
    traces: Sequence[Trace], stages: Mapping[int | None, list[Trace]]
) -> list[dict[str, Any]]:
    alike = defaultdict(list)
    for trace in traces:
        alike[trace.model, trace.version, origin(trace)].append(trace)
    groups = []
    for (model, version, source), members in alike.items():
        sizes = [n for each in members if isinstance(n := each.details.get("batch_size"), int)]
        outcomes = (each.details.get("status") or each.details.get("served_by") for each in members)
        children = [stage for each in members for stage in stages.get(each.id, ())]
        groups.append(
            {
                "model_name": model,
                "model_version": version,
                "origin": source,
                "count": len(members),
                "outcomes": dict(Counter(str(each) for each in outcomes if each).most_common()),
                "mean_batch_size": round(sum(sizes) / len(sizes), 2) if sizes else None,
                "spans_us": _spans_us(members),
                "stages": _groups(children, stages),
            }
        )
    return groups


def _spans_us(traces: Sequence[Trace]) -> dict[str, dict[str, float]]:
    durations = defaultdict(list)
    for trace in traces:
        for name, ns in _durations_ns(trace).items():
            durations[name].append(ns / 1e3)
    if durations["Handler"] == durations["Total"]:
        del durations["Handler"]
    return {
        name: {
            "avg": round(float(np.mean(values)), 1),
            "p50": round(float(np.percentile(values, 50)), 1),
            "p99": round(float(np.percentile(values, 99)), 1),
            "max": round(max(values), 1),
        }
        for name in _ORDER
        if any(values := durations[name])
    }


def _durations_ns(trace: Trace) -> dict[str, int]:
    spans = {name: end - start for name, (start, end) in intervals(trace).items()}
    total = trace.end_ns - trace.start_ns
    if {"Handler", "Queue", "Compute"} <= spans.keys():
        spans["Handler overhead"] = spans["Handler"] - spans["Queue"] - spans["Compute"]
    if "Send" in spans:
        parts = ("Receive", "Wait/Read", "Handler", "Send")
        spans["Overhead"] = max(total - sum(spans.get(name, 0) for name in parts), 0)
    return {"Total": total, **spans}
