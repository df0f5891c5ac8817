from driftline.api.attempts import Attempts


def new_token(admin, name, role="viewer"):
    return admin.post("/api/tokens", json={"name": name, "role": role}).json()["token"]


def test_a_login_sets_a_cookie_that_scripts_and_other_sites_cannot_use(admin, stranger):
    secret = new_token(admin, "cookie")
    cookie = stranger.post("/api/login", json={"token": secret}).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert secret not in cookie
    assert stranger.get("/api/session").json() == {"name": "cookie", "role": "viewer"}


def test_logging_out_ends_the_session_even_for_a_copy_of_its_cookie(admin, stranger):
    login = stranger.post("/api/login", json={"token": new_token(admin, "leaver")})
    copy = {"Cookie": login.headers["set-cookie"].partition(";")[0]}
    assert stranger.post("/api/logout").status_code == 204
    assert stranger.get("/api/session", headers=copy).status_code == 401


def test_revoking_a_token_ends_its_sessions(server, admin, stranger):
    secret = new_token(admin, "a/b")
    stranger.post("/api/login", json={"token": secret})
    assert admin.delete("/api/tokens/a%2Fb").status_code == 204
    assert stranger.get("/api/session").status_code == 401
    with server.client(secret) as revoked:
        assert revoked.get("/api/session").status_code == 401


def test_an_admin_cannot_lock_everyone_out(admin):
    assert admin.delete("/api/tokens/admin").status_code == 409


def test_no_secret_is_written_to_the_disk(server, admin):
    secret = new_token(admin, "hashed").encode()
    files = list(server.store.data_dir.glob("driftline.db*"))
    assert any(b"hashed" in path.read_bytes() for path in files)
    assert not any(secret in path.read_bytes() for path in files)


def test_an_address_may_guess_again_once_its_failures_have_aged():
    attempts = Attempts(limit=2, window_s=60)
    attempts.count("a", "first", now=0)
    attempts.count("a", "first", now=5)
    assert attempts.wait_s("a", now=6) == 0
    attempts.count("a", "second", now=10)
    assert attempts.wait_s("a", now=20) == 40
    assert attempts.wait_s("b", now=20) == attempts.wait_s("a", now=61) == 0
