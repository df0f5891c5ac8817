import base64
from urllib.parse import quote

import pytest

from driftline.media.pictures import decode_jpeg
from tests.support.clips import pattern_clip
from tests.support.rtsp import free_port
from tests.support.stored import stored_camera
from tests.support.waiting import eventually

PASSWORD = "p@#/?%+ x"


def test_a_camera_is_added_changed_and_removed(admin, add_camera):
    camera = add_camera(pipeline="people", fps=2, slo_ms=800)
    [listed] = admin.get("/api/cameras").json()
    assert (listed["state"], listed["error"], listed["frames"]["on_time"]) == ("paused", None, 0)
    changed = admin.patch(camera["path"], json={"fps": 1}).json()
    assert (changed["fps"], changed["slo_ms"], changed["pipeline"]) == (1, 800, "people")
    assert admin.delete(camera["path"]).status_code == 204
    assert admin.get("/api/cameras").json() == []
    assert admin.delete(camera["path"]).status_code == 404


@pytest.mark.parametrize("name", ["<img onerror=alert(1)>", "../x", "=1+1", "a/mjpeg", "%2F ü?#"])
def test_any_name_works_in_every_route(admin, add_camera, name):
    path = add_camera(name)["path"]
    assert admin.get(path).json()["name"] == name
    assert admin.get(f"{path}/snapshot").status_code == 204
    assert name not in admin.get(f"{path}/labels").headers["content-disposition"]
    assert f'camera="{name}"' in admin.get("/metrics").text
    assert admin.delete(path).status_code == 204


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"name": ".."}, "name"),
        ({"name": "two\nlines"}, "unprintable"),
        ({"fps": 0}, "fps"),
        ({"slo_ms": "soon"}, "slo_ms"),
        ({"pipeline": "trafic"}, "Did you mean 'traffic'"),
        ({"pipeline": "/some/pipeline.yaml"}, "no pipeline named"),
        ({"source": "file:///some/clip.mp4"}, "cannot read file://"),
        ({"source": "concat:a.mp4|b.mp4"}, "media folders"),
        ({"source": "/dev/v4l/../../some/clip.mp4"}, "local camera"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(admin, mistake, cause):
    reply = admin.post("/api/cameras", json={"name": "a", "source": "sample", **mistake})
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert admin.get("/api/cameras").json() == []


def test_a_name_cannot_be_taken_twice(admin, add_camera):
    name = add_camera()["name"]
    assert admin.post("/api/cameras", json={"name": name, "source": "sample"}).status_code == 409


def test_a_camera_that_cannot_fit_is_refused_with_the_advice_shown_beforehand(admin):
    greedy = {"name": "greedy", "source": "sample", "fps": 120, "slo_ms": 1}
    advice = admin.post("/api/advice", json=greedy).json()
    refusal = admin.post("/api/cameras", json=greedy)
    assert not advice["fits"]
    assert (refusal.status_code, refusal.json()["detail"]) == (409, advice["message"])


def test_files_come_only_from_media_folders(server, admin, add_camera, tmp_path):
    [media] = server.settings.media_folders
    outside = pattern_clip(tmp_path / "outside.mp4")
    (media / "inside.mp4").write_bytes(outside.read_bytes())
    (media / "link.mp4").symlink_to(outside)
    assert add_camera(source="inside.mp4")["source"] == str(media / "inside.mp4")
    for source in (outside, "link.mp4", f"../{tmp_path.name}/outside.mp4", tmp_path / "absent"):
        body = {"source": str(source)}
        added = admin.post("/api/cameras", json={"name": "a", **body})
        assert added.status_code == 422
        assert admin.post("/api/probe", json=body).json()["error"] == added.json()["detail"]


def test_the_test_button_gives_a_picture_the_codec_and_the_measured_rate(server, admin):
    pattern_clip(server.settings.media_folders[0] / "probed.mp4", fps=10)
    found = admin.post("/api/probe", json={"source": "probed.mp4"}).json()
    assert (found["codec"], found["fps"]) == ("h264", pytest.approx(10, abs=0.5))
    assert decode_jpeg(base64.b64decode(found["snapshot"].partition(",")[2])).shape == (240, 320, 3)


def test_the_test_button_hides_what_the_cameras_privacy_mask_hides(admin, add_camera):
    name = add_camera(layout={"privacy": [[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]]})["name"]
    found = admin.post("/api/probe", json={"source": "sample:day", "replacing": name}).json()
    pixels = decode_jpeg(base64.b64decode(found["snapshot"].partition(",")[2]))
    assert pixels[:, :304].max() < 10 < pixels[:, 336:].mean()


def test_an_unreachable_camera_is_kept_and_its_password_is_never_shown(admin, add_camera):
    login = {"source": f"rtsp://127.0.0.1:{free_port()}/a", "username": "u", "password": PASSWORD}
    camera = add_camera(**login, paused=False)
    assert "refused" in eventually(lambda: admin.get(camera["path"]).json()["error"])
    replies = (
        admin.get("/api/cameras"),
        admin.get("/metrics"),
        admin.post("/api/probe", json=login),
        admin.post("/api/cameras", json=login),
    )
    for reply in replies:
        assert PASSWORD not in reply.text
        assert quote(PASSWORD, safe="") not in reply.text


def test_an_edit_keeps_the_masked_password_but_not_for_another_host(server, admin, add_camera):
    camera = add_camera(source="rtsp://u:secret@127.0.0.1:1/main")
    assert camera["source"] == "rtsp://u:***@127.0.0.1:1/main"
    for path in ("main", "sub"):
        admin.patch(camera["path"], json={"source": f"rtsp://u:***@127.0.0.1:1/{path}"})
        stored = stored_camera(server.store, camera["name"])
        assert stored.source == f"rtsp://u:secret@127.0.0.1:1/{path}"
    moved = admin.patch(camera["path"], json={"source": "rtsp://u:***@127.0.0.1:2/main"})
    assert moved.status_code == 422


def test_regions_are_saved(admin, add_camera):
    region = {
        "name": "bay",
        "box": [1, 2, 30, 40],
        "image": None,
        "frame_size": [640, 360],
        "lesson": None,
    }
    path = add_camera(pipeline="parking")["path"]
    assert admin.patch(path, json={"regions": [region]}).json()["regions"] == [region]
