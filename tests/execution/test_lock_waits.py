import hashlib
import threading
import time

from driftline.execution import lock_waits
from driftline.execution.batch_runs import BatchResult
from driftline.execution.lock_waits import LockWaits


def waited_for(work):
    waits = LockWaits()

    def run():
        start_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns()
        work()
        cpu_ns = time.thread_time_ns() - cpu_ns
        return BatchResult((), True, start_ns, time.monotonic_ns(), cpu_ns)

    for _ in range(13):
        waits.time(run)
    return waits.total


def compute():
    hashlib.sha256(bytes(2_000_000)).digest()


def test_a_batch_that_has_to_wait_for_another_thread_is_told_from_one_that_only_computes():
    def wait_for_another():
        thread = threading.Thread(target=lambda: [compute() for _ in range(10)])
        thread.start()
        thread.join()

    alone, held_up = waited_for(compute), waited_for(wait_for_another)
    assert held_up.others_ns > alone.others_ns
    assert held_up.blocked_ns > alone.blocked_ns


def test_a_batch_runs_untimed_where_the_systems_figures_cannot_be_opened(monkeypatch, tmp_path):
    monkeypatch.setattr(lock_waits, "_SCHEDSTAT", tmp_path)
    runs = []
    assert waited_for(lambda: runs.append(compute())) == (0, 0)
    assert len(runs) == 13
