"""The store as an engine in another process has it."""

import os
import threading
from contextlib import contextmanager
from multiprocessing import Pipe

import pytest

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import NotFoundError, OutageError
from driftline.storage.remote_store import RemoteStore, serve_store
from driftline.storage.version_renames import has_renames

GATE = CameraSpec("gate", "sample", "traffic")


@contextmanager
def line_to(store):
    ours, theirs = Pipe()
    thread = threading.Thread(target=serve_store, args=(store, theirs))
    thread.start()
    with ours:
        yield ours
    thread.join()


@pytest.fixture
def remote(store):
    with line_to(store) as line:
        yield RemoteStore(store.data_dir, store.database_url, [line])


def test_calls_run_on_the_heads_store_and_its_errors_come_back(store, remote):
    remote.cameras.save(GATE)
    remote.blobs.put("frames/a.jpg", memoryview(b"picture"))
    assert store.cameras.list() == remote.cameras.list() == [GATE]
    assert store.blobs.get("frames/a.jpg") == b"picture"
    assert remote.samples.add_all(each for each in ()) == []
    assert not has_renames(remote, "gate")
    remote.blobs.delete_all({"frames/a.jpg": 0}.keys())
    with pytest.raises(NotFoundError, match="no longer stored"):
        remote.blobs.get("frames/a.jpg")


def test_an_engine_that_stops_in_the_middle_of_a_call_holds_up_nobody(store, remote):
    with line_to(store) as frozen:
        os.write(frozen.fileno(), (1000).to_bytes(4) + b"half a request")
        remote.cameras.save(GATE)
        assert store.cameras.remove("gate")


def test_the_head_and_an_engine_share_the_health_of_storage(store, remote):
    remote.health.waiting_writes = 7
    remote.health.dropped_writes = 2
    for _ in range(2):
        remote.share_health("1")
    status = store.health.status()
    assert (status.waiting_writes, status.dropped_writes, status.state) == (7, 2, "failing")
    assert remote.health.outage == store.health.outage


def test_a_head_that_has_gone_is_an_outage(tmp_path):
    ours, theirs = Pipe()
    theirs.close()
    with ours, pytest.raises(OutageError):
        RemoteStore(tmp_path, None, [ours]).cameras.list()
