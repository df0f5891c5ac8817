import threading

import pytest

from driftline.domain.errors import OutageError
from driftline.storage import disk_queue
from driftline.storage import health as health_module
from driftline.storage.disk_queue import DiskQueue
from driftline.storage.health import Health
from tests.support.engines import until


class Flaky:
    def __init__(self):
        self.health, self.written, self.is_down = Health(), [], True

    def write(self, value):
        if self.is_down:
            raise self.health.failed("files", "The disk is full.")
        self.written.append(value)
        self.health.wrote("files")


@pytest.fixture
def flaky(monkeypatch):
    monkeypatch.setattr(disk_queue, "_RETRY_S", 0.01)
    monkeypatch.setattr(health_module, "CALM_S", 0.05)
    return Flaky()


async def test_calls_and_writes_run_in_the_order_that_they_were_made():
    disk, seen = DiskQueue(Health()), []
    disk.later(seen.append, 1)
    disk.later(lambda: 1 / 0)
    disk.later(seen.append, 2)
    assert await disk(seen.copy) == [1, 2]
    disk.later(seen.append, 3)
    await disk.close()
    assert seen == [1, 2, 3]


async def test_an_outage_keeps_the_latest_writes_in_order_and_counts_the_rest(flaky):
    disk = DiskQueue(flaky.health, most_waiting=3)
    disk.later(flaky.write, 0)
    with pytest.raises(OutageError):
        await disk(flaky.write, "awaited")
    for value in range(1, 5):
        disk.later(flaky.write, value)
    assert await disk(lambda: "a read goes past them")
    await until(lambda: flaky.health.dropped_writes == 2)
    assert flaky.health.status().problem == "The disk is full."

    flaky.is_down = False
    await until(lambda: flaky.written == [2, 3, 4])
    await until(lambda: flaky.health.wrote("files") or flaky.health.status().state == "ok")
    assert (flaky.health.waiting_writes, flaky.health.dropped_writes) == (0, 2)
    await disk.close()


async def test_a_stuck_disk_is_reported_and_holds_only_so_much(flaky):
    disk, stuck, free = (
        DiskQueue(flaky.health, most_waiting=3),
        threading.Event(),
        threading.Event(),
    )
    disk.later(lambda: (stuck.set(), free.wait()))
    await until(stuck.is_set)
    for value in range(100):
        disk.later(flaky.written.append, value)
    status = flaky.health.status()
    assert (status.state, status.waiting_writes, status.dropped_writes) == ("failing", 3, 97)
    free.set()
    await until(lambda: flaky.health.status().state == "ok")
    await disk.close()


async def test_closing_in_an_outage_says_what_is_lost(flaky, caplog):
    disk = DiskQueue(flaky.health)
    disk.later(flaky.write, 0)
    await disk.close()
    assert (flaky.health.dropped_writes, "are lost" in caplog.text) == (1, True)
