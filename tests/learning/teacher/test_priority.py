"""The teacher gives way to the engine's own work, and other programs cannot starve it."""

import asyncio
import os
import resource
import signal
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest

from driftline.concurrency.limits import ControlGroups
from driftline.engine import other_load
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.engine.other_load import CorePool, read_pools, taken_cores
from driftline.execution.detector_processes.launcher import Launcher
from driftline.learning.teacher import process
from driftline.learning.teacher.client import TeacherClient
from driftline.learning.teacher.priority import Priority
from driftline.storage.store import Store
from tests.support.engines import until
from tests.support.tiny_models import yolo_file

NOBODY = 65534
PICTURE = np.zeros((128, 160, 3), np.uint8)
PICTURE[40:80, 30:90, 0] = 255


@pytest.fixture
async def teacher(tmp_path, monkeypatch, request):
    """In a process that loads the model for itself, unless a test asks for a fork."""
    is_forked = getattr(request, "param", False)
    monkeypatch.setattr(process, "can_fork", lambda _: is_forked)
    manifest = replace(yolo_file(tmp_path), precision="f32")
    teacher = TeacherClient(manifest, Launcher(tmp_path), lambda: None)
    yield teacher
    await teacher.close()


@contextmanager
def ordinary_user():
    """Linux lets no such user raise a priority."""
    user = os.geteuid()
    limits = resource.getrlimit(resource.RLIMIT_NICE)
    resource.setrlimit(resource.RLIMIT_NICE, (0, limits[1]))
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        resource.setrlimit(resource.RLIMIT_NICE, limits)


def policies(teacher):
    return {
        os.sched_getscheduler(thread.id)
        for thread in psutil.Process(teacher._process.pid).threads()
    }


def checks_until_change(priority, other_share, cores=0.0, wants_to_run=True):
    before = priority.gives_way
    for second in range(1, 1000):
        priority.check(other_share, cores * second, wants_to_run=wants_to_run)
        if priority.gives_way != before:
            return second
    return None


@pytest.mark.parametrize(
    ("other_share", "cores", "wants_to_run", "looks"),
    [(0.9, 0.01, True, 3), (0.05, 0.01, True, None), (0.5, 0.9, True, None), (0.9, 0, False, None)],
    ids=["by other programs", "by the engine itself", "a core is free", "nothing to do"],
)
def test_a_teacher_competes_only_when_starved_by_others(other_share, cores, wants_to_run, looks):
    assert checks_until_change(Priority(), other_share, cores, wants_to_run) == looks


def test_it_never_competes_with_frames_that_need_half_the_cores():
    priority = Priority()
    for _ in range(5):
        priority.check(0.4, 0.0, wants_to_run=True, frames_share=0.6)
    assert priority.gives_way
    assert checks_until_change(priority, 0.4) == 3
    priority.check(0.4, 1.0, wants_to_run=True, frames_share=0.6)
    assert priority.gives_way


def test_it_gives_way_again_once_they_have_gone_and_later_each_time_they_come_back():
    priority, waits = Priority(), []
    for _ in range(6):
        assert checks_until_change(priority, 0.9) == 3
        assert checks_until_change(priority, 0.6, cores=0.6) is None
        waits.append(checks_until_change(priority, 0.02, cores=1))
    assert waits == [10, 20, 40, 80, 160, 160]


async def test_every_thread_follows_the_load_from_loading_onwards(teacher):
    asking = asyncio.create_task(teacher.ask(PICTURE))
    await until(lambda: teacher._process and teacher._process.pid)
    assert policies(teacher) == {os.SCHED_IDLE}
    while teacher.priority.gives_way and teacher.info is None:
        teacher.share_cores(1.0)
    assert len((await asking).proposals.boxes)
    assert policies(teacher) == {os.sched_getscheduler(0)}

    pid = teacher._process.pid
    for _ in range(10):
        teacher.share_cores(0.0)
    assert (teacher._process.pid, policies(teacher), teacher.restarts) == (pid, {os.SCHED_IDLE}, 0)


@pytest.mark.parametrize(
    ("teacher", "is_loaded"),
    [(False, False), (False, True), (True, True)],
    ids=["loading", "answering", "a fork"],
    indirect=["teacher"],
)
async def test_an_ordinary_users_teacher_is_replaced_and_no_question_is_lost(teacher, is_loaded):
    if is_loaded:
        await teacher.ready()
        assert policies(teacher) == {os.SCHED_IDLE}
    asking = asyncio.create_task(teacher.ask(PICTURE))
    await until(lambda: teacher._process and teacher._process.pid)
    starved = teacher._process.pid
    os.kill(starved, signal.SIGSTOP)
    asking_again = asyncio.create_task(teacher.ask(PICTURE))
    teacher.priority.gives_way = False

    def is_replaced():
        with ordinary_user():
            teacher.share_cores(1.0)
        return not teacher._process or teacher._process.pid != starved

    await until(is_replaced)
    for reply in await asyncio.gather(asking, asking_again):
        assert len(reply.proposals.boxes)
    assert policies(teacher) == {os.sched_getscheduler(0)}
    assert (teacher.restarts, teacher.error) == (0, None)
    await teacher.close()
    await until(lambda: not psutil.pid_exists(starved))


async def test_an_engine_shows_other_programs_and_tells_its_teachers(tmp_path, monkeypatch):
    used_s = iter(range(0, 10**9, 1000))
    monkeypatch.setattr(other_load, "read_pools", lambda *_: {"machine": CorePool(2, next(used_s))})
    with Store.open(tmp_path / "data") as store:
        async with Engine(store, Options(cores=2)) as engine:
            shares = []
            engine.teachers[yolo_file(tmp_path)].share_cores = lambda other, _: shares.append(other)
            await until(lambda: shares)
            assert shares[0] == 1
            assert [(p.idle, p.other_programs) for p in engine.partitions()] == [(1, 1)] * 2


@pytest.mark.parametrize(
    ("pools", "taken"),
    [
        ({"machine": CorePool(2, 5)}, 0),
        ({"machine": CorePool(2, 20)}, 1.5),
        ({"machine": CorePool(8, 60), "container": CorePool(2, 5)}, 0),
        ({"machine": CorePool(8, 80), "container": CorePool(2, 5)}, 1.5),
        ({"machine": CorePool(8, 20), "container": CorePool(2, 20)}, 1.5),
    ],
    ids=["alone", "full", "room on the host", "a full host", "a spent quota"],
)
def test_other_programs_count_where_they_use_the_engines_cores(pools, taken):
    before = {name: CorePool(pool.cores, 0) for name, pool in pools.items()}
    assert taken_cores(before, pools, own_s=5, span_s=10, cores=2) == taken


def test_the_pools_follow_affinity_and_a_containers_quota(tmp_path, monkeypatch):
    idle = type(psutil.cpu_times())(*[0.0] * len(psutil.cpu_times()))
    times = [idle._replace(user=10.0**core, idle=7.0) for core in range(4)]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: times)
    (tmp_path / "membership").write_text("0::/unit\n")
    groups = ControlGroups(tmp_path, tmp_path / "membership")
    monkeypatch.setattr(other_load, "ControlGroups", lambda: groups)
    (tmp_path / "cpu.stat").write_text("usage_usec 9000000\n")
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/cpu.max").write_text("100000 100000\n")
    (tmp_path / "unit/cpu.stat").write_text("usage_usec 2500000\nuser_usec 2000000\n")
    assert read_pools({1, 3}, 1) == {"machine": CorePool(2, 1010), "container": CorePool(1, 2.5)}
