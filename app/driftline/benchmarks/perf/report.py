"""Measurements as text and as CSV, in perf_analyzer's words so that its readers can follow."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from driftline.benchmarks.perf.measurement import Measurement, Window
from driftline.benchmarks.perf.sweep import AGREEING, Method

_ROWS = 12
_COLUMNS = 60


def latency_name(percentile: int | None) -> str:
    return "Average" if percentile is None else f"p{percentile}"


def settings_lines(method: Method, batch_size: int, transport: str) -> Iterator[str]:
    yield "*** Measurement Settings ***"
    yield f"  Batch size: {batch_size}"
    yield f"  Protocol: {transport}"
    least = f", and {method.least_requests} requests" if method.least_requests > 1 else ""
    yield f"  Measurement window: {method.window_s * 1e3:.0f} msec{least}"
    if method.latency_limit_ms:
        yield f"  Latency limit: {method.latency_limit_ms:g} msec"
    yield (
        f"  Stabilizing using {latency_name(method.percentile).lower()} latency and throughput: "
        f"{AGREEING} windows within {method.stability * 100:g}%"
    )


def window_line(number: int, window: Window, method: Method, batch_size: int) -> str:
    return (
        f"  Pass [{number}] throughput: {window.requests_per_s * batch_size:.6g} infer/sec. "
        f"{latency_name(method.percentile)} latency: "
        f"{window.latency_us(method.percentile):.0f} usec"
    )


def measurement_lines(found: Measurement, protocol: str) -> Iterator[str]:
    yield "  Client:"
    yield f"    Request count: {found.requests}"
    if found.refused:
        yield f"    Refused as overload: {found.refused}"
    yield f"    Throughput: {found.inferences_per_s:.6g} infer/sec"
    yield f"    Avg latency: {found.mean_us:.0f} usec"
    for percentile, latency_us in found.percentiles_us.items():
        yield f"    p{percentile} latency: {latency_us:.0f} usec"
    title, own = ("HTTP", "send/recv") if protocol == "http" else ("gRPC", "unmarshal response")
    yield (
        f"    Avg {title} time: {found.mean_us:.0f} usec ({own} "
        f"{found.send_us + found.receive_us:.0f} usec + response wait {found.wait_us:.0f} usec)"
    )
    if server := found.server:
        overhead_us = max(server.latency_us - server.queue_us - server.compute_us, 0)
        yield "  Server:"
        yield f"    Inference count: {server.inferences}"
        yield f"    Execution count: {server.executions}"
        yield f"    Successful request count: {server.requests}"
        yield (
            f"    Avg request latency: {server.latency_us:.0f} usec (overhead {overhead_us:.0f} "
            f"usec + queue {server.queue_us:.0f} usec + compute input {server.input_us:.0f} usec "
            f"+ compute infer {server.infer_us:.0f} usec + compute output "
            f"{server.output_us:.0f} usec)"
        )


def unstable_message(found: Measurement, method: Method) -> str:
    longer = "--measurement-request-count" if method.least_requests > 1 else "-p"
    return (
        f"Failed to obtain stable measurement within {method.max_windows} measurement windows for "
        f"concurrency {found.concurrency}: the figures are from the last {AGREEING}, which differ "
        f"by over {method.stability * 100:g}%. Lengthen the windows with {longer}, allow more of "
        "them with -r, or quiet the machine."
    )


def closing_lines(sweep: Sequence[Measurement], percentile: int | None) -> Iterator[str]:
    yield f"Inferences/Second vs. Client {latency_name(percentile)} Batch Latency"
    for found in sweep:
        yield (
            f"Concurrency: {found.concurrency}, throughput: {found.inferences_per_s:.6g} "
            f"infer/sec, latency {found.latency_us:.0f} usec{'' if found.stable else ' (unstable)'}"
        )
    if len(sweep) > 1:
        yield ""
        yield from _chart(sweep)


def write_csv(sweep: Sequence[Measurement], path: Path, verbose: bool = False) -> None:
    """In microseconds, and in order of throughput."""
    rows = [_row(found, verbose) for found in sorted(sweep, key=lambda m: m.inferences_per_s)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, max(rows, key=len).keys(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _row(found: Measurement, verbose: bool) -> dict[str, float]:
    times = {"Client Send": found.send_us}
    if server := found.server:
        times["Network+Server Send/Recv"] = found.network_us
        times["Server Queue"] = server.queue_us
        times["Server Compute Input"] = server.input_us
        times["Server Compute Infer"] = server.infer_us
        times["Server Compute Output"] = server.output_us
    times["Client Recv"] = found.receive_us
    times |= {f"p{percentile} latency": us for percentile, us in found.percentiles_us.items()}
    if verbose:
        times["Avg latency"] = found.mean_us
        times["request/response"] = found.send_us + found.receive_us
        times["response wait"] = found.wait_us
    first = {
        "Concurrency": found.concurrency,
        "Inferences/Second": round(found.inferences_per_s, 3),
    }
    return first | {name: round(us) for name, us in times.items()}


def _chart(sweep: Sequence[Measurement]) -> Iterator[str]:
    """Latency against throughput, both from zero. Each point is written as its concurrency."""
    top_us = max(m.latency_us for m in sweep)
    right = max(m.inferences_per_s for m in sweep)
    rows = [""] * (_ROWS + 1)
    for found in sorted(sweep, key=lambda m: m.inferences_per_s):
        row = round(found.latency_us / top_us * _ROWS)
        column = round(found.inferences_per_s / right * _COLUMNS)
        rows[row] = (rows[row] and f"{rows[row]} ").ljust(column) + str(found.concurrency)
    for row in range(_ROWS, -1, -1):
        label = "" if row % 4 else f"{top_us / 1e3 * row / _ROWS:.4g} ms"
        yield f"{label:>10} |{rows[row]}"
    yield f"{'':10} +{'-' * (_COLUMNS + 1)}"
    yield f"{'':12}0{right / 2:>{_COLUMNS // 2 + 1}.0f}{right:>{_COLUMNS // 2}.0f} infer/sec"
