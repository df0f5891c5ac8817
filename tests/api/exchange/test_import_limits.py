"""A real server, with little memory, little disk and a quota."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from driftline.domain.cameras import CameraSpec
from driftline.storage.retention import Retention, RetentionLimits
from driftline.storage.store import Store
from driftline.storage.use import StorageUse
from tests.engine.test_outages import TOKEN, serving
from tests.support.label_files import BOX, JPEG, coco_file, picture, send, stored
from tests.support.oversized_labels import OVERSIZED
from tests.support.small_disk import SmallDisk

SPARE_MEMORY_BYTES = 200 * 10**6
CAMERA = {"name": "gate", "path": "/api/cameras/gate"}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A server whose data folder and temporary folder share a small disk."""
    folder = tmp_path_factory.mktemp("small")
    with ExitStack() as stack:
        disk = stack.enter_context(SmallDisk(folder / "disk", size_mb=200))
        with Store.open(folder / "first") as store:
            store.cameras.save(CameraSpec("gate", "sample:day", "traffic", paused=True))
        for file in (folder / "first").glob("*.db*"):
            (disk.outside / file.name).write_bytes(file.read_bytes())
        prefix = [*disk.enter, "env", f"TMPDIR={disk.folder}"]
        note_pid = f"import os; open({str(folder / 'pid')!r}, 'w').write(str(os.getpid()))"
        arguments = ["--data-dir", disk.folder]
        api = stack.enter_context(serving(prefix, arguments, folder / "log", note_pid))
        api.headers["Authorization"] = f"Bearer {TOKEN}"
        send(api, CAMERA, {"car/1.jpg": picture(0, (640, 480))}).raise_for_status()
        yield SimpleNamespace(
            api=api, disk=disk, process=psutil.Process(int((folder / "pid").read_text()))
        )
    assert "Traceback" not in (folder / "log").read_text()


@pytest.fixture
def capped(small):
    """Its client, while the server cannot allocate more than `SPARE_MEMORY_BYTES`."""
    before = small.process.rlimit(psutil.RLIMIT_DATA)
    most = small.process.memory_info().data + SPARE_MEMORY_BYTES
    small.process.rlimit(psutil.RLIMIT_DATA, (most, before[1]))
    yield small.api
    small.process.rlimit(psutil.RLIMIT_DATA, before)


@pytest.mark.parametrize("kind", OVERSIZED)
def test_an_oversized_import_is_refused_under_a_memory_cap(capped, kind):
    make, cause = OVERSIZED[kind]
    reply = send(capped, CAMERA, make())
    assert reply.status_code == 422
    assert re.search(cause, reply.json()["detail"]), reply.text


def test_a_full_disk_refuses_imports_and_exports_until_there_is_room(small):
    files = {"bus/1.jpg": picture(1, (640, 480))}
    with small.disk.filled() as refill:
        replies = [send(small.api, CAMERA, files)]
        for form in ("coco", "yolo", "folders"):
            refill()
            replies.append(small.api.get(f"{CAMERA['path']}/labels", params={"format": form}))
    assert [(r.status_code, "space" in r.json()["detail"]) for r in replies] == [(507, True)] * 4
    assert send(small.api, CAMERA, files).json() == {"imported": 1, "skipped": 0}


def test_a_large_data_set_with_outlines_imports_under_the_same_cap(capped):
    outline = {"segmentation": [[123.45] * 100], "area": 600, "attributes": {"occluded": False}}
    labels = [("car", (n % 10 * 8, n // 10 * 6, 7, 5), outline) for n in range(100)]
    pictures = {f"{n}.jpg": picture(n) for n in range(200)}
    document = json.dumps(json.loads(coco_file(dict.fromkeys(pictures, labels))), indent=2)
    assert len(document) > 30 * 10**6
    reply = send(capped, CAMERA, pictures | {"a.json": document}, complete=True)
    assert reply.json() == {"imported": 20_000, "skipped": 0}


def test_an_import_is_refused_before_the_quota_costs_anything(server, admin, add_camera, ask):
    camera = add_camera()
    store = server.store
    waiting = ask(camera)
    store.database.reclaim()
    used_bytes = store.database.file_bytes() + sum(store.blobs.usage().values())
    space = store.health.space
    retention = Retention(
        store, RetentionLimits(keep_days=0, quota_gb=(used_bytes + 10**6) / 0.9e9)
    )
    try:
        pictures = {f"{n}.jpg": picture(n, (320, 240)) for n in range(20)}
        labels = coco_file({name: [("car", BOX)] for name in pictures})
        blobs = store.blobs.list("frames/")
        refused = send(admin, camera, pictures | {"a.json": labels})
        assert (refused.status_code, "--quota-gb" in refused.json()["detail"]) == (507, True)
        assert (stored(server, camera), store.blobs.list("frames/")) == ([], blobs)
        assert send(admin, camera, {"car/1.jpg": JPEG}).json()["imported"] == 1
        retention.tidy(store.samples.get(waiting).question.asked_at + 10**6)
        assert store.samples.get(waiting).answer is None
    finally:
        store.health.space = space


def test_a_site_full_of_snapshots_takes_a_twentieth_of_its_quota(server, admin, add_camera):
    def labels(count):
        pictures = {f"{n}.jpg": picture(n, (320, 240)) for n in range(count)}
        return pictures | {"a.json": coco_file({name: [("car", BOX)] for name in pictures})}

    camera = add_camera()
    store = server.store
    space = store.health.space
    store.blobs.put("events/old.jpg", bytes(10**7))
    try:
        quota_bytes = sum(StorageUse(store).by_use().values()) / 0.9
        Retention(store, RetentionLimits(keep_days=0, quota_gb=quota_bytes / 1e9))
        fitting = int(0.05 * quota_bytes / len(picture(0, (320, 240))))
        assert send(admin, camera, labels(2 * fitting)).status_code == 507
        assert send(admin, camera, labels(fitting // 2)).json()["imported"] == fitting // 2 > 0
    finally:
        store.health.space = space
        store.blobs.delete("events/old.jpg")
