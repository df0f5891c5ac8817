"""What an engine on each core gains over one engine on one, beside what the cores can give."""

import os
import subprocess
import sys
from collections.abc import Sequence
from statistics import median
from typing import Any

from driftline.benchmarks.capacity.ramp import FEW, Ramp

_ROUNDS = 5
_PLAIN_LOOP = """
import os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
end_s, turns = time.monotonic() + 1, 0
while time.monotonic() < end_s:
    sum(number * number for number in range(1000))
    turns += 1
print(turns)
"""


def engines_gain(several: Ramp, single: Ramp, engines: int) -> dict[str, Any]:
    """`several` has been searched. `single` is one engine on one core."""
    single.search(max(round(several.most / engines), 1))
    # With the same cameras, and enough of them that every engine has loaded its models.
    few = max(FEW, engines)
    added_mb = several.step(few)["memory_mb"] - single.step(few)["memory_mb"]
    return {
        "engines": engines,
        "over_one_on_one_core": round(several.most / single.most, 2) if single.most else None,
        "plain_loop_over_one_core": plain_loop_gain(engines),
        "further_engine_mb": round(added_mb / (engines - 1)),
        "one_on_one_core": single.figures(),
        "one_on_each_core": several.figures(),
    }


def plain_loop_gain(cores: int) -> dict[str, float]:
    """Virtual cores may share a real one, and then no program gains a whole core from each."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    gains = [_turns(chosen) / _turns(chosen[:1]) for _ in range(_ROUNDS)]
    figures = {"median": median(gains), "least": min(gains), "most": max(gains)}
    return {name: round(gain, 2) for name, gain in figures.items()}


def _turns(cores: Sequence[int]) -> int:
    command = [sys.executable, "-S", "-c", _PLAIN_LOOP]
    loops = [subprocess.Popen([*command, str(core)], stdout=subprocess.PIPE) for core in cores]
    return sum(int(loop.communicate()[0]) for loop in loops)
