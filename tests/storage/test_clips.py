import time

import pytest

from driftline.domain.errors import NotFoundError
from driftline.storage.backup import back_up
from driftline.storage.purge import purge, removed_cameras
from driftline.storage.restore import restore
from driftline.storage.retention import Retention, RetentionLimits
from driftline.storage.store import Store
from driftline.storage.use import StorageUse
from tests.support.stored import DAY, add_clip, add_events, noise, shown_event

NOW = round(time.time())


def tidy(store, **limits):
    Retention(store, RetentionLimits(**limits)).tidy(NOW)
    return store.health.status()


def kept(store):
    return store.clips.between("gate", 0, NOW)


def test_a_moment_finds_the_clip_that_shows_the_seconds_around_it(store):
    second, first = (add_clip(store, at, seconds=20) for at in (114, 100))
    add_clip(store, 100, camera="yard")
    assert store.clips.between("gate", 119, 119) == [first, second]
    assert store.clips.between("gate", 121, 500) == [second]
    found = [store.clips.around("gate", at, now=NOW) for at in (98, 99.5, 116, 119, 133, 135)]
    assert found == [None, first, first, second, second, None]
    assert store.clips.around("gate", 133, now=136) is None


def test_age_removes_clips_and_their_files(store):
    old, new = (add_clip(store, NOW - days * DAY) for days in (31, 29))
    status = tidy(store)
    assert (kept(store), len(store.blobs.list()), status.removed["clips"]) == ([new], 1, 1)
    assert status.usage["clips"] >= 1000
    with pytest.raises(NotFoundError, match="no such clip"):
        store.clips.read(old.id)


def test_clips_make_way_before_snapshots_and_the_newest_last(store):
    events = add_events(store, [NOW - 20 * DAY + n for n in range(5)], 100_000)
    clips = [add_clip(store, NOW - hours * 3600, 500_000) for hours in range(30, 1, -2)]
    quota_bytes = StorageUse(store).needed_bytes() - 10**6
    assert tidy(store, quota_gb=quota_bytes / 1e9).state == "ok"
    left = kept(store)
    assert 0 < len(left) < len(clips)
    assert left == clips[-len(left) :]
    assert all(shown_event(store, event).snapshot_key for event in events)


@pytest.mark.parametrize("database_url", [None])
def test_with_no_quota_clips_take_no_more_than_the_disk_has_left(store, monkeypatch):
    clips = [add_clip(store, NOW - hours * 3600, 102_400) for hours in range(40, 0, -2)]
    free_bytes = lambda _: 3_000_000 - store.blobs.usage()["clips"]  # noqa: E731
    monkeypatch.setattr(StorageUse, "free_bytes", free_bytes)
    tidy(store)
    assert 10 <= len(kept(store)) <= 14
    assert kept(store)[-1] == clips[-1]


def test_a_purge_takes_only_its_own_cameras_clips(store):
    add_clip(store, NOW, camera="yard")
    own = add_clip(store, NOW)
    assert [camera.name for camera in removed_cameras(store)] == ["gate", "yard"]
    purge(store, "yard")
    assert [camera.name for camera in removed_cameras(store)] == ["gate"]
    assert (kept(store), len(store.blobs.list())) == ([own], 1)


def test_a_backup_holds_clips_and_names_one_that_is_lost(store, tmp_path):
    lost = add_clip(store, NOW - 100)
    store.blobs.delete_all(store.blobs.list())
    whole = add_clip(store, NOW - 50)
    contents = back_up(store.data_dir, store.database_url, tmp_path / "site.tar")
    assert list(contents.missing.values()) == ["a clip of camera 'gate'"]
    restore(tmp_path / "site.tar", tmp_path / "restored", None)
    with Store.open(tmp_path / "restored") as restored:
        assert restored.clips.read(whole.id) == (whole, noise(1000))
        with pytest.raises(NotFoundError):
            restored.clips.read(lost.id)
