import pytest

from driftline.domain.errors import ConflictError
from driftline.storage.tokens import Role, Token
from tests.support.stored import everything_in

WALL = Token("wall", Role.VIEWER)


def test_a_token_is_known_by_its_secret_alone(store):
    secret = store.tokens.create("wall", Role.VIEWER)
    assert store.tokens.verify(secret) == WALL
    assert [store.tokens.verify(wrong) for wrong in ("", "wall", secret + "\ud800")] == [None] * 3
    with pytest.raises(ConflictError):
        store.tokens.create("wall", Role.ADMIN)
    with pytest.raises(ConflictError):
        store.tokens.put("admin", Role.ADMIN, secret)
    assert store.tokens.list() == [WALL]


def test_no_secret_reaches_the_disk(store):
    secret = store.tokens.create("wall", Role.VIEWER)
    cookie = store.tokens.open_session("wall", now=0, lifetime_s=60)
    files = b"".join(path.read_bytes() for path in store.data_dir.glob("driftline.db*"))
    on_disk = files + repr(everything_in(store)).encode()
    assert b"wall" in on_disk
    assert secret.encode() not in on_disk
    assert cookie.encode() not in on_disk


def test_a_session_ends_on_expiry_logout_or_revocation(store):
    store.tokens.create("wall", Role.VIEWER)
    one, two = (store.tokens.open_session("wall", now=0, lifetime_s=60) for _ in range(2))
    assert store.tokens.verify_session(one, now=59) == WALL
    assert store.tokens.verify_session(one, now=60) is None
    store.tokens.close_session(one)
    assert [store.tokens.verify_session(cookie, now=1) for cookie in (one, two)] == [None, WALL]
    assert store.tokens.remove("wall")
    store.tokens.create("wall", Role.ADMIN)
    assert store.tokens.verify_session(two, now=1) is None


def test_sessions_outlast_setting_the_same_secret_but_not_a_new_one(store):
    store.tokens.put("wall", Role.VIEWER, "first")
    cookie = store.tokens.open_session("wall", now=0, lifetime_s=60)
    store.tokens.put("wall", Role.VIEWER, "first")
    assert store.tokens.verify_session(cookie, now=1) == WALL
    store.tokens.put("wall", Role.VIEWER, "second")
    assert store.tokens.verify_session(cookie, now=1) is None
    assert (store.tokens.verify("first"), store.tokens.verify("second")) == (None, WALL)
