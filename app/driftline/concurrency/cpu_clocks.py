"""CPU clocks that also count what other processes compute while a thread waits for them."""

import threading
import time


class _Delegated(threading.local):
    ns = 0


# Like the system's own CPU clocks, these belong to the process and only ever go up.
_by_thread = _Delegated()
_by_process_ns = 0
_adding = threading.Lock()


def charge_thread(cpu_ns: int) -> None:
    """Another process has spent this on the calling thread's behalf."""
    global _by_process_ns
    _by_thread.ns += cpu_ns
    with _adding:
        _by_process_ns += cpu_ns


def thread_cpu_ns() -> int:
    return time.thread_time_ns() + _by_thread.ns


def thread_cpu_s() -> float:
    return thread_cpu_ns() / 1e9


def process_cpu_s() -> float:
    return time.process_time() + _by_process_ns / 1e9
