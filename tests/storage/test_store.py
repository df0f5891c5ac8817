import re
import sqlite3
import stat
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from driftline.domain.bundled import bundled
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import StorageError
from driftline.storage.folder import default_data_dir
from driftline.storage.health import Health
from driftline.storage.migrate import FORMAT_VERSION
from driftline.storage.sqlite import SqliteDatabase
from driftline.storage.store import Store
from driftline.storage.tables import metadata


def schema_of(path):
    """Each table's and index's SQL, as a set of clauses, since constraints come in any order."""
    with closing(sqlite3.connect(path)) as connection:
        rows = connection.execute(
            "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name != 'alembic_version'"
        )
        # A table's closing bracket has its own line, unless a column was added just before it.
        bodies = {name: sql.removesuffix(")").rstrip() for name, sql in rows}
        return {name: set(re.split(r"\s*[,\n]\s*", sql)) for name, sql in bodies.items()}


def test_the_migrated_schema_equals_the_table_definitions(store):
    with store.database.read() as reader:
        assert compare_metadata(MigrationContext.configure(reader), metadata) == []


def test_on_sqlite_they_are_equal_to_the_letter(tmp_path):
    Store.open(tmp_path).close()
    defined = create_engine(f"sqlite:///{tmp_path}/defined.db")
    metadata.create_all(defined)
    defined.dispose()
    assert schema_of(tmp_path / "driftline.db") == schema_of(tmp_path / "defined.db")


def test_the_format_version_is_the_newest_revision():
    assert ScriptDirectory(str(bundled("migrations"))).get_heads() == [str(FORMAT_VERSION)]


def test_the_folder_and_the_camera_passwords_are_private(store):
    store.cameras.save(CameraSpec("gate", "rtsp://admin:secret@127.0.0.1/", "people"))
    private = [store.data_dir, store.cache_dir, *store.data_dir.glob("driftline.db*")]
    assert [path for path in private if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_folder_is_refused_while_open_and_whole_once_reopened(tmp_path):
    folder = tmp_path / "100% ?odd# földer"
    camera = CameraSpec("gate", "sample", "traffic")
    with Store.open(folder) as first:
        first.cameras.save(camera)
        with pytest.raises(StorageError, match="Another Driftline"):
            Store.open(folder)
    with Store.open(folder) as second:
        assert second.cameras.list() == [camera]


def test_a_database_from_a_newer_release_is_refused_and_left_alone(tmp_path):
    Store.open(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "driftline.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '99'")
    before = (tmp_path / "driftline.db").read_bytes()
    for _ in range(2):  # The second try shows that the refusal released the lock.
        with pytest.raises(StorageError, match="format 99, from a newer Driftline"):
            Store.open(tmp_path)
    assert (tmp_path / "driftline.db").read_bytes() == before


def test_another_programs_database_is_refused(tmp_path, database_url):
    with Store.open(tmp_path, database_url) as store, store.database.write() as writer:
        writer.exec_driver_sql("DROP TABLE alembic_version")
    with pytest.raises(StorageError, match="another program's tables"):
        Store.open(tmp_path, database_url)


def test_a_node_shares_everything_until_its_guard_forbids_it(store):
    def guard(_connection):
        if fenced:
            raise StorageError("Fenced.")

    fenced = False
    with Store.join(store.data_dir, store.database_url, guard) as node:
        node.blobs.put("a/b", b"shared")
        node.cameras.save(camera := CameraSpec("gate", "sample", "traffic"))
        fenced = True
        for change in (lambda: node.blobs.delete("a/b"), lambda: node.cameras.remove("gate")):
            with pytest.raises(StorageError, match="Fenced"):
                change()
        with node.database.at_once() as connection:
            connection.exec_driver_sql("UPDATE cameras SET fps = 2")
    assert (store.blobs.get("a/b"), store.cameras.list()) == (b"shared", [replace(camera, fps=2)])


def test_a_read_sees_one_moment(store):
    with store.database.read() as reader:
        before = reader.exec_driver_sql("SELECT name FROM cameras").all()
        store.cameras.save(CameraSpec("gate", "sample", "traffic"))
        assert reader.exec_driver_sql("SELECT name FROM cameras").all() == before == []


def test_a_damaged_database_is_reported_and_left_alone(tmp_path):
    (tmp_path / "driftline.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="restore the data folder"):
        Store.open(tmp_path)
    assert (tmp_path / "driftline.db").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize("folder", ["file", "file/data"])
def test_a_folder_that_cannot_be_made_names_the_flag_that_fixes_it(tmp_path, folder):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="--data-dir"):
        Store.open(tmp_path / folder)


def test_every_connection_syncs_fully_and_checks_foreign_keys(tmp_path):
    with (
        closing(SqliteDatabase(tmp_path / "a.db", Health())) as database,
        database.read() as reader,
    ):
        names = ("journal_mode", "synchronous", "foreign_keys")
        assert [reader.exec_driver_sql(f"PRAGMA {n}").scalar() for n in names] == ["wal", 2, 1]


def test_a_full_database_fails_the_whole_write_and_quotes_no_value(tmp_path):
    with closing(SqliteDatabase(tmp_path / "a.db", Health())) as database:
        with database.write() as writer:
            writer.exec_driver_sql("CREATE TABLE notes (note TEXT)")
        with pytest.raises(StorageError, match="full") as caught, database.write() as writer:
            writer.exec_driver_sql("PRAGMA max_page_count = 4")
            writer.exec_driver_sql("INSERT INTO notes VALUES ('short')")
            writer.exec_driver_sql("INSERT INTO notes VALUES (?)", ("secret" * 100_000,))
        assert "secret" not in str(caught.value)
        with database.read() as reader:
            assert reader.exec_driver_sql("SELECT * FROM notes").all() == []


@pytest.mark.parametrize(
    ("platform", "xdg", "expected"),
    [
        ("linux", "/srv/data", "/srv/data/driftline"),
        ("linux", "", "/home/ann/.local/share/driftline"),
        ("linux", "relative", "/home/ann/.local/share/driftline"),
        ("darwin", "", "/home/ann/Library/Application Support/driftline"),
    ],
)
def test_the_default_folder_follows_the_platform(monkeypatch, platform, xdg, expected):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setenv("HOME", "/home/ann")
    monkeypatch.setenv("XDG_DATA_HOME", xdg)
    assert default_data_dir() == Path(expected)
