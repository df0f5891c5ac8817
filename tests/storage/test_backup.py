import gzip
import json
import shutil
import stat
import tarfile
import threading
from pathlib import Path

import pytest

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError, ConflictError, StorageError
from driftline.domain.samples import Answer
from driftline.storage import archive
from driftline.storage.backup import back_up
from driftline.storage.restore import restore, verify
from driftline.storage.store import Store
from driftline.storage.tokens import Role
from tests.support.stored import add_events, add_sample, add_version, everything_in


def furnish(store):
    store.cameras.save(CameraSpec("Zoë's gate", "sample", "traffic"))
    store.tokens.create("wall", Role.VIEWER)
    store.tokens.open_session("wall", 0, 60)
    add_events(store, [1.1, 1.1, 1 / 3])
    add_version(store, store.models.get_or_create("gate", "traffic", "type").id)
    add_sample(store, 1, Answer("truck"))
    add_sample(store, 2)
    store.samples.trim("gate", keep=0)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    with Store.open(folder) as store:
        furnish(store)
    back_up(folder, None, folder / "site.tar")
    return folder / "site.tar"


def rewritten(good, to, change):
    """With a checksum that is right."""
    with to.open("wb") as file:
        writer = archive.Writer(file)
        for name, data in change(dict(archive.members(good))).items():
            writer.add(name, data)
        writer.finish()
    return to


def files_in(folder):
    return [p for p in folder.rglob("*") if p.is_file() and p.name != "driftline.lock"]


@pytest.mark.parametrize("target", ["to sqlite", "to postgresql"])
def test_a_site_moves_whole_between_databases(store, target, tmp_path, postgres):
    furnish(store)
    url = postgres.database() if target == "to postgresql" else None
    written = back_up(store.data_dir, store.database_url, tmp_path / "site.tar")
    assert restore(tmp_path / "site.tar", tmp_path / "new", url) == written
    with Store.open(tmp_path / "new", url) as restored:
        assert everything_in(restored) == everything_in(store)
        assert add_sample(restored, 3).id == 3
        assert len(add_events(restored, [7])) == 1
    assert stat.S_IMODE((tmp_path / "site.tar").stat().st_mode) == 0o600


def test_a_backup_of_a_busy_site_has_the_blob_of_every_row(store, tmp_path):
    model, stop = store.models.get_or_create("gate", "traffic", "type").id, threading.Event()

    def churn():
        while not stop.is_set():
            add_version(store, model)
            store.models.prune(model, newest=0)
            add_sample(store, 0)
            store.samples.trim("gate", keep=1)

    add_version(store, model)
    (writer := threading.Thread(target=churn)).start()
    try:
        for number in range(3):
            back_up(store.data_dir, store.database_url, tmp_path / f"{number}.tar")
    finally:
        stop.set()
        writer.join()
    for number in range(3):
        restore(tmp_path / f"{number}.tar", tmp_path / str(number), None)
        with Store.open(tmp_path / str(number)) as copy:
            keys = {sample.question.image_key for sample in copy.samples.queue()}
            assert keys | {copy.models.serving(model).weights_key} <= set(copy.blobs.list())


def test_nothing_is_overwritten(good, tmp_path, database_url):
    with Store.open(tmp_path, database_url) as store:
        add_sample(store, 1)
        before = everything_in(store)
        with pytest.raises(ConfigError, match="exists already"):
            back_up(tmp_path, database_url, good)
    with pytest.raises(ConflictError, match="overwrites nothing"):
        restore(good, tmp_path, database_url)
    with Store.open(tmp_path, database_url) as store:
        assert everything_in(store) == before


def test_a_restore_that_fails_half_way_leaves_nothing(good, tmp_path, database_url, postgres):
    url, name = database_url and postgres.database(), "tables/tokens/0.json.gz"
    again = name.replace("0", "1")
    bad = rewritten(good, tmp_path / "bad.tar", lambda m: {archive.HEADER: 0, again: m[name]} | m)
    with pytest.raises(ConfigError, match="does not fit its format"):
        restore(bad, tmp_path / "new", url)
    assert files_in(tmp_path / "new") == []
    restore(good, tmp_path / "new", url)


def test_a_restore_that_was_killed_at_its_last_step_can_be_repeated(good, tmp_path):
    restore(good, tmp_path, None)
    (tmp_path / ".restoring").mkdir()
    (tmp_path / "driftline.db").rename(tmp_path / ".restoring" / "driftline.db")
    restore(good, tmp_path, None)
    with Store.open(tmp_path) as store:
        assert store.blobs.get(store.samples.answered()[0].question.image_key)


