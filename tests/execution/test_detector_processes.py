"""Engines share one loaded detector, and none of them can hold up another."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from driftline.concurrency.cpu import CpuAccount
from driftline.concurrency.cpu_clocks import thread_cpu_ns
from driftline.concurrency.siblings import Siblings
from driftline.domain.errors import ModelError
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.engine.other_load import SiteProcesses
from driftline.execution.detector_processes import forked_detector, launcher
from driftline.execution.detector_processes.forked_detector import ForkedDetector
from driftline.execution.detector_processes.hangs import HangLimits
from driftline.execution.detector_processes.launcher import Launcher
from driftline.execution.detector_processes.messages import Setup
from driftline.inference.sources import converting_alone, locate
from driftline.learning.teacher.client import TeacherClient
from driftline.storage.store import Store
from tests.support.engines import until
from tests.support.forks import ONLY_ONE_FORK
from tests.support.tiny_models import yolo_file

PICTURE = np.zeros((128, 160, 3), np.uint8)
PICTURE[40:80, 30:90, 0] = 255
BOX = [30, 40, 90, 80]


class Machine:
    """Each detector that it opens stands for one engine's."""

    def __init__(self, folder, stack):
        self.manifest = replace(yolo_file(folder), precision="f32")
        self.launcher = Launcher(folder / "cache")
        self._stack = stack

    def open(self, realtime=False):
        detector = ForkedDetector(self.launcher, self.manifest, realtime=realtime)
        self._stack.enter_context(closing(detector)).open(1)
        return detector


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with ExitStack() as stack:
        machine = Machine(tmp_path_factory.mktemp("machine"), stack)
        with ThreadPoolExecutor() as pool:
            machine.first = list(pool.map(machine.open, [False] * 3))
        yield machine


def fork_of(detector, niceness=None):
    niceness = os.getpriority(os.PRIO_PROCESS, 0) if niceness is None else niceness
    return detector._idle[niceness][-1].process


def box(detector):
    return detector.detect([PICTURE])[0].boxes[0].round().tolist()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_engines_that_start_together_and_their_labels_share_one_server(machine):
    labeller = TeacherClient(machine.manifest, machine.launcher, lambda: None)
    try:
        assert len((await labeller.ask(PICTURE)).proposals.boxes)
        forks = [psutil.Process(labeller._process.pid), *map(fork_of, machine.first)]
        assert len(set(forks)) == 4
        assert len({fork.ppid() for fork in forks}) == 1
        is_idle = [os.sched_getscheduler(fork.pid) == os.SCHED_IDLE for fork in forks]
        assert is_idle == [True, False, False, False]
    finally:
        await labeller.close()
    await until(lambda: has_ended(forks[0]))
    assert [box(detector) for detector in machine.first] == [BOX] * 3


def test_a_pass_has_its_callers_core_and_priority_and_is_charged_to_it(machine, monkeypatch):
    detector = machine.open()
    core = max(os.sched_getaffinity(0))
    monkeypatch.setattr("time.thread_time_ns", lambda: 0)

    def work():
        os.sched_setaffinity(0, {core})
        niceness = os.nice(5)
        assert box(detector) == BOX
        return niceness, thread_cpu_ns()

    before_ns = thread_cpu_ns()
    with ThreadPoolExecutor(1) as worker:
        niceness, charged_ns = worker.submit(work).result()
    fork = fork_of(detector, niceness)
    assert (fork.cpu_affinity(), fork.nice()) == ([core], niceness)
    assert charged_ns > 0
    assert thread_cpu_ns() == before_ns
    assert fork_of(detector).nice() == os.getpriority(os.PRIO_PROCESS, 0)


def test_the_runtime_leaves_a_pass_on_its_core_throughout(machine):
    detector = machine.open()
    core = max(os.sched_getaffinity(0))
    fork = fork_of(detector)
    seen = set()
    with ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, {core})) as worker:
        worker.submit(box, detector).result()
        passes = worker.submit(lambda: [box(detector) for _ in range(100)])
        while not passes.done():
            seen |= os.sched_getaffinity(fork.pid)
    assert (seen, passes.result()) == ({core}, [BOX] * 100)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
async def test_a_fork_that_fails_is_replaced_and_holds_up_no_other(machine, number):
    ours = machine.open()
    ours.limits = HangLimits(stopped_s=0.2, checks=4)
    failed = fork_of(ours)
    server = failed.ppid()
    failed.send_signal(number)
    assert box(machine.first[0]) == BOX
    assert box(ours) == BOX
    assert (ours.restarts, fork_of(ours).ppid()) == (1, server)
    await until(lambda: has_ended(failed))


