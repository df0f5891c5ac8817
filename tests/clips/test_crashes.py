"""A kill or a full disk, while a clip is written, loses no event and offers no broken clip."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from driftline.domain.events import EventFilter
from driftline.storage.retention import Retention, RetentionLimits
from driftline.storage.store import Store
from tests.support.clip_site import NAME, played
from tests.support.clips import pattern_clip
from tests.support.small_disk import SmallDisk

ROOT = Path(__file__).parents[2]
START = """
import asyncio, os, shutil, sys
from driftline.storage.store import Store
from tests.support.clip_site import NAME, clip_site, played

store = Store.open(sys.argv[1])

async def visit():
    async with clip_site(store) as site:
        site.show(sys.argv[2])
        store.events.save([site.happen(2)])
        await site.settled()
        return [reason for _, reason in site.clips.outcomes], site.clips.error(NAME)
"""
# The second clip's write is killed at the call that is named: before its file is flushed, or
# once that has its name and before its row is stored.
KILLED = """
import driftline.storage.folder_blobs as blobs
asyncio.run(visit())
setattr(os if sys.argv[3] == "fsync" else blobs, sys.argv[3], lambda _: os.kill(os.getpid(), 9))
asyncio.run(visit())
"""
FULL = """
from driftline.storage.use import StorageUse
filler = store.data_dir / "filler"
filler.write_bytes(bytes(shutil.disk_usage(sys.argv[1]).free - 250_000))
print(*asyncio.run(visit()))

# Another program takes the last of the disk between the check for room and the write.
def take_the_rest(*_):
    filler.write_bytes(b"")
    filler.write_bytes(bytes(shutil.disk_usage(sys.argv[1]).free - 8192))
    return True

has_room_for, StorageUse.has_room_for = StorageUse.has_room_for, take_the_rest
print(*asyncio.run(visit()))
assert not [path for path in (store.data_dir / "blobs").rglob("*") if path.is_file()]
StorageUse.has_room_for = has_room_for
filler.unlink()
print(*asyncio.run(visit()))

from driftline.domain.events import EventFilter
(clip,) = store.clips.between(NAME, 0, 1e11)
print(len(store.events.page(EventFilter())), len(played(store.clips.read(clip.id)[1])[0]))
"""


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return pattern_clip(tmp_path_factory.mktemp("video") / "video.mp4", seconds=4)


@pytest.mark.parametrize(("call", "strays"), [("fsync", 0), ("sync_path", 1)])
def test_kill_9_while_a_clip_is_written(tmp_path, video, call, strays):
    command = [sys.executable, "-c", START + KILLED, tmp_path, video, call]
    for ending in range(256):  # Making a folder flushes too.
        (tmp_path / f"blobs/clips/{ending:02x}").mkdir(parents=True)
    assert subprocess.run(command, cwd=ROOT).returncode == -9
    with Store.open(tmp_path) as store:
        assert len(store.events.page(EventFilter())) == 2
        (clip,) = store.clips.between(NAME, 0, time.time())
        assert len(played(store.clips.read(clip.id)[1])[0]) == 40
        assert len(store.blobs.list()) == 1 + strays
        for path in (tmp_path / "blobs").rglob("*.mp4"):
            os.utime(path, (time.time() - 7200,) * 2)
        Retention(store, RetentionLimits()).tidy(time.time())
        assert [path.stem for path in (tmp_path / "blobs").rglob("*") if path.is_file()] == [
            clip.id
        ]


def test_a_full_disk_costs_the_clip_and_not_the_event(tmp_path, video):
    with SmallDisk(tmp_path / "disk", size_mb=12) as disk:
        command = [*disk.enter, sys.executable, "-c", START + FULL, disk.folder, video]
        output = subprocess.check_output(command, text=True, cwd=ROOT)
    nearly_full, full, freed, counts = output.splitlines()
    assert nearly_full.startswith("['no_room'] The disk is nearly full")
    assert full.startswith("['storage_failed'] A clip could not be stored")
    assert "No space left" in full
    assert (freed, counts) == ("['written'] None", "3 40")
