import re

import pytest
from fastapi.routing import APIWebSocketRoute
from websockets.exceptions import InvalidStatus

from driftline.api.app import ROUTERS
from driftline.domain.bundled import bundled

ROUTES = [route for router in ROUTERS for route in router.routes]
HTTP = [
    (method, re.sub(r"\{\w+\}", "1", route.path))
    for route in ROUTES
    for method in getattr(route, "methods", ())
]
SOCKETS = [r.path.format(name="1") for r in ROUTES if isinstance(r, APIWebSocketRoute)]
OPEN = {"/healthz", "/login", "/api/login"}


def test_every_route_refuses_a_stranger(server, stranger):
    closed = [(method, path) for method, path in HTTP if path not in {*OPEN, "/"}]
    assert len(closed) > 25
    with server.client("a-wrong-token") as guesser:
        for method, path in [*closed, ("GET", "/openapi.json")]:
            assert stranger.request(method, path).status_code == 401, path
            assert guesser.request(method, path).status_code == 401, path


def test_a_stranger_gets_the_login_page_and_only_its_files(stranger):
    assert stranger.get("/").headers["location"] == "/login"
    assert stranger.get("/login").status_code == stranger.get("/healthz").status_code == 200
    web = bundled("web")
    files = [path.relative_to(web).as_posix() for path in web.rglob("*") if path.is_file()]
    served = {name for name in files if stranger.get(f"/static/{name}").status_code != 401}
    assert {name.rpartition("/")[2] for name in served} == {
        "base.css",
        "icon.svg",
        "login.js",
        "inter-latin-wght-normal.woff2",
    }


def test_every_write_refuses_a_viewer(viewer):
    writes = [(m, path) for m, path in HTTP if m != "GET" and path not in {*OPEN, "/api/logout"}]
    assert len(writes) > 12
    for method, path in writes:
        assert viewer.request(method, path, json={}).status_code == 403, path


def test_a_viewer_can_look_but_not_take_tokens_labels_or_weights(viewer):
    def status_of(path):
        with viewer.stream("GET", path) as reply:  # Some replies never end.
            return reply.status_code

    replies = {path: status_of(path) for method, path in HTTP if method == "GET"}
    assert {path for path, status in replies.items() if status == 403} == {
        "/api/tokens",
        "/api/cameras/1/labels",
        "/api/cameras/1/stages/1/versions/1/onnx",
    }
    assert viewer.get("/api/cameras/1/stages/1/versions/1%0A/onnx").status_code == 403
    assert replies["/api/cameras"] == replies["/metrics"] == replies["/"] == 200


def test_a_token_for_inference_opens_no_route_and_cannot_log_in(server, admin, stranger):
    secret = admin.post("/api/tokens", json={"name": "caller", "role": "inference"}).json()["token"]
    closed = [(method, path) for method, path in HTTP if path not in OPEN]
    with server.client(secret) as caller:
        for method, path in [*closed, ("GET", "/openapi.json"), ("GET", "/static/js/main.js")]:
            assert caller.request(method, path).status_code == 403, path
        for path in SOCKETS:
            with pytest.raises(InvalidStatus, match="403"):
                server.socket(caller, path).__enter__()
        assert caller.get("/v2").json()["name"] == "driftline"
    login = stranger.post("/api/login", json={"token": secret})
    assert login.status_code == 403
    assert "only for calling models" in login.text
    assert not stranger.cookies


def test_sockets_refuse_strangers_and_other_sites_pages(server, admin, stranger):
    assert len(SOCKETS) == 2
    for path in SOCKETS:
        for client, origin in ((stranger, None), (admin, "http://127.0.0.1:1")):
            with pytest.raises(InvalidStatus, match="403"):
                server.socket(client, path, origin).__enter__()


def test_a_viewer_may_watch_but_not_feed_a_camera(server, viewer):
    with server.socket(viewer, "/api/cameras/1/watch") as socket:
        assert socket.response.status_code == 101
    with pytest.raises(InvalidStatus, match="403"):
        server.socket(viewer, "/api/cameras/1/webcam").__enter__()


@pytest.mark.parametrize("origin", ["http://127.0.0.1:1", "null"])
def test_a_write_from_another_sites_page_is_refused(admin, origin):
    body = {"name": "planted", "role": "admin"}
    assert admin.post("/api/tokens", json=body, headers={"Origin": origin}).status_code == 403
    assert "planted" not in admin.get("/api/tokens").text


def test_an_oversized_body_is_refused_whether_or_not_it_states_its_length(admin):
    body = b" " * ((1 << 20) + 1)
    for content in (body, iter([body])):
        reply = admin.post("/api/cameras", content=content)
        assert reply.status_code == 413
        assert "1 MiB" in reply.json()["detail"]


def test_pages_may_load_nothing_from_another_host(admin):
    assert "default-src 'self'" in admin.get("/").headers["content-security-policy"]
    assert admin.get("/docs").status_code == admin.get("/redoc").status_code == 404


def test_the_static_folder_cannot_be_left(admin):
    for path in ("..%2Fpyproject.toml", "%2E%2E/pyproject.toml", "%00"):
        assert admin.get(f"/static/{path}").status_code == 404
