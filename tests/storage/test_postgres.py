import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError, OutageError, StorageError, UserError
from driftline.storage import health, postgres_link
from driftline.storage.store import Store
from driftline.storage.tokens import Role, Token
from tests.support.waiting import eventually

GATE = CameraSpec("gate", "sample", "traffic")

# Each migrates the empty database as a server would, and then writes as a node.
RIVAL = """
import sys
from driftline.storage.health import Health
from driftline.storage.migrate import migrate
from driftline.storage.store import Store, open_postgres
from tests.support.stored import add_sample, add_version
import alembic.command

database = open_postgres(sys.argv[2], Health(), claim=False)
print(flush=True)
sys.stdin.read()
migrate(database)
with Store.join(*sys.argv[1:], lambda connection: None) as store:
    for _ in range(15):
        add_version(store, store.models.get_or_create("gate", "traffic", "type").id)
        add_sample(store, 0)
"""


@pytest.fixture
def url(postgres, monkeypatch):
    monkeypatch.setattr(postgres_link, "_PING_EVERY_S", 0.05)
    monkeypatch.setattr(health, "CALM_S", 0)
    return postgres.database(migrated=True)


def saves(store):
    with suppress(OutageError):
        store.cameras.save(GATE)
        return True


def test_processes_that_migrate_and_write_at_once_repeat_no_number(postgres, tmp_path):
    url, pipes = postgres.database(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", RIVAL, tmp_path, url]
    rivals = [subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) for _ in range(2)]
    for rival in rivals:
        rival.stdout.readline()
    for rival in rivals:
        rival.stdin.close()
    for rival in rivals:
        with rival:
            assert rival.wait(120) == 0
    with Store.open(tmp_path, url) as store:
        versions = store.models.versions(store.models.get_or_create("gate", "traffic", "type").id)
        assert [version.number for version in versions] == list(range(30, 0, -1))
        assert [version.state for version in versions] == ["serving"] + ["retired"] * 29
        assert (len(store.samples.queue()), len(store.blobs.list())) == (30, 60)


def test_a_second_server_is_refused_and_another_machine_finds_everything(url, tmp_path):
    with Store.open(tmp_path / "one", url) as first:
        first.cameras.save(GATE)
        first.blobs.put("a/b", b"weights")
        with pytest.raises(StorageError, match="Another Driftline is using the database"):
            Store.open(tmp_path / "two", url)
    with Store.open(tmp_path / "two", url) as second:
        assert (second.cameras.list(), second.blobs.get("a/b")) == ([GATE], b"weights")


def test_a_stopped_server_is_one_outage_which_ends_by_itself(postgres, url, tmp_path, caplog):
    with Store.open(tmp_path, url) as store:
        with postgres.stopped():
            eventually(lambda: store.health.outage)  # Though nothing has been written.
            for call in (store.cameras.list, store.probe):
                with pytest.raises(OutageError, match="Check that PostgreSQL is running"):
                    call()
        eventually(lambda: saves(store) and store.health.status().state == "ok")
    assert [record.levelname for record in caplog.records].count("ERROR") == 1


def test_a_restart_between_two_calls_fails_neither(postgres, url, tmp_path):
    with Store.open(tmp_path, url) as store:
        store.cameras.save(GATE)
        with postgres.stopped():
            pass
        assert store.cameras.list() == [GATE]


def test_a_hung_server_holds_no_caller_for_ever(postgres, url, tmp_path, monkeypatch):
    with Store.open(tmp_path, url) as store:
        with postgres.frozen(), monkeypatch.context() as impatient:
            impatient.setattr(postgres_link, "SILENCE_S", 0.3)
            with pytest.raises(OutageError):
                store.cameras.save(GATE)
            assert "does not answer" in store.health.status().problem
        eventually(lambda: saves(store))


def test_a_server_that_lost_its_claim_to_another_stops_writing(url, tmp_path):
    with Store.open(tmp_path, url) as store, psycopg.connect(url, autocommit=True) as other:
        other.execute(
            f"SELECT pg_terminate_backend(pid), pg_advisory_lock({postgres_link._CLAIM}) "
            "FROM pg_stat_activity WHERE application_name LIKE 'driftline %' "
            "AND datname = current_database()"
        )
        eventually(lambda: not saves(store))
        assert "Another Driftline" in store.health.status().problem
        other.close()
        eventually(lambda: saves(store))


def test_logins_and_logouts_work_through_an_outage_and_outlast_it(postgres, url, tmp_path):
    wall, now = Token("wall", Role.VIEWER), time.time()
    with Store.open(tmp_path, url) as store:
        tokens = store.tokens
        secret, revoked = (tokens.create(name, Role.VIEWER) for name in ("wall", "gone"))
        cookies = [tokens.open_session(name, now, 60) for name in ("wall", "wall", "gone")]
        tokens.remove("gone")
        with postgres.stopped():
            assert [tokens.verify(each) for each in (secret, revoked, "")] == [wall, None, None]
            cookies.append(tokens.open_session("wall", now, 60))
            tokens.close_session(cookies[1])
            assert [tokens.verify_session(c, now) for c in cookies] == [wall, None, None, wall]
            assert not any(tokens.verify_session(cookie, now + 60) for cookie in cookies)
        tokens.create("any change", Role.VIEWER)
    with Store.open(tmp_path, url) as store:
        assert [store.tokens.verify_session(c, now) for c in cookies] == [wall, None, None, wall]


def test_a_value_that_it_cannot_hold_is_the_users_mistake_and_no_outage(url, tmp_path):
    with Store.open(tmp_path, url) as store:
        with pytest.raises(UserError, match="NUL"):
            store.cameras.remove("a\0b")
        assert store.health.outage is None


@pytest.mark.parametrize(
    "wrong",
    [
        "mysql://ann:hunter2@127.0.0.1/db",
        "ann:hunter2@127.0.0.1/db",
        "postgresql://ann:x@hunter2@127.0.0.1/db",
        "postgresql://ann:12/hunter2@127.0.0.1/db",
        "postgresql://ann:hunter2%zz@127.0.0.1/db",
        "postgresql://127.0.0.1:hunter2/db",
        "postgresql://127.0.0.1/db?hunter2",
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(wrong, tmp_path):
    with pytest.raises(ConfigError, match="--database-url must look like") as caught:
        Store.open(tmp_path, wrong)
    assert "hunter2" not in str(caught.value)


def test_a_missing_database_is_named_without_the_password(url, tmp_path):
    with pytest.raises(StorageError, match=r'database "absent_\w+" does not exist') as caught:
        Store.open(tmp_path, url.replace("@/", ":hunter2@/absent_"))
    assert "hunter2" not in str(caught.value)
