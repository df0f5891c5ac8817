import socket
import ssl
import subprocess

import pytest

from driftline.api.access import BEARER_TRIES, LOGIN_TRIES
from driftline.api.server import listen
from driftline.api.settings import ServerSettings
from driftline.domain.errors import ConfigError
from tests.support.served import Served
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def no_token_from_outside(monkeypatch):
    monkeypatch.delenv("DRIFTLINE_TOKEN", raising=False)


def log_in(client, secret):
    return client.post("/api/login", json={"token": secret})


def test_a_busy_port_is_one_clear_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ConfigError, match=f"Port {port} .* in use.* --port"):
            listen(ServerSettings(port=port))


def test_a_bad_certificate_is_found_before_the_port_is_taken(tmp_path):
    (tmp_path / "cert.pem").write_text("not a certificate")
    with pytest.raises(ConfigError, match="TLS certificate"):
        listen(ServerSettings(port=0, tls_cert=tmp_path / "cert.pem"))


def test_the_first_link_holds_the_token_and_later_links_work_once(tmp_path):
    with Served(tmp_path) as first, first.client() as browser:
        assert log_in(browser, first.secret).json()["role"] == "admin"
    with Served(tmp_path) as second, second.client() as browser:
        with second.client(first.secret) as script, second.client(second.secret) as misuse:
            assert script.get("/api/cameras").status_code == 200
            assert misuse.get("/api/cameras").status_code == 401
        assert log_in(browser, second.secret).json()["role"] == "admin"
        assert log_in(browser, second.secret).status_code == 401


def test_cameras_and_their_history_survive_a_restart(data_dir, stated_admission):
    def frames(client):
        steps = client.get("/api/history").json()["steps"]
        return sum(sum(step["frames"].values()) for step in steps)

    camera = {"name": "lot", "source": "sample:day", "pipeline": "parking", "slo_ms": 20_000}
    with Served(data_dir, token="a") as first, first.client("a") as admin:
        reply = admin.post("/api/cameras", json=camera)
        assert reply.status_code == 201, reply.text
        eventually(lambda: admin.get("/api/cameras/lot").json()["frame_age_s"])
        seen = sum(admin.patch("/api/cameras/lot", json={"paused": True}).json()["frames"].values())
    with Served(data_dir, token="a") as second, second.client("a") as admin:
        assert admin.get("/api/cameras/lot").json()["state"] == "paused"
        assert frames(admin) == seen > 0


def test_the_environments_token_works_is_not_printed_and_resists_guessing(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_TOKEN", "chosen")
    with Served(tmp_path) as server, server.client("chosen") as script, server.client() as guesser:
        assert "chosen" not in server.link
        assert script.get("/api/tokens").status_code == 200

        assert {log_in(guesser, "wrong").status_code for _ in range(LOGIN_TRIES)} == {401}
        refused = log_in(guesser, "chosen")
        assert refused.status_code == 429
        assert 0 < int(refused.headers["retry-after"]) <= 60

        guesses = ({"Authorization": f"Bearer {n}"} for n in range(BEARER_TRIES + 1))
        statuses = [guesser.get("/metrics", headers=guess).status_code for guess in guesses]
        assert statuses == [401] * BEARER_TRIES + [429]
        assert script.get("/api/tokens").status_code == 200


def test_over_tls_the_cookie_is_secure_and_a_stop_ends_open_streams(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True)
    trust = ssl.create_default_context(cafile=cert)
    with (
        Served(tmp_path / "data", tls_cert=cert, tls_key=key) as server,
        server.client(verify=trust) as browser,
    ):
        assert server.link.startswith("https://")
        assert "Secure" in log_in(browser, server.secret).headers["set-cookie"]
        browser.post("/api/cameras", json={"name": "a", "source": "sample", "paused": True})
        with browser.stream("GET", "/api/cameras/a/mjpeg") as stream:
            server.stop()
            # A stream that was cut off, and not ended, would raise here.
            assert stream.read().startswith(b"--frame")
