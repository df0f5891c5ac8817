import pytest

from tests.support.stored import stored_camera

HEADER = "name;source;username;password;pipeline;fps;paused\n"
GATE = "imported gate;rtsp://127.0.0.1:9/a;admin;hunter2 @/%41;People;2,5;yes\n"
YARD = "imported yard;sample;;;;;yes\n"


@pytest.fixture
def upload(admin):
    def post(rows, client=admin, **query):
        body = (HEADER + rows).encode("utf-16")
        return client.post(
            "/api/cameras/import", content=body, params={"filename": "a.csv"} | query
        )

    yield post
    for name in imported(admin):
        admin.delete(f"/api/cameras/{name}")


def imported(admin):
    cameras = admin.get("/api/cameras").json()
    return {camera["name"]: camera for camera in cameras if camera["name"].startswith("imported")}


def outcomes(reply):
    assert reply.status_code == 200, reply.text
    return [(row["line"], row["outcome"]) for row in reply.json()["cameras"]]


def test_a_list_is_previewed_imported_and_imported_again(server, admin, viewer, upload):
    assert upload(GATE, viewer).status_code == 403
    assert outcomes(upload(GATE + YARD, dry_run=True)) == [(2, "added"), (3, "added")]
    assert imported(admin) == {}
    reply = upload(GATE + YARD)
    assert outcomes(reply) == [(2, "added"), (3, "added")]
    assert "hunter2" not in reply.text
    gate = stored_camera(server.store, "imported gate")
    assert gate.source == "rtsp://admin:hunter2%20%40%2F%2541@127.0.0.1:9/a"
    assert (gate.pipeline, gate.fps, gate.paused) == ("people", 2.5, True)
    assert outcomes(upload(GATE.replace("People;2,5", ";3") + YARD)) == [
        (2, "updated"),
        (3, "unchanged"),
    ]
    gate = imported(admin)["imported gate"]
    assert (gate["pipeline"], gate["fps"]) == ("people", 3)


def test_a_list_without_passwords_keeps_them_but_not_for_another_host(server, upload):
    outcomes(upload(GATE))
    for place, login in (("9/b", "admin:hunter2%20%40%2F%2541@"), ("19/b", "")):
        assert outcomes(upload(f"imported gate;rtsp://127.0.0.1:{place}")) == [(2, "updated")]
        stored = stored_camera(server.store, "imported gate").source
        assert stored == f"rtsp://{login}127.0.0.1:{place}"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("imported 3;ftp://u:hunter2@127.0.0.1/a", "cannot read ftp:// sources"),
        ("imported 3;{folder}", "media folders"),
        ("imported 3;sample;;;{folder}/mine.yaml", "There is no pipeline named"),
        ("imported 3;sample;;;;500", "fps is 500"),
    ],
)
def test_one_bad_row_imports_nothing(admin, upload, tmp_path, row, cause):
    reply = upload(GATE + row.format(folder=tmp_path))
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith("a.csv, line 3: ")
    assert cause in reply.text and "hunter2" not in reply.text
    assert imported(admin) == {}


def test_a_camera_that_does_not_fit_undoes_those_before_it(server, admin, add_camera, upload):
    add_camera("imported old", fps=1)
    add_camera("imported tight", slo_ms=1)
    before = server.store.cameras.list()
    reply = upload(f"imported old;sample:day;;;;2\n{GATE}imported tight;sample:day;;;;120;no")
    assert reply.status_code == 409
    assert reply.json()["detail"].startswith("a.csv, line 4: ")
    assert server.store.cameras.list() == before
    assert {name: camera["fps"] for name, camera in imported(admin).items()} == {
        "imported old": 1,
        "imported tight": 5,
    }


FRIGATE = """\
objects: {track: [person, car]}
cameras:
  imported drive:
    ffmpeg:
      inputs:
        - {path: "rtsp://me:{FRIGATE_PW}@127.0.0.1:9/sub", roles: [detect]}
        - {path: "rtsp://me:{FRIGATE_PW}@127.0.0.1:9/main", roles: [record]}
    zones: {steps: {coordinates: "0,0,1,0,1,1"}}
    objects: {mask: "0,0,0.5,0,0.5,0.5"}
"""


def send_frigate(admin, variables, **query):
    files = {"file": ("config.yml", FRIGATE)}
    return admin.post("/api/cameras/import", files=files, data=variables, params=query)


@pytest.mark.usefixtures("upload")
def test_frigates_variables_come_with_the_upload_and_not_from_the_server(
    server, admin, monkeypatch
):
    monkeypatch.setenv("FRIGATE_PW", "the server's")
    preview = admin.post("/api/cameras/import?dry_run=true", content=FRIGATE).json()
    assert (preview["cameras"], preview["missing_variables"]) == ([], ["FRIGATE_PW"])
    refusal = send_frigate(admin, {})
    assert refusal.status_code == 422
    assert "config.yml: it needs a value for FRIGATE_PW" in refusal.text
    reply = send_frigate(admin, {"FRIGATE_PW": "hunter2@/"}, paused=True)
    assert outcomes(reply) == [(3, "added")]
    assert "hunter2" not in reply.text
    drive = stored_camera(server.store, "imported drive")
    assert drive.source == "rtsp://me:hunter2%40%2F@127.0.0.1:9/sub"
    assert drive.clip_source == "rtsp://me:hunter2%40%2F@127.0.0.1:9/main"
    assert (drive.pipeline, drive.looks_for) == ("general", ("person", "vehicle"))
    assert drive.paused
    assert outcomes(send_frigate(admin, {"FRIGATE_PW": "hunter2@/"})) == [(3, "unchanged")]


def test_a_preview_shows_the_mask_that_a_removed_camera_of_that_name_left(
    admin, add_camera, upload
):
    mask = [[0, 0], [1, 0], [1, 1]]
    admin.delete(add_camera("imported again", layout={"ignore": [mask]})["path"])
    (row,) = upload("imported again;sample;;;;;yes", dry_run=True).json()["cameras"]
    assert (row["outcome"], row["layout"]["ignore"]) == ("added", [mask])


def test_importing_frigate_over_a_camera_keeps_what_was_drawn_on_it(admin, add_camera):
    corner = [[1, 1], [0.5, 1], [0.5, 0.5]]
    zones = [{"name": name, "points": corner} for name in ("steps", "lawn")]
    drawn = {"zones": zones, "ignore": [corner], "privacy": [corner]}
    path = add_camera("imported drive", layout=drawn)["path"]
    (row,) = send_frigate(admin, {"FRIGATE_PW": "a"}).json()["cameras"]
    layout = admin.get(path).json()["layout"]
    assert row["layout"] == layout
    assert [zone["points"] for zone in layout["zones"]] == [[[0, 0], [1, 0], [1, 1]], corner]
    assert (len(layout["ignore"]), layout["privacy"]) == (2, [corner])
    assert row["looks_for"] == ["person", "vehicle"]