def test_any_cut_or_changed_member_is_noticed(good, tmp_path):
    whole, bad = good.read_bytes(), tmp_path / "bad.tar"
    with tarfile.open(good) as tar:
        places = [at for m in tar for at in (m.offset + 1, m.offset_data + m.size // 2)]
    for at in [0, *places]:
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            bad.write_bytes(data)
            with pytest.raises(ConfigError):
                verify(bad)


@pytest.mark.parametrize(
    "name", ["../out", "blobs/../../../out", "{tmp}/out", "blobs/{tmp}/out", "tables/../0.json.gz"]
)
def test_a_name_cannot_lead_out_of_the_folder(good, tmp_path, name):
    extra = {name.format(tmp=tmp_path): b"x"}
    bad = rewritten(good, tmp_path / "bad.tar", lambda members: members | extra)
    with pytest.raises(ConfigError, match="does not belong"):
        restore(bad, tmp_path / "new", None)
    assert files_in(tmp_path) == [bad]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_only_plain_files_are_read(good, tmp_path, kind):
    link = tarfile.TarInfo("blobs/a")
    link.type, link.linkname = kind, str(good)
    with tarfile.open(good) as source, tarfile.open(tmp_path / "bad.tar", "w") as tar:
        tar.addfile(header := source.next(), source.extractfile(header))
        tar.addfile(link)
    with pytest.raises(ConfigError, match="not a plain file"):
        verify(tmp_path / "bad.tar")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        (archive.HEADER, json.dumps({"format": 99, "made_at": 0, "last_ids": {}}), "newer"),
        (archive.HEADER, "[]", "header cannot be read"),
        ("tables/cameras/0.json.gz", gzip.compress(b"[" * 10**5), "cannot be read"),
        ("tables/cameras/0.json.gz", gzip.compress(b'[{"id": 1}]'), "does not fit"),
    ],
    ids=["newer", "header", "nesting", "columns"],
)
def test_what_cannot_be_restored_says_why(good, tmp_path, name, data, cause):
    data = data.encode() if isinstance(data, str) else data
    bad = rewritten(good, tmp_path / "bad.tar", lambda members: members | {name: data})
    with pytest.raises(ConfigError, match=cause):
        restore(bad, tmp_path / "new", None)


def test_a_backup_of_nothing_or_to_nowhere_says_so(good, tmp_path, postgres):
    for url in (None, postgres.database()):
        with pytest.raises(ConfigError, match="nothing to back up"):
            back_up(tmp_path, url, tmp_path / "site.tar")
    with pytest.raises(StorageError, match="No such file"):
        back_up(good.parent, None, tmp_path / "absent" / "site.tar")
    with pytest.raises(ConfigError, match="not a Driftline backup"):
        verify(Path(__file__))
    assert list(tmp_path.iterdir()) == []


def test_files_that_a_site_has_lost_are_named_and_the_rest_is_restored(store, tmp_path):
    furnish(store)
    bank = store.models.get_or_create("gate", "traffic", "").id
    conditions = [{"image": "conditions/a.jpg"}, {"image": None}]
    store.models.save_state(bank, {"active": 1, "conditions": conditions})
    snapshot, _, frame, weights = store.blobs.list()
    store.blobs.delete_all([snapshot, frame])
    store.blobs.put(weights, b"")

    written = back_up(store.data_dir, store.database_url, tmp_path / "site.tar")

    assert written.missing == {
        "conditions/a.jpg": "the picture of a remembered condition",
        snapshot: "the snapshot of an event of camera 'gate'",
        frame: "a picture of sample 1 of camera 'gate'",
        weights: "the weights of a model's version 1, which is serving",
    }
    assert restore(tmp_path / "site.tar", tmp_path / "new", None) == written
    with Store.open(tmp_path / "new") as restored:
        assert everything_in(restored) == everything_in(store)


def test_a_site_that_has_lost_its_whole_folder_of_files_is_backed_up(tmp_path):
    with Store.open(tmp_path) as store:
        furnish(store)
        keys = store.blobs.list()
    shutil.rmtree(tmp_path / "blobs")
    assert sorted(back_up(tmp_path, None, tmp_path / "site.tar").missing) == keys
