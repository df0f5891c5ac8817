"""A node's own view of its lease."""

import pytest

from driftline.cluster.lease import Lease
from driftline.domain.errors import StorageError
from driftline.storage.lease_tables import leases as lease_rows
from driftline.storage.leases import FencedError, check_lease
from driftline.storage.store import Store
from tests.support.waiting import eventually


@pytest.fixture
def store(tmp_path, postgres):
    with Store.open(tmp_path, postgres.database(migrated=True)) as opened:
        yield opened


def test_a_node_that_wakes_late_stops_by_its_own_clock_for_good(store):
    now_s = [0.0]
    lease = Lease("a", 600, lambda: now_s[0])
    lease.take(store.leases, "machine")
    with Store.join(store.data_dir, store.database_url, lease.guard) as node:
        node.blobs.put("weights/one", b"")
        now_s[0] = 599
        assert "a" in store.leases.sweep(), "It has to stop before the database lets it go."
        with pytest.raises(FencedError):
            node.blobs.put("weights/two", b"")
    now_s[0] = 0
    assert not lease.is_held


def test_renewals_carry_a_lease_past_its_term_until_it_is_revoked(store):
    now_s = [0.0]
    lease = Lease("a", 4, lambda: now_s[0])
    lease.take(store.leases, "machine")
    now_s[0] = 3
    eventually(lambda: lease._until_s > 6)
    now_s[0] = 5
    assert lease.is_held
    store.leases.revoke("a")
    eventually(lambda: not lease.is_held)


def test_a_write_that_froze_halfway_is_undone_and_holds_nobody_up(store):
    for name in "ab":
        store.leases.register(name, name, 600)
    joined = Store.join(store.data_dir, store.database_url, lambda c: check_lease(c, "a"))
    with joined as node, pytest.raises(StorageError), node.database.write() as frozen:
        frozen.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        frozen.execute(lease_rows.insert().values(camera="yard", node=None, epoch=7))
        store.leases.renew("a", -1)
        assert list(store.leases.sweep()) == ["b"]
        assert store.leases.claim("yard", "b") == 1
