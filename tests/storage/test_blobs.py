import pytest

from driftline.domain.errors import NotFoundError, StorageError
from driftline.storage.blobs import FolderBlobStore, new_key


@pytest.fixture
def blobs(tmp_path):
    return FolderBlobStore(tmp_path / "blobs")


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
    assert blobs.list("none/") == []


@pytest.mark.parametrize("key", ["", "../x", "a/../../x", "a//b", "a/", ".staging/x", "a\n", "A"])
def test_only_plain_keys_are_accepted(blobs, tmp_path, key):
    with pytest.raises(ValueError, match="not a blob key"):
        blobs.put(key, b"")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_failed_write_leaves_no_file_behind(blobs, tmp_path):
    blobs.put("a/b", b"kept")
    with pytest.raises(StorageError, match="Cannot write"):
        blobs.put("a", b"a folder is in the way")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["b"]
