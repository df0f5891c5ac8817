"""The windows' arithmetic, on replies whose times are stated."""

import csv
import itertools
import time

import pytest

from driftline.benchmarks.perf.client import Reply, parse_address
from driftline.benchmarks.perf.report import write_csv
from driftline.benchmarks.perf.sweep import Method, parse_range, sweep
from driftline.domain.errors import ConfigError

MS = 1_000_000


class Script:
    """Both client and load. Each collection is ten replies in a row, of the next latency."""

    def __init__(self, *latencies_ms):
        self._latencies_ms = itertools.chain(latencies_ms, itertools.repeat(latencies_ms[-1]))
        self._now_ns, self._count = time.monotonic_ns() + 10**15, 0

    def raise_to(self, concurrency):
        pass

    def collect(self, seconds):
        latency_ns, replies = round(next(self._latencies_ms) * MS), []
        for _ in range(10):
            start_ns, end_ns = self._now_ns, self._now_ns + latency_ns
            replies.append(Reply(start_ns, start_ns + MS, end_ns - MS // 2, end_ns))
            self._now_ns, self._count = end_ns, self._count + 1
        return replies

    def statistics(self):
        times_ms = {"success": 7, "queue": 2, "compute_input": 1, "compute_infer": 3}
        stats = {k: {"count": self._count, "ns": self._count * n * MS} for k, n in times_ms.items()}
        return [{"inference_count": str(self._count), "inference_stats": stats}]


def measure(script, levels=(1,), batch_size=1, **method):
    return list(sweep(script, script, levels, Method(**method), batch_size))


def test_windows_repeat_until_the_last_three_agree_and_only_they_count():
    (found,) = measure(Script(99, 50, 11.2, 10, 10.9, 10, 30), batch_size=2)
    assert found.stable
    assert (found.requests, found.server.inferences) == (30, 30)
    assert found.mean_us == pytest.approx(10_300)
    assert found.inferences_per_s == pytest.approx(2000 / 10.3)
    assert found.percentiles_us == {50: 10_000, 90: 10_900, 95: 10_900, 99: 10_900}


def test_windows_that_never_agree_are_reported_as_unstable():
    (found,) = measure(Script(*[10, 11.1] * 3), max_windows=5)
    assert not found.stable


def test_the_sweep_ends_at_the_latency_limit():
    found = measure(Script(*[10] * 4, 30), range(1, 9), latency_limit_ms=20)
    assert [each.concurrency for each in found] == [1, 2]


def test_the_csv_has_perf_analyzers_columns_in_order_of_throughput(tmp_path):
    write_csv(measure(Script(*[10] * 4, 20), (1, 2), percentile=85), tmp_path / "perf.csv")
    header, *rows = csv.reader((tmp_path / "perf.csv").read_text().splitlines())
    assert ",".join(header) == (
        "Concurrency,Inferences/Second,Client Send,Network+Server Send/Recv,Server Queue,"
        "Server Compute Input,Server Compute Infer,Server Compute Output,Client Recv,"
        "p50 latency,p85 latency,p90 latency,p95 latency,p99 latency"
    )
    assert [list(map(float, row[:10])) for row in rows] == [
        [2, 50, 1000, 12_500, 2000, 1000, 3000, 0, 500, 20_000],
        [1, 100, 1000, 2500, 2000, 1000, 3000, 0, 500, 10_000],
    ]


def test_a_range_is_start_end_and_step():
    ranges = [list(parse_range(text, False)) for text in ("3", "1:3", "2:9:3")]
    assert ranges == [[3], [1, 2, 3], [2, 5, 8]]
    for text in ("", "0", "4:2", "1:0", "1:4:0", "1-4", "1:2:3:4", "1:5000"):
        with pytest.raises(ConfigError, match="--concurrency-range"):
            parse_range(text, False)


def test_a_refused_address_or_token_is_not_repeated():
    for given in (["http://me:secret@host"], ["host:secret"], ["host", "secret\r\nx: y"]):
        with pytest.raises(ConfigError) as refusal:
            parse_address(*given)
        assert "secret" not in str(refusal.value)
