import time

import pytest

from driftline.domain.errors import NotFoundError, OutageError, StorageError
from driftline.storage.blobs import new_key
from driftline.storage.folder_blobs import FolderBlobStore, holding
from driftline.storage.health import Health


@pytest.fixture
def blobs(store):
    return store.blobs


@pytest.fixture
def files(tmp_path):
    return FolderBlobStore(tmp_path / "blobs", Health())


def test_a_blob_can_be_replaced_and_deleted(blobs):
    key = new_key("models/abc", ".safetensors")
    blobs.put(key, b"one")
    blobs.put(key, b"two")
    assert blobs.get(key) == b"two"
    blobs.delete(key)
    blobs.delete(key)
    with pytest.raises(NotFoundError):
        blobs.get(key)


def test_keys_are_listed_by_prefix(blobs):
    for key in ("a/x2", "a/x1", "a/y/z", "ab/c"):
        blobs.put(key, b"")
    assert blobs.list() == blobs.list("a") == ["a/x1", "a/x2", "a/y/z", "ab/c"]
    assert blobs.list("a/") == ["a/x1", "a/x2", "a/y/z"]
    assert blobs.list("a/x") == ["a/x1", "a/x2"]
    assert blobs.list("none/") == blobs.list("a/x_") == []


def test_usage_follows_every_change(blobs):
    blobs.put("a/old", bytes(1 << 16))
    assert blobs.usage() == {"a": 1 << 16}
    blobs.put("a/old", bytes(1 << 15))
    for key in ("b/c/1", "b/c/2", "b/3"):
        blobs.put(key, bytes(1 << 14))
    blobs.delete_all(["b/c/1", "b/3", "b/never"])
    assert blobs.usage() == {"a": 1 << 15, "b": 1 << 14}
    assert sorted(blobs.older_than(time.time() + 5)) == ["a/old", "b/c/2"]
    assert list(blobs.older_than(time.time() - 3600)) == []


def test_a_blob_deleted_during_a_backup_is_held_until_that_ends(files, tmp_path):
    files.put("a/b", b"named by the snapshot")
    with holding(tmp_path / "blobs") as read:
        files.delete("a/b")
        assert (files.list(), files.usage()) == ([], {})
        assert list(read()) == [("a/b", b"named by the snapshot")]
    files.usage()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_only_plain_keys_are_accepted(blobs):
    for key in ("", "../x", "a/../../x", "a//b", "a/", ".staging/x", "a\n", "A"):
        with pytest.raises(ValueError, match="not a blob key"):
            blobs.put(key, b"")
    assert blobs.usage() == {}


def test_a_failed_write_leaves_no_file_behind(files, tmp_path):
    files.put("a/b", b"kept")
    with pytest.raises(StorageError, match="Cannot write"):
        files.put("a", b"a folder is in the way")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["b"]


def test_one_unreadable_file_is_as_good_as_missing_until_the_whole_folder_fails(files, tmp_path):
    files.put("weights/sound.bin", b"sound")
    # Reading this gives an input/output error, as a bad sector does.
    (tmp_path / "blobs/weights/bad.bin").symlink_to("/proc/self/mem")
    with pytest.raises(NotFoundError, match=r"bad\.bin cannot be read: Input/output error"):
        files.get("weights/bad.bin")
    with holding(tmp_path / "blobs") as read:
        assert dict(read()) == {"weights/sound.bin": b"sound"}
    (tmp_path / "blobs/.staging").rmdir()
    with pytest.raises(OutageError):
        files.get("weights/bad.bin")
