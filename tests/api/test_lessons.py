"""On cameras that have no detector or are paused, so that no teacher is loaded."""

from urllib.parse import quote

import numpy as np
import pytest

from driftline.domain.events import Event, EventKind, new_id
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.depot import GATE_BOX, GATE_EVERY_S
from driftline.media.sample.scene import SampleScene
from driftline.storage.backup import back_up
from driftline.storage.blobs import new_key
from driftline.storage.restore import restore
from driftline.storage.store import Store
from tests.support.questions import question
from tests.support.waiting import eventually

SCENE = SampleScene(condition="day", has_depot=True)
BOX = [100, 200, 220, 260]
YARD = {"name": "yard", "points": [[0, 0], [1, 0], [1, 1]]}


@pytest.fixture(autouse=True)
def no_lessons_left(admin, add_camera):
    yield
    for camera in admin.get("/api/cameras").json():
        if camera["lessons"]:
            admin.patch(f"/api/cameras/{quote(camera['name'])}", json={"layout": {}})
    admin.delete("/api/destinations/lessons")
    for lesson in admin.get("/api/lessons").json():
        assert admin.delete(f"/api/lessons/{quote(lesson['name'], safe='')}").status_code == 200


@pytest.fixture
def teach(server, admin):
    """Teaches from an event whose snapshot shows the scene at `time_s`."""

    def send(camera, kind, name, time_s=0, status=201, **body):
        key = new_key("events", ".jpg")
        seen = {"box": tuple(np.divide(BOX, (640, 360) * 2)), "attributes": {"type": "car"}}
        event = Event(
            new_id(1), camera["name"], EventKind.OBJECT, 1, "", "vehicle", snapshot_key=key, **seen
        )
        server.store.events.save([event], snapshots={key: encode_jpeg(SCENE.render(time_s).rgb)})
        picture = admin.post(f"{camera['path']}/pictures", json={"event": event.id}).json()
        body = {"picture": picture["id"], "box": BOX, "kind": kind, "name": name, **body}
        reply = admin.post(f"{camera['path']}/examples", json=body)
        assert reply.status_code == status, reply.text
        return reply.json()

    return send


def classes(admin, camera):
    return {stage["name"]: stage["classes"] for stage in admin.get(camera["path"]).json()["stages"]}


def teach_gate(teach, camera):
    for name, time_s in (("closed", 1), ("open", GATE_EVERY_S + 1)):
        taught = teach(camera, "state", name, time_s, region="gate", box=GATE_BOX)
    return taught


def states(server, camera):
    """The states in its newest result."""
    latest = server.engine.latest(camera["name"])
    found = latest[1].objects if latest else ()
    return [value.label for each in found for value in each.attributes.values()]


def test_ticking_objects_rests_a_stage_and_brings_it_back_with_its_model(admin, add_camera):
    camera = add_camera()
    assert camera["looks_for"] == ["vehicle"]
    offered = {each["name"]: each for each in admin.get(f"{camera['path']}/objects").json()}
    assert (offered["vehicle"]["chosen"], offered["animal"]["usual"]) == (True, True)
    assert "N/A" not in offered

    def models():
        found = admin.get("/api/models", params={"camera": camera["name"]}).json()
        return {model["stage"]: model["model"] for model in found}

    before = models()
    changed = admin.patch(camera["path"], json={"looks_for": ["kite", "person"]}).json()
    assert changed["looks_for"] == ["person", "kite"]
    assert list(models()) == ["detect"]
    admin.patch(camera["path"], json={"looks_for": ["vehicle"]})
    assert models() == before
    for wrong, cause in ((["kitte"], "Did you mean 'kite'"), ([], "look for nothing")):
        assert cause in admin.patch(camera["path"], json={"looks_for": wrong}).json()["detail"]


def test_the_dashboard_suggests_general_while_the_api_keeps_its_default(admin):
    defaults = admin.get("/api/defaults").json()
    assert (defaults["pipeline"], defaults["suggested_pipeline"]) == ("traffic", "general")