@pytest.fixture
async def engine(machine):
    """One more of that machine's, yet to be entered."""
    with Store.open(machine.launcher.cache_dir.parent) as store:
        yield Engine(store, Options(realtime=False, siblings=Siblings(machine.launcher.site_key)))


async def test_an_engine_that_stops_lets_a_pass_in_progress_finish(machine, engine):
    has_begun = threading.Event()
    found = []

    def steps(detector):
        has_begun.set()
        while not engine.dispatcher._clocked.is_closed:
            time.sleep(0.01)
        found.append(box(detector))
        yield

    async with engine:
        detector = (await engine.model_store.detector(machine.manifest)).detector
        job = asyncio.create_task(engine.dispatcher.in_slack(steps(detector), 1, CpuAccount()))
        await until(has_begun.is_set)
    job.cancel()
    assert found == [BOX]


async def test_a_detector_that_fails_as_it_is_timed_leaves_no_fork(machine, engine, monkeypatch):
    forks = []

    def fail(detector, *_):
        forks.append(fork_of(detector))
        raise ModelError("The detector failed on a picture.")

    monkeypatch.setattr("driftline.execution.model_store.profiled", fail)
    async with engine:
        with pytest.raises(ModelError, match="failed on a picture"):
            await engine.model_store.detector(machine.manifest)
        await until(lambda: has_ended(forks[0]))


def test_a_picture_that_fails_costs_no_process(machine):
    detector = machine.open()
    fork = fork_of(detector)
    with pytest.raises(ModelError, match="failed on a picture"):
        detector.detect([np.zeros((0, 0, 3), np.uint8)])
    assert (box(detector), fork_of(detector)) == (BOX, fork)


async def test_frames_do_not_wait_for_a_killed_server_and_the_next_ends_with_its_callers(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(forked_detector, "_FORK_S", 0)
    with ExitStack() as stack:
        machine = Machine(tmp_path, stack)
        ours = machine.open(realtime=True)
        theirs = machine.open()
        lost = [fork_of(ours).parent(), fork_of(ours)]
        for process in lost:
            process.kill()
        await until(lambda: all(map(has_ended, lost)))
        assert box(theirs) == BOX
        with pytest.raises(ModelError, match="being loaded again"):
            box(ours)
        await until(lambda: any(ours._idle.values()))
        assert box(ours) == BOX
        left = [fork_of(ours).parent(), fork_of(ours), fork_of(theirs)]
    await until(lambda: all(map(has_ended, left)))


def test_a_server_that_cannot_fork_makes_way_for_another(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "_PROGRAM", ONLY_ONE_FORK + launcher._PROGRAM)
    with ExitStack() as stack:
        machine = Machine(tmp_path, stack)
        first = machine.open()
        fork = fork_of(first)
        assert [box(machine.open()), box(first)] == [BOX] * 2
        assert fork_of(first) == fork


def test_a_server_that_nobody_has_called_yet_ends_with_its_only_engine(tmp_path):
    alone = Launcher(tmp_path)
    setup = Setup(yolo_file(tmp_path), tmp_path)
    server = alone.start_server(setup)
    alone.end_all()
    assert not server.is_running()
    with pytest.raises(ModelError, match="its engine has stopped"):
        alone.start_server(setup)


def test_a_model_that_cannot_be_loaded_says_why(tmp_path):
    with ExitStack() as stack:
        machine = Machine(tmp_path, stack)
        Path(machine.manifest.source).write_text("not a model")
        with pytest.raises(ModelError, match=r"yolo\.onnx"):
            machine.open()


def test_siblings_and_the_teacher_are_no_other_programs(machine):
    def own(head_pid, site_key=machine.launcher.site_key):
        processes = SiteProcesses(site_key, head_pid)
        processes.cpu_s()
        return {process.pid for process in processes._used_s}

    fork = fork_of(machine.first[0])
    waiting = [sys.executable, "-S", "-c", "open(0).read()"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE) as child:
        assert {os.getpid(), fork.pid, fork.ppid()} <= own(None)
        assert child.pid not in own(None)
        assert own(None, "another site") == {os.getpid()}
        assert child.pid in own(os.getpid())
        assert os.getppid() not in own(os.getpid())


def test_one_engine_converts_a_new_model_and_all_may_load_it_at_once(tmp_path):
    manifest = yolo_file(tmp_path)
    _, entry = locate(manifest, tmp_path / "cache")
    found = []
    both_inside = threading.Barrier(2, timeout=60)

    def load(_):
        with converting_alone(manifest, tmp_path / "cache"):
            found.append(entry.exists())
            if found[-1]:
                both_inside.wait()
            else:
                threading.Event().wait(0.1)
                entry.mkdir()
                (entry / "graph.onnx").touch()

    with ThreadPoolExecutor() as pool:
        list(pool.map(load, range(3)))
    assert found == [False, True, True]
