import io
import json
from zipfile import ZipFile

import pytest

from driftline.domain.samples import SampleKind
from driftline.media.pictures import decode_jpeg
from tests.support.label_files import JPEG, export, zipped


def coco(category="truck", file_name="a.jpg", bbox=(10, 10, 30, 20)):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file_name, "width": 80, "height": 60}],
            "annotations": [{"image_id": 7, "category_id": n, "bbox": bbox} for n in (1, 2)],
            "categories": [{"id": 1, "name": category}, {"id": 2, "name": "kite"}],
        }
    )


def boxes_in(exported):
    """For each image, whether it is complete and its named boxes."""
    document = json.loads(ZipFile(io.BytesIO(exported)).read("annotations.json"))
    names = {category["id"]: category["name"] for category in document["categories"]}
    boxes = {image["id"]: [] for image in document["images"]}
    for found in document["annotations"]:
        boxes[found["image_id"]].append((names[found["category_id"]], found["bbox"]))
    return sorted((image["complete"], sorted(boxes[image["id"]])) for image in document["images"])


def test_coco_holds_what_people_said_and_survives_a_round_trip(admin, add_camera, ask):
    first, second = add_camera(), add_camera()
    ask(first)
    admin.put(f"/api/samples/{ask(first)}/label", json={"label": "bus"})
    frame = ask(first, stage="detect", kind=SampleKind.FRAME, box=None)
    missed = [{"box": [400, 100, 500, 150], "label": "vehicle", "kind": "truck"}]
    answer = {"label": "checked", "missed": missed, "wrong": [0]}
    admin.put(f"/api/samples/{frame}/label", json=answer)

    exported = export(admin, first, "coco")
    assert boxes_in(exported) == [
        (False, [("bus", [10, 20, 40, 40])]),
        (True, [("truck", [400, 100, 100, 50]), ("vehicle", [200, 200, 100, 60])]),
    ]
    counts = admin.post(f"{second['path']}/labels", content=exported).json()
    assert counts == {"imported": 3, "skipped": 0}
    assert boxes_in(export(admin, second, "coco")) == boxes_in(exported)


def test_another_tools_coco_teaches_both_stages(server, admin, add_camera):
    camera = add_camera()
    upload = zipped({"set/annotations/train.json": coco(), "set/train/a.jpg": JPEG})
    counts = admin.post(f"{camera['path']}/labels", content=upload).json()
    assert counts == {"imported": 1, "skipped": 1}
    taught = {s.question.stage: s.answer for s in server.store.samples.answered(camera["name"])}
    assert taught["type"].label == "truck"
    assert [(m.label, m.box) for m in taught["detect"].missed] == [("vehicle", (10, 10, 40, 30))]


@pytest.mark.parametrize("layout", ["coco", "folders"])
def test_answers_about_the_detectors_own_boxes_survive_a_round_trip(admin, add_camera, ask, layout):
    first, second = add_camera(pipeline="people"), add_camera(pipeline="people")
    admin.put(f"/api/samples/{ask(first, stage='detect')}/label", json={"label": "person"})
    counts = admin.post(f"{second['path']}/labels", content=export(admin, first, layout)).json()
    assert counts == {"imported": 1, "skipped": 0}


def test_a_class_in_other_letter_case_is_the_same_class(server, admin, add_camera):
    camera = add_camera()
    admin.post(f"{camera['path']}/labels", content=zipped({"Bus/1.jpg": JPEG}))
    assert [s.answer.label for s in server.store.samples.answered(camera["name"])] == ["bus"]


@pytest.mark.parametrize("name", ["../x", "<img onerror=alert(1)>", "=1+1"])
def test_class_folders_keep_any_class_name_inside_its_folder(admin, add_camera, ask, name):
    first, second = add_camera(pipeline="surveillance"), add_camera(pipeline="surveillance")
    admin.post(f"{first['path']}/stages/role/classes", json={"name": name})
    admin.put(f"/api/samples/{ask(first, stage='role')}/label", json={"label": name})

    exported = export(admin, first, "folders")
    archive = ZipFile(io.BytesIO(exported))
    [path] = archive.namelist()
    stage, folder, _ = path.split("/")
    assert stage == "role"
    assert not folder.startswith(".")
    assert decode_jpeg(archive.read(path)).shape == (40, 40, 3)

    assert admin.post(f"{second['path']}/labels", content=exported).json()["imported"] == 1
    stages = {stage["name"]: stage for stage in admin.get(second["path"]).json()["stages"]}
    assert stages["role"]["classes"] == [name]


@pytest.mark.parametrize(
    ("upload", "cause"),
    [
        (b"plain text", "not a ZIP"),
        (zipped({"boat/1.jpg": JPEG}), "car, truck, bus"),
        (zipped({"car/1.jpg": JPEG, "car/2.jpg": b"no picture"}), "car/2.jpg"),
        (zipped({"a.json": "{}"}), "not COCO"),
        (zipped({"a.json": coco(file_name="../../b.jpg"), "a.jpg": JPEG}), "b.jpg"),
        (zipped({"a.json": coco(bbox=(500, 500, 9, 9)), "a.jpg": JPEG}), "Nothing in the file"),
    ],
    ids=["text", "no class", "bad image", "bad JSON", "absent image", "box outside"],
)
def test_a_faulty_import_names_its_cause_and_keeps_nothing(
    server, admin, add_camera, upload, cause
):
    camera, blobs = add_camera(), server.store.blobs.list("frames/")
    reply = admin.post(f"{camera['path']}/labels", content=upload)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert server.store.samples.answered(camera["name"]) == []
    assert server.store.blobs.list("frames/") == blobs
