"""Who may serve a camera, on both databases."""

import pytest

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConflictError
from driftline.storage.leases import FencedError, check_lease
from driftline.storage.store import Store

LONG_S = 600


def run_out(leases, node):
    assert leases.renew(node, -1)


@pytest.fixture
def leases(store):
    for node in "ab":
        store.leases.register(node, f"machine of {node}", LONG_S)
    return store.leases


def test_a_camera_has_one_holder_and_each_claim_a_higher_epoch(leases):
    first = leases.claim("yard", "a")
    with pytest.raises(ConflictError, match="Another node"):
        leases.claim("yard", "b")
    leases.release("yard", "b")
    with pytest.raises(ConflictError):
        leases.claim("yard", "b")
    again = leases.claim("yard", "a")
    leases.release("yard", "a")
    assert first < again < leases.claim("yard", "b")


def test_a_lease_that_is_out_frees_its_cameras_and_never_comes_back(leases):
    epoch = leases.claim("yard", "a")
    run_out(leases, "a")
    assert not leases.renew("a", LONG_S)
    with pytest.raises(FencedError):
        leases.claim("gate", "a")
    assert leases.sweep() == {"b": "machine of b"}
    assert leases.claim("yard", "b") > epoch
    assert not leases.renew("a", LONG_S)


def test_a_revoked_node_keeps_its_cameras_for_the_term_it_was_promised(leases):
    leases.claim("yard", "a")
    leases.revoke("a")
    assert not leases.renew("a", LONG_S)
    assert "a" in leases.sweep()
    with pytest.raises(ConflictError):
        leases.claim("yard", "b")


def test_a_node_that_leaves_frees_its_cameras_at_once(leases):
    leases.claim("yard", "a")
    leases.leave("a")
    assert leases.claim("yard", "b") == 2


def test_a_node_without_its_lease_changes_nothing(store, leases):
    def guard(connection):
        check_lease(connection, "a")

    with Store.join(store.data_dir, store.database_url, guard) as node:
        node.blobs.put("weights/one", b"kept")
        run_out(leases, "a")
        with pytest.raises(FencedError):
            node.blobs.put("weights/one", b"stale")
        with pytest.raises(FencedError):
            node.blobs.delete("weights/one")
        with pytest.raises(FencedError):
            node.cameras.save(CameraSpec("yard", "sample", "traffic"))
    assert (store.blobs.get("weights/one"), store.cameras.list()) == (b"kept", [])
