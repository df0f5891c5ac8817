"""The server behind nginx, on a port of its own and from another address."""

import ssl
from contextlib import contextmanager

import httpx
import pytest
from websockets.sync.client import connect

from driftline.api.access import LOGIN_TRIES
from tests.support.command import driftline
from tests.support.nginx import ADDRESS, nginx
from tests.support.served import Served
from tests.support.waiting import LIMIT_S

TOKEN = "the-admin-token"


@contextmanager
def browser(url, address="127.0.0.1"):
    transport = httpx.HTTPTransport(verify=False, local_address=address)
    with httpx.Client(
        base_url=url, headers={"Origin": url}, transport=transport, timeout=LIMIT_S
    ) as client:
        yield client


def test_the_recipe_carries_logins_changes_uploads_and_sockets(server, add_camera, tmp_path):
    path = add_camera()["path"]
    with nginx(tmp_path, server.url) as url, browser(url) as page:
        login = page.post("/api/login", json={"token": TOKEN})
        assert "Secure" in login.headers["set-cookie"]
        assert page.patch(path, json={"fps": 2}).json()["fps"] == 2
        assert "ZIP" in page.post(f"{path}/labels", content=bytes(3 << 20)).json()["detail"]
        unchecked = ssl.create_default_context()
        unchecked.check_hostname = False
        unchecked.verify_mode = ssl.CERT_NONE
        with connect(
            f"{url.replace('https', 'wss')}{path}/watch",
            ssl=unchecked,
            origin=url,
            additional_headers={"Cookie": login.headers["set-cookie"].partition(";")[0]},
            proxy=None,
        ) as socket:
            assert socket.response.status_code == 101


@pytest.mark.parametrize("host", ["$host", "$proxy_host"])
def test_a_proxy_that_changes_the_host_is_told_which_header_to_mend(server, tmp_path, host):
    changes = {"Host $http_host": f"Host {host}"}
    with nginx(tmp_path, server.url, changes) as url, browser(url) as page:
        refusal = page.post("/api/login", json={"token": TOKEN})
    assert refusal.status_code == 403
    assert url in refusal.json()["detail"]
    assert "proxy_set_header Host $http_host" in refusal.json()["detail"]


def test_behind_a_trusted_proxy_a_guesser_locks_out_nobody_else(data_dir, tmp_path):
    with (
        Served(data_dir, token=TOKEN, trusted_proxies=(f"{ADDRESS}/31",)) as served,
        nginx(tmp_path, served.url) as url,
        browser(url, "127.0.0.8") as guesser,
        browser(url, "127.0.0.9") as owner,
    ):
        for number in range(LOGIN_TRIES + 1):
            claimed = {"X-Forwarded-For": f"127.0.1.{number}"}
            guess = guesser.post("/api/login", json={"token": "guess"}, headers=claimed)
        assert guess.status_code == 429
        assert owner.post("/api/login", json={"token": TOKEN}).status_code == 200


def test_a_proxy_is_named_by_its_address():
    refusal = driftline("serve", "--trusted-proxy", "nginx", status=2).stderr
    assert "is an IP address" in refusal
