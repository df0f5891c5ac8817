"""What people rejected or mended, on its way out and in."""

import json

import pytest

from driftline.domain.samples import NOT_AN_OBJECT, Reason, SampleKind
from tests.support.label_files import JPEG, export, send, stored, unzipped

FRAME = {"stage": "detect", "kind": SampleKind.FRAME, "box": None}


def answer(admin, sample, **body):
    admin.put(f"/api/samples/{sample}/label", json=body).raise_for_status()


def said(server, camera):
    return sorted(
        (sample.question.stage, sample.answer.label, tuple(map(round, sample.box)))
        for sample in stored(server, camera)
        if sample.box
    )


@pytest.mark.parametrize("form", ["coco", "yolo", "folders"])
def test_not_an_object_survives_a_round_trip(server, admin, add_camera, ask, form):
    first, second = add_camera(), add_camera()
    answer(admin, ask(first), label=NOT_AN_OBJECT)
    exported = export(admin, first, form)
    assert send(admin, second, exported, complete=True).json() == {"imported": 1, "skipped": 0}
    box = (0, 0, 40, 40) if form == "folders" else (10, 20, 50, 60)
    assert said(server, second) == [("type", NOT_AN_OBJECT, box)]
    assert len(stored(server, second)) == 1
    assert send(admin, first, exported).json()["repeated"] == 1


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_a_struck_box_is_no_object_and_a_mended_one_is_an_object(
    server, admin, add_camera, ask, form
):
    first, second = add_camera(), add_camera()
    mended = {"box": [190, 150, 400, 270], "label": "vehicle", "kind": "bus"}
    answer(admin, ask(first, **FRAME), label="checked", wrong=[0, 1], missed=[mended])
    proposed = ask(first, stage="detect", reason=Reason.MISSED, box=(400, 50, 420, 70))
    answer(admin, proposed, label="vehicle", kind="truck", box=[400, 40, 480, 90])
    exported = export(admin, first, form)
    assert send(admin, second, exported).json() == {"imported": 2, "skipped": 0}
    [frame] = [sample for sample in stored(server, second) if sample.box is None]
    [struck] = [frame.question.boxes[index].box for index in frame.answer.wrong]
    assert struck == pytest.approx((10, 20, 50, 60), abs=0.01)
    assert said(server, second) == [
        ("detect", "vehicle", (400, 40, 480, 90)),
        ("type", "bus", (190, 150, 400, 270)),
        ("type", "truck", (400, 40, 480, 90)),
    ]
    assert send(admin, first, exported).json()["imported"] == 0


def test_other_tools_are_not_shown_a_rejected_box_as_a_class(admin, add_camera, ask):
    camera = add_camera()
    answer(admin, ask(camera), label=NOT_AN_OBJECT)
    document = json.loads(unzipped(export(admin, camera, "coco"))["annotations.json"])
    assert document["annotations"] == document["categories"] == []
    assert document["images"][0]["not_objects"] == [{"bbox": [10, 20, 40, 40], "stage": "type"}]
    files = unzipped(export(admin, camera, "yolo"))
    assert [name for name in files if name.startswith(("images/", "labels/"))] == []
    assert b"object" not in files["data.yaml"]


def test_a_camera_without_the_stage_gives_a_rejected_box_to_its_detector(server, admin, add_camera):
    camera = add_camera(pipeline="people")
    send(admin, camera, {"a.jpg": JPEG, "not_objects.txt": "a.jpg .5 .5 .5 .5 type"})
    assert said(server, camera) == [("detect", NOT_AN_OBJECT, (20, 15, 60, 45))]
    refused = send(admin, camera, {"a.jpg": JPEG, "not_objects.txt": "\na.jpg 20 15 60"})
    assert refused.status_code == 422
    assert "line 2" in refused.json()["detail"]
