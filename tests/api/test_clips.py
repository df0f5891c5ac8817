"""Clips over HTTP, and the settings that a camera has for them."""

import pytest

from driftline.config.site_file import load_site
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.engine.camera_list import LocalReach, plan
from driftline.engine.roster import merged
from tests.support.stored import add_clip, noise, stored_camera

SUB = "rtsp://127.0.0.1:9/sub"
MAIN = "rtsp://127.0.0.1:9/main"


def logged_in(address, login):
    return address.replace("//", f"//{login}@")


def test_the_main_stream_shares_the_login_and_keeps_it_secret(server, admin, add_camera):
    camera = add_camera(source=SUB, clip_source=MAIN, username="admin", password="p@ss")

    def main_after(**change):
        reply = admin.patch(camera["path"], json=change)
        assert reply.status_code == 200, reply.text
        assert "p%40ss" not in reply.text
        return stored_camera(server.store, camera["name"]).clip_source

    assert (camera["clips"], camera["clip_source"]) == (True, logged_in(MAIN, "admin:***"))
    assert main_after(clip_source=camera["clip_source"]) == logged_in(MAIN, "admin:p%40ss")
    assert main_after(clip_source=camera["clip_source"] + "2") == logged_in(
        MAIN + "2", "admin:p%40ss"
    )
    assert main_after(password="new") == logged_in(MAIN + "2", "admin:new")
    assert main_after(clip_source="", clips=False) is None
    assert admin.get(camera["path"]).json()["clips"] is False
    assert main_after(clip_source=MAIN) == logged_in(MAIN, "admin:new")
    elsewhere = "rtsp://127.0.0.2:9/main"
    assert main_after(clip_source=elsewhere) == main_after(password="newer") == elsewhere


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("clip.mp4", "must be a camera's address"),
        ("sample", "must be a camera's address"),
        ("ftp://127.0.0.1/a", "cannot read ftp://"),
        ("rtsp://admin:***@127.0.0.2:9/main", "type its secret again"),
    ],
)
def test_a_main_stream_that_cannot_be_one_is_refused(admin, add_camera, typed, cause):
    camera = add_camera(source=SUB, clip_source=MAIN, username="admin", password="secret")
    reply = admin.patch(camera["path"], json={"clip_source": typed})
    assert reply.status_code == 422
    assert cause in reply.text


def test_a_csv_file_sets_both_and_an_empty_cell_changes_nothing(server, admin, add_camera):
    name = add_camera(source=SUB)["name"]
    for cells in (f"{MAIN},no", ","):
        rows = f"name,source,user,password,Clip source,clips\n{name},{SUB},me,pw,{cells}\n"
        assert admin.post("/api/cameras/import", content=rows).status_code == 200
        stored = stored_camera(server.store, name)
        assert (stored.clip_source, stored.clips) == (logged_in(MAIN, "me:pw"), False)


def test_a_site_file_sets_both_and_the_command_line_keeps_them(tmp_path):
    def planned(settings, stored=()):
        file = tmp_path / "site.yaml"
        login = "username: me, password: pw"
        file.write_text(f"cameras:\n  gate: {{source: '{SUB}', {login}, {settings}}}\n")
        (change,) = plan(load_site(file).cameras, stored, {}, LocalReach(file), reset=True)
        return change.spec

    spec = planned(f"clips: off, clip_source: '{MAIN}'")
    assert (spec.clip_source, spec.clips) == (logged_in(MAIN, "me:pw"), False)
    assert planned("fps: 5", [spec]) == spec
    assert planned("clip_source: ''", [spec]).clip_source is None
    with pytest.raises(ConfigError, match=r"site\.yaml.*must be a camera's address"):
        planned("clip_source: clip.mp4")
    again = merged(CameraSpec("gate", logged_in(SUB, "me:new"), "people"), [spec])
    assert (again.clip_source, again.clips) == (logged_in(MAIN, "me:new"), False)


def test_a_clip_is_served_whole_or_in_ranges_to_whoever_is_logged_in(server, viewer, stranger):
    clip = add_clip(server.store, 1000, camera="ranges")
    path = f"/api/clips/{clip.id}"
    mp4 = noise(1000)

    def asking(wanted, **headers):
        reply = viewer.get(path, headers={"Range": wanted, **headers})
        return reply.status_code, reply.headers.get("Content-Range"), reply.content

    whole = viewer.get(path)
    assert (whole.content, whole.headers["Content-Type"]) == (mp4, "video/mp4")
    assert asking("bytes=0-1") == (206, "bytes 0-1/1000", mp4[:2])
    assert asking("bytes=900-") == asking("bytes=-100") == (206, "bytes 900-999/1000", mp4[900:])
    assert asking("bytes=0-5000") == asking("bytes=-5000") == (206, "bytes 0-999/1000", mp4)
    assert asking("bytes=1000-") == asking("bytes=-0") == (416, "bytes */1000", b"")
    for ignored in ("bytes=5-1", "bytes=0-1,5-6", "lines=1-2", f"bytes={'9' * 5000}-"):
        assert asking(ignored) == (200, None, mp4)
    assert asking("bytes=0-1", **{"If-Range": whole.headers["ETag"]})[0] == 206
    assert asking("bytes=0-1", **{"If-Range": '"another"'})[0] == 200
    assert stranger.get(path).status_code == 401
    assert viewer.get("/api/clips/none").status_code == 404
    server.store.clips.prune(2000, 1)