def test_a_lesson_asks_for_what_is_missing_until_it_has_enough(teach, add_camera):
    camera = add_camera()
    gate = {"region": "gate", "box": GATE_BOX}
    lesson = teach(camera, "state", "open", others=["closed"], **gate)["lesson"]
    assert lesson["needs"] == ["2 more of open, from other pictures.", "No example of closed yet."]
    for name in ("Open", "open", "closed", "closed", "closed"):
        assert not lesson["enough"]
        lesson = teach(camera, "state", name, **gate)["lesson"]
    assert lesson["enough"]
    assert [each["examples"] for each in lesson["classes"]] == [3, 3]


def test_a_class_of_trucks_also_says_that_the_box_is_a_truck(admin, teach, add_camera):
    camera = add_camera()
    taught = teach(camera, "class", "ours", stage="owner", subject="truck", others=["visitor"])
    samples = [admin.get(f"/api/samples/{each}").json() for each in taught["samples"]]
    assert [(x["stage"], x["label"]) for x in samples] == [("owner", "ours"), ("type", "truck")]
    assert classes(admin, camera)["owner"] == ["ours", "visitor"]


@pytest.mark.parametrize(
    ("kind", "name", "body", "status", "cause"),
    [
        ("object", "truck", {}, 409, "already a name in the stage 'type'"),
        ("object", "type", {}, 409, "another kind of lesson"),
        ("object", "unknown", {}, 422, "reserved"),
        ("object", "bin", {"box": [0, 0, 900, 50]}, 422, "inside the 640×360"),
        ("object", "bin", {"picture": "gone"}, 404, "Take a new one"),
        ("class", "ours", {"stage": "owner", "subject": "boat"}, 422, "tells apart"),
        ("class", "ours", {"stage": "detect", "subject": "car"}, 409, "means something else"),
        ("state", "open", {}, 422, "belongs to a region"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(
    admin, teach, add_camera, kind, name, body, status, cause
):
    camera = add_camera()
    assert cause in teach(camera, kind, name, status=status, **body)["detail"]
    assert admin.get(camera["path"]).json()["lessons"] == []
    assert admin.get("/api/labels", params={"camera": camera["name"]}).json()["total"] == 0


def test_a_box_on_a_picture_can_be_called_no_object(admin, teach, add_camera):
    camera = add_camera()
    (sample,) = teach(camera, "object", "not an object")["samples"]
    assert admin.get(f"/api/samples/{sample}").json()["label"] == "not an object"
    assert admin.get(camera["path"]).json()["looks_for"] == ["vehicle"]


def test_a_class_of_a_files_stage_stays_on_its_camera_until_it_is_shared(admin, teach, add_camera):
    first, second = add_camera(), add_camera()
    teach(first, "class", "van", stage="type")
    assert "van" not in classes(admin, second)["type"]
    admin.put(f"{second['path']}/lessons/type")
    admin.post(f"{second['path']}/stages/type/classes", json={"name": "tractor"})
    for camera in (first, second):
        assert classes(admin, camera)["type"][3:] == ["van", "tractor"]


def test_states_are_learned_without_reconnecting_shared_renamed_and_outlive_a_purge(
    server, admin, teach, add_camera
):
    live = {"source": "sample:day?depot=1&seed=0", "pipeline": "parking", "paused": False}
    first = add_camera(**live)
    eventually(lambda: server.engine.latest(first["name"]))
    reader = server.engine.running[first["name"]].reader
    teach_gate(teach, first)
    eventually(lambda: states(server, first) in (["open"], ["closed"]))
    assert server.engine.running[first["name"]].reader is reader

    second = add_camera(**live)
    teach(second, "state", "closed", region="door", stage="gate", box=GATE_BOX)
    eventually(lambda: states(server, second) in (["open"], ["closed"]))
    later = teach(second, "state", "ajar", region="door")["samples"][0]
    eventually(lambda: later in learned_from(server, first))
    admin.delete("/api/lessons/gate/classes/ajar")

    admin.put(f"{second['path']}/stages/gate/pin", json={"pinned": True})
    for old, new in (("open", "up"), ("closed", "down")):
        assert admin.patch(f"/api/lessons/gate/classes/{old}", json={"name": new}).is_success
    eventually(lambda: states(server, second) in (["up"], ["down"]))

    examples = learned_from(server, second)
    assert len(examples) == 3
    assert admin.post(f"{first['path']}/purge").is_success
    assert {sample.id for sample in server.store.samples.answered(second["name"])} == examples


def test_a_lessons_region_gets_its_states_and_no_other_region_does(server, teach, add_camera):
    bay = {"name": "bay", "box": BOX}
    camera = add_camera(pipeline="parking", paused=False, regions=[bay])
    teach_gate(teach, camera)

    def stages():
        latest = server.engine.latest(camera["name"])
        return {x.region: list(x.attributes) for x in latest[1].objects} if latest else {}

    eventually(lambda: stages() == {"bay": ["occupancy"], "gate": ["gate"]})


def learned_from(server, camera):
    learner = server.engine.running[camera["name"]].learning.classifiers.get("gate")
    return {example.sample for example in learner._crops.pool.examples} if learner else set()


def test_filters_follow_a_name_and_are_never_left_to_take_everything(admin, teach, add_camera):
    camera = add_camera()
    sample = teach(camera, "object", "bin")["samples"][0]
    admin.patch(camera["path"], json={"layout": {"zones": [{**YARD, "labels": ["Bin"]}]}})
    hook = {"name": "lessons", "url": f"{admin.base_url}/healthz", "enabled": False}
    assert admin.post("/api/destinations", json={**hook, "labels": ["bin", "car"]}).is_success

    def filters():
        (zone,) = admin.get(camera["path"]).json()["layout"]["zones"]
        (sent,) = (x for x in admin.get("/api/destinations").json() if x["name"] == "lessons")
        return zone["labels"], sent["labels"]

    assert admin.patch("/api/lessons/bin/classes/bin", json={"name": "skip/1"}).is_success
    assert admin.get(camera["path"]).json()["looks_for"] == ["vehicle", "skip/1"]
    eventually(lambda: filters() == (["skip/1"], ["car", "skip/1"]))
    path = "/api/lessons/skip%2F1/classes/skip%2F1"
    assert "The zone 'yard'" in admin.delete(path).json()["detail"]
    assert "Merge into it" in admin.patch(path, json={"name": "vehicle"}).json()["detail"]
    assert admin.get(f"/api/samples/{sample}").json()["label"] == "skip/1"
    assert admin.patch(path, json={"name": "vehicle", "merge": True}).is_success
    assert admin.get(f"/api/samples/{sample}").json()["label"] == "vehicle"
    assert admin.get(camera["path"]).json()["looks_for"] == ["vehicle"]
    assert admin.delete("/api/lessons/type/classes/car").status_code == 409


def test_a_backup_holds_lessons_and_crops_features(server, admin, teach, add_camera, tmp_path):
    camera = add_camera()
    teach_gate(teach, camera)
    admin.patch(camera["path"], json={"looks_for": ["person"]})
    key = server.store.samples.answered(camera["name"])[0].question.image_key
    asked = server.store.samples.add(
        question(camera=camera["name"], image_key=key, features=b"\x00\xff")
    )
    back_up(server.store.data_dir, None, tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "restored", None)
    with Store.open(tmp_path / "restored") as store:
        spec = next(each for each in store.cameras.list() if each.name == camera["name"])
        assert (spec.looks_for, spec.lessons[0].classes) == (("person",), ("closed", "open"))
        assert store.lessons.sources() == {"gate": [camera["name"]]}
        assert store.samples.get(asked.id) == asked
