"""What a program and all its children use, read from outside."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class Memory(NamedTuple):
    """One process's, in bytes."""

    pid: int
    proportional: int
    """Each page is divided among the processes that share it, so a sum counts it once."""
    private: int


def process_tree(pid: int) -> list[psutil.Process]:
    """The process itself comes first."""
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_s_by_process(pid: int) -> dict[int, float]:
    """Each includes that of its children who have ended, so their sum never falls."""
    spent = {}
    for process in process_tree(pid):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            ended_s = times.children_user + times.children_system
            spent[process.pid] = times.user + times.system + ended_s
    return spent


def tree_memory(pid: int) -> list[Memory]:
    """It walks each process's pages, which holds up their allocations for some milliseconds."""
    found = []
    for process in process_tree(pid):
        with suppress(psutil.NoSuchProcess):
            info = process.memory_full_info()
            # Only Linux has the proportional size.
            found.append(Memory(process.pid, getattr(info, "pss", info.uss), info.uss))
    return found
