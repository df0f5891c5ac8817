import subprocess
import sys
import time

import pytest

from driftline.domain.errors import ConfigError, NotFoundError
from driftline.domain.history import Mark, MarkKind
from driftline.domain.samples import Answer
from driftline.domain.versions import VersionState
from driftline.storage.event_pruning import EventPruning
from driftline.storage.retention import Retention, RetentionLimits, retaining
from driftline.storage.store import Store
from tests.storage import format_1
from tests.support.engines import until
from tests.support.small_disk import SmallDisk
from tests.support.stored import (
    DAY,
    add_events,
    add_sample,
    add_version,
    everything_in,
    noise,
    shown_event,
)

NOW = round(time.time())


def tidy(store, now=NOW, **limits):
    Retention(store, RetentionLimits(**limits)).tidy(now)
    return store.health.status()


def marks(times):
    return [Mark("gate", MarkKind.DRIFT, at, 0, "Drift. " * 180) for at in times]


def has_snapshot(store, event):
    return shown_event(store, event).snapshot_key is not None


def measured_bytes(store):
    """Not by the store's own account."""
    if store.database_url is None:
        return sum(path.stat().st_size for path in store.data_dir.rglob("*") if path.is_file())
    with store.database.read() as connection:
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(connection.exec_driver_sql(query).scalar())


def test_age_removes_events_history_and_questions_but_no_answer(store):
    times = NOW - 31 * DAY, NOW - 29 * DAY
    old, new = add_events(store, times)
    store.history.add(marks(times))
    _, waiting = (add_sample(store, at) for at in times)
    answered = add_sample(store, NOW - 900 * DAY, Answer("truck"))
    before = everything_in(store)

    assert not any(tidy(store, keep_days=0).removed.values())
    status = tidy(store)

    with pytest.raises(NotFoundError):
        shown_event(store, old)
    assert store.history.marks(None, 0, NOW) == marks(times[1:])
    assert (store.samples.queue(), store.samples.answered()) == ([waiting], [answered])
    kept = [
        shown_event(store, new).snapshot_key,
        *(s.question.image_key for s in (waiting, answered)),
    ]
    assert store.blobs.list() == sorted(kept)
    assert everything_in(store)["event_counts"] == before["event_counts"]
    assert (status.state, status.removed["events"], status.removed["samples"]) == ("ok", 1, 1)


def test_a_snapshot_goes_with_the_last_event_of_its_frame(store):
    add_events(store, [5, 5])
    pruning = EventPruning(store.database, store.blobs)
    assert (pruning.drop_snapshots(9, limit=1), len(store.blobs.list())) == (1, 1)
    assert (pruning.drop_events(9, limit=2), store.blobs.list()) == (2, [])


def test_the_quota_takes_the_oldest_snapshots_first_and_gives_the_space_back(store):
    events = add_events(store, range(NOW - 9000, NOW, 100), snapshot_bytes=100_000)
    assert measured_bytes(store) > 9e6

    status = tidy(store, quota_gb=0.006)

    pictured = [has_snapshot(store, event) for event in events]
    assert pictured == sorted(pictured)
    assert 40 <= sum(pictured) == len(store.blobs.list())
    assert measured_bytes(store) <= 6e6
    assert status.used_bytes == pytest.approx(measured_bytes(store), rel=0.05)
    assert (status.state, status.removed["events"]) == ("ok", 0)
    assert tidy(store, quota_gb=0.006).removed == status.removed


def test_rows_count_too_and_the_database_shrinks(store):
    store.history.add(marks(range(NOW - 20 * DAY, NOW, 600)))
    assert measured_bytes(store) > 3.5e6
    status = tidy(store, quota_gb=0.003)
    assert (status.state, measured_bytes(store) <= 3e6) == ("ok", True)
    assert len(store.history.marks(None, NOW - 3 * DAY, NOW)) == 3 * DAY / 600


def test_a_long_read_makes_it_remove_no_more_than_it_must(store):
    store.history.add(marks(range(NOW - 20 * DAY, NOW, 600)))
    with store.database.read() as backup:
        backup.exec_driver_sql("SELECT count(*) FROM marks")
        status = tidy(store, quota_gb=0.003)
    assert "until the database gives back" in status.problem
    assert len(store.history.marks(None, NOW - 3 * DAY, NOW)) == 3 * DAY / 600


def test_a_database_of_format_1_shrinks_too(tmp_path):
    format_1.build(tmp_path)
    with Store.open(tmp_path) as store:
        store.clock.start(30 * DAY)
        store.clock.tick(NOW)
        store.clock.confirm()  # Years really have passed since this site last ran.
        store.history.add(marks(range(NOW - 20 * DAY, NOW, 600)))
        quota_bytes = measured_bytes(store) - store.database.file_bytes() + 2e6
        assert tidy(store, quota_gb=quota_bytes / 1e9).state == "ok"
        assert measured_bytes(store) <= quota_bytes


