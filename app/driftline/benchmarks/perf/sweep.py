"""Raises the concurrency step by step, and measures each until its last three windows agree."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from driftline.benchmarks.perf.client import Client, Reply, ServerError
from driftline.benchmarks.perf.load import Load
from driftline.benchmarks.perf.measurement import Measurement, Window, read_counters
from driftline.config.names import quoted
from driftline.domain.errors import ConfigError

AGREEING = 3
MAX_CONCURRENCY = 1000
_STRETCH_S = 0.05
_PATIENCE_S = 30
"""How long a window is stretched, at least, for a server that refuses everything."""


@dataclass(frozen=True, slots=True)
class Method:
    window_s: float = 5.0
    least_requests: int = 1
    """A window is stretched until it holds this many."""
    stability: float = 0.1
    max_windows: int = 10
    percentile: int | None = None
    """The latency that is judged. None is the mean."""
    latency_limit_ms: float | None = None


def parse_range(text: str, has_limit: bool) -> range:
    """START[:END[:STEP]]. An END of 0 goes on until the latency limit."""
    try:
        numbers = [int(part) for part in text.split(":")]
    except ValueError:
        numbers = []
    if not 1 <= len(numbers) <= 3:
        raise ConfigError(f"Cannot read --concurrency-range {quoted(text)}. Write START:END:STEP.")
    start, end, step = numbers + [numbers[0], 1][len(numbers) - 1 :]
    if end == 0 and not has_limit:
        raise ConfigError("A --concurrency-range that ends at 0 needs --latency-threshold.")
    end = end or MAX_CONCURRENCY
    if not 1 <= start <= end <= MAX_CONCURRENCY or step < 1:
        raise ConfigError(
            f"--concurrency-range {text} is impossible. "
            f"Go upwards, between 1 and {MAX_CONCURRENCY}, in steps of 1 or more."
        )
    return range(start, end + 1, step)


def agree(windows: Sequence[Window], method: Method) -> bool:
    """Whether the largest throughput, and latency, is within the margin of the smallest."""
    rates = [window.requests_per_s for window in windows]
    latencies = [window.latency_us(method.percentile) for window in windows]
    return len(windows) == AGREEING and all(
        max(values) <= min(values) * (1 + method.stability) for values in (rates, latencies)
    )


def sweep(
    client: Client,
    load: Load,
    levels: Iterable[int],
    method: Method,
    batch_size: int = 1,
    on_window: Callable[[int, Window], None] | None = None,
) -> Iterator[Measurement]:
    """Each measurement covers its last three windows, whether or not they came to agree."""
    for concurrency in levels:
        load.raise_to(concurrency)
        latest: deque[Window] = deque(maxlen=AGREEING)
        windows = itertools.islice(_windows(client, load, method), method.max_windows)
        for number, window in enumerate(windows, 1):
            latest.append(window)
            if on_window:
                on_window(number, window)
            if stable := agree(latest, method):
                break
        merged = sum(list(latest)[1:], latest[0])
        found = Measurement.of(merged, concurrency, stable, batch_size, method.percentile)
        yield found
        if method.latency_limit_ms and found.latency_us > method.latency_limit_ms * 1e3:
            return


def _windows(client: Client, load: Load, method: Method) -> Iterator[Window]:
    """Each runs from one reply to another, so it counts no request that is only partly done."""
    began_ns = time.monotonic_ns()
    while not (fresh := [reply for reply in load.collect(_STRETCH_S) if reply.start_ns > began_ns]):
        pass
    last_ns = max(reply.end_ns for reply in fresh)
    before = read_counters(client.statistics())
    while True:
        served, refused = _fill(load, method)
        after = read_counters(client.statistics())
        counters = None if before is None or after is None else after - before
        end_ns = max(reply.end_ns for reply in served)
        yield Window(served, refused, max(end_ns - last_ns, 1), counters)
        last_ns = end_ns
        before = after


def _fill(load: Load, method: Method) -> tuple[list[Reply], list[Reply]]:
    served: list[Reply] = []
    refused: list[Reply] = []
    seconds = method.window_s
    give_up_s = time.monotonic() + method.window_s + _PATIENCE_S
    while len(served) < method.least_requests:
        if refused and not served and time.monotonic() > give_up_s:
            raise ServerError(
                "The server refuses every request as overload. Its cameras may need all its "
                "time: pause some, or measure on another machine."
            )
        for reply in load.collect(seconds):
            (refused if reply.refused else served).append(reply)
        seconds = _STRETCH_S
    return served, refused
