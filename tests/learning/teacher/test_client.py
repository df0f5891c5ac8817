import asyncio
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest

from driftline.execution.detector_processes.hangs import HangLimits, HangWatch
from driftline.execution.detector_processes.launcher import Launcher
from driftline.learning.teacher.client import TeacherClient
from tests.support.engines import until
from tests.support.tiny_models import yolo_file

SPIN = "while True: pass"


@contextmanager
def python(code):
    with subprocess.Popen([sys.executable, "-c", code], process_group=0) as process:
        try:
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


async def until_hung(pid, limits):
    watch = HangWatch(psutil.Process(pid), replace(limits, has_children=True))
    while (how := watch.check(watch.step_s)) is None:
        await asyncio.sleep(watch.step_s)
    return how


async def test_a_teacher_that_is_killed_or_stopped_is_replaced_and_still_answers(tmp_path):
    picture = np.zeros((128, 160, 3), np.uint8)
    picture[40:80, 30:90, 0] = 255
    teacher = TeacherClient(
        replace(yolo_file(tmp_path), precision="f32"), Launcher(tmp_path), lambda: None
    )
    teacher.limits = HangLimits(stopped_s=0.3)
    try:
        before = await teacher.ask(picture)
        assert len(before.proposals.boxes)
        for restarts, number in enumerate((signal.SIGKILL, signal.SIGSTOP), start=1):
            pid = teacher._process.pid
            os.kill(pid, number)
            after = await asyncio.wait_for(teacher.ask(picture), 300)
            np.testing.assert_array_equal(after.proposals.boxes, before.proposals.boxes)
            assert (teacher.restarts, teacher.error) == (restarts, None)
            await until(lambda pid=pid: not psutil.pid_exists(pid))
    finally:
        await teacher.close()


@pytest.mark.parametrize(
    ("code", "patience", "verdict"),
    [
        ("import threading; threading.Event().wait()", HangLimits(asleep_s=0.2), "did nothing"),
        (SPIN, HangLimits(asleep_s=0.2, cpu_s=0.1), "CPU time without answering"),
    ],
    ids=["deadlock", "endless loop"],
)
async def test_a_hang_is_named(code, patience, verdict):
    with python(code) as pid:
        assert verdict in await asyncio.wait_for(until_hung(pid, patience), 120)


@pytest.mark.parametrize(
    "work",
    [
        SPIN,
        f"import threading; threading.Thread(target=exec, args=[{SPIN!r}]).start()",
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SPIN!r}])",
    ],
    ids=["itself", "a thread", "a child"],
)
async def test_work_at_idle_priority_on_a_busy_core_is_slow_and_not_hung(work):
    with python(SPIN) as rival, python(work) as starved:
        await asyncio.sleep(0.1)
        for pid in (rival, starved):
            family = (psutil.Process(pid), *psutil.Process(pid).children())
            for thread in (thread.id for each in family for thread in each.threads()):
                os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
                if pid == starved:
                    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(until_hung(starved, HangLimits(0.15, 0.15)), 0.6)