def test_a_quota_that_cannot_be_met_is_reported_and_costs_no_label_or_model(store, caplog):
    answered = add_sample(store, NOW - 20 * DAY, Answer("truck"), size_bytes=2_000_000)
    free, pinned = (store.models.get_or_create("gate", "traffic", s).id for s in "ab")
    for _ in range(7):
        add_version(store, free)
        add_version(store, pinned)
    store.models.set_state(free, 2, VersionState.SERVING)
    store.models.set_state(free, 3, VersionState.PENDING)
    store.models.save_state(free, {"conditions": {"2": {"version": 1}}})
    store.models.pin(pinned, True)
    store.blobs.put(f"replay/{free}/1/a.npz", b"learned from")
    add_events(store, [NOW - 2 * DAY])
    (recent,) = add_events(store, [NOW - 3000])

    status = tidy(store, quota_gb=0.001)

    assert (status.state, status.problem) == ("warning", caplog.messages[0])
    assert "quota of 1.0 MB cannot be met" in status.problem
    assert (status.removed["events"], has_snapshot(store, recent)) == (1, False)
    assert store.samples.answered() == [answered]
    versions = store.models.versions(free) + store.models.versions(pinned)
    assert [version.number for version in versions] == [7, 6, 3, 2, 1, 7, 6, 5, 4, 3, 2, 1]
    kept = {answered.question.image_key, f"replay/{free}/1/a.npz"}
    assert set(store.blobs.list()) == kept | {version.weights_key for version in versions}
    assert tidy(store, quota_gb=1).state == "ok"


def test_strays_are_swept_once_they_can_no_longer_be_waiting_for_a_row(store):
    add_events(store, [NOW])
    add_sample(store, NOW)
    add_version(store, store.models.get_or_create("gate", "traffic", "type").id)
    store.blobs.put("crops/abc.npz", b"found by its key")
    named = store.blobs.list()
    for folder in ("events", "frames", "weights/abc", "conditions"):
        store.blobs.put(f"{folder}/stray.bin", noise(10))

    assert tidy(store, time.time()).removed["strays"] == 0
    assert tidy(store, time.time() + 3700).removed["strays"] == 4
    assert store.blobs.list() == named


NEARLY_FULL = """
import shutil, sys, time
from driftline.storage.retention import RetentionLimits, Retention
from driftline.storage.folder_blobs import holding
from driftline.storage.store import Store
from tests.support.stored import DAY, add_events, shown_event

with Store.open(sys.argv[1]) as store:
    now = time.time()
    events = add_events(store, [now - 2 * DAY + n for n in range(30)] + [now - 7200], 100_000)
    store.database.reclaim()
    (store.data_dir / "other").write_bytes(bytes(shutil.disk_usage(sys.argv[1]).free - 300_000))
    with holding(store.data_dir / "blobs"):
        Retention(store, RetentionLimits()).tidy(now)
    assert (store.health.status().state, store.health.removed["snapshots"]) == ("warning", 0)
    Retention(store, RetentionLimits()).tidy(now)
    pictured = [shown_event(store, event).snapshot_key is not None for event in events]
    print(store.health.status().state, shutil.disk_usage(sys.argv[1]).free, sum(pictured))

    # Then the disk fills to its last byte, with no snapshot as old as a day.
    store.database.reclaim()
    (store.data_dir / "more").write_bytes(bytes(shutil.disk_usage(sys.argv[1]).free))
    Retention(store, RetentionLimits()).tidy(now - 1.5 * DAY)
    keys = {shown_event(store, event).snapshot_key for event in events} - {None}
    assert keys == set(store.blobs.list()) and 1 < len(keys) < sum(pictured)
    add_events(store, [now])
"""


def test_a_nearly_or_wholly_full_disk_is_given_room_without_a_quota(tmp_path):
    with SmallDisk(tmp_path / "disk", size_mb=20) as disk:
        command = [*disk.enter, sys.executable, "-c", NEARLY_FULL, disk.folder]
        state, free, pictured = subprocess.check_output(command, text=True).split()
    assert (state, int(free) > 1e6, 15 < int(pictured) < 31) == ("ok", True, True)


async def test_it_runs_by_itself(store):
    add_events(store, [NOW - 3 * DAY])
    async with retaining(store, RetentionLimits(keep_days=2)):
        await until(lambda: store.health.status().usage)
    assert (store.health.status().removed["events"], store.blobs.list()) == (1, [])


@pytest.mark.parametrize("bad", [-1, float("nan"), float("inf")])
@pytest.mark.parametrize("name", ["keep_days", "quota_gb"])
def test_a_senseless_limit_names_its_flag(name, bad):
    with pytest.raises(ConfigError, match=name.replace("_", "-")):
        RetentionLimits(**{name: bad})
