"""The machine that a benchmark ran on."""

import platform
import re
from contextlib import suppress
from pathlib import Path

import psutil

from driftline.concurrency.cpu import usable_cores


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if name := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = name[1]
    memory_gb = psutil.virtual_memory().total / 2**30
    return f"{usable_cores()} cores of {processor}, {memory_gb:.0f} GiB, {platform.system()}"
