"""Edits that arrive together. Each one that is acknowledged must hold."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.support.rtsp import free_port
from tests.support.stored import stored_camera

MASK = [[[0, 0], [0.5, 0], [0.5, 1]]]
ROUNDS = range(1, 6)


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        replies = list(pool.map(lambda call: call(), calls))
    assert all(reply.is_success for reply in replies), [reply.text for reply in replies]


def test_changes_to_different_fields_of_a_camera_all_apply(server, admin, add_camera):
    camera = add_camera()
    changes = {"fps": 2, "slo_ms": 900, "approve_first": True, "layout": {"privacy": MASK}}
    together(*(partial(admin.patch, camera["path"], json={k: v}) for k, v in changes.items()))
    shown = admin.get(camera["path"]).json()
    assert (shown["fps"], shown["slo_ms"], shown["approve_first"]) == (2, 900, True)
    assert shown["layout"]["privacy"] == MASK
    stored = stored_camera(server.store, camera["name"])
    assert (stored.fps, stored.slo_ms, len(stored.layout.privacy)) == (2, 900, 1)


def test_an_import_and_an_edit_both_apply(admin, add_camera):
    camera = add_camera()
    for fps in ROUNDS:
        rows = f"name,source,fps\n{camera['name']},sample:day,{fps}\n"
        together(
            partial(admin.post, "/api/cameras/import", content=rows),
            partial(admin.patch, camera["path"], json={"slo_ms": 600 + fps}),
        )
        shown = admin.get(camera["path"]).json()
        assert (shown["fps"], shown["slo_ms"]) == (fps, 600 + fps)


def test_changes_to_different_fields_of_a_destination_all_apply(admin):
    hook = {"name": "together", "url": f"http://127.0.0.1:{free_port()}/", "enabled": False}
    assert admin.post("/api/destinations", json=hook).status_code == 201
    path = "/api/destinations/together"
    changes = {"cooldown_s": 7, "labels": ["person"], "places": ["gate"]}
    together(*(partial(admin.patch, path, json={k: v}) for k, v in changes.items()))
    [shown] = admin.get("/api/destinations").json()
    admin.delete(path)
    assert {key: shown[key] for key in changes} == changes
