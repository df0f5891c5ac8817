import io
import json

import numpy as np
import PIL.Image
import pytest

from driftline.adaptation.corrections import read_answer
from driftline.config.pipelines import load_pipeline
from driftline.domain.samples import SampleKind
from driftline.media.pictures import decode_jpeg
from tests.support.label_files import (
    BOX,
    JPEG,
    classified,
    coco_file,
    export,
    picture,
    send,
    stored,
    unzipped,
)

CAR = [("car", BOX)]
CORNERS = (10, 10, 40, 30)
ONE_IN_TEN = {f"{n}.jpg": picture(n) for n in range(10)} | {
    "labels.json": coco_file({f"{n}.jpg": [] if n else CAR for n in range(10)})
}


def taught_labels(server, camera):
    detect = load_pipeline("traffic").detect
    corrections = (read_answer(sample, detect) for sample in stored(server, camera))
    return [correction.labels for correction in corrections if correction]


def test_images_without_labels_are_skipped_and_counted(server, admin, add_camera):
    camera = add_camera()
    assert send(admin, camera, ONE_IN_TEN).json() == {"imported": 1, "skipped": 9, "unlabelled": 9}
    [taught] = taught_labels(server, camera)
    assert taught.region == CORNERS
    assert taught.found.boxes[taught.sure].tolist() == [[*CORNERS]]


def test_the_user_can_say_that_every_object_is_boxed_even_afterwards(server, admin, add_camera):
    camera = add_camera()
    send(admin, camera, ONE_IN_TEN)
    counts = send(admin, camera, ONE_IN_TEN, complete=True).json()
    assert counts == {"imported": 10, "skipped": 1, "repeated": 1}
    whole = [taught for taught in taught_labels(server, camera) if taught.region is None]
    assert sorted(len(taught.sure) for taught in whole) == [0] * 9 + [1]
    assert classified(server, camera) == [("car", CORNERS)]


def test_an_object_that_reaches_into_a_box_is_not_its_background(server, admin, add_camera):
    camera = add_camera()
    labels = [*CAR, ("truck", (25, 10, 20, 20)), ("car", (60, 40, 10, 10))]
    send(admin, camera, {"a.json": coco_file({"a.jpg": labels}), "a.jpg": JPEG})
    taught = taught_labels(server, camera)[0]
    assert taught.found.boxes[~taught.sure].tolist() == [[25, 10, 45, 30]]


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_a_checked_empty_frame_comes_back_as_one(server, admin, add_camera, ask, form):
    first = add_camera()
    second = add_camera()
    frame = ask(first, stage="detect", kind=SampleKind.FRAME, box=None)
    admin.put(f"/api/samples/{frame}/label", json={"label": "checked", "wrong": [0, 1]})
    assert send(admin, second, export(admin, first, form)).json() == {"imported": 1, "skipped": 0}
    [taught] = taught_labels(server, second)
    assert (taught.region, len(taught.sure)) == (None, 0)


def test_a_crowd_is_neither_an_object_nor_background(server, admin, add_camera):
    camera = add_camera()
    labels = [*CAR, ("car", (45, 5, 30, 50), {"iscrowd": 1})]
    files = {"a.json": coco_file({"a.jpg": labels}), "a.jpg": JPEG}
    counts = send(admin, camera, files, complete=True).json()
    assert counts == {"imported": 1, "skipped": 1, "crowds": 1}
    assert classified(server, camera) == [("car", CORNERS)]
    [taught] = taught_labels(server, camera)
    assert taught.found.boxes[taught.sure].tolist() == [[*CORNERS]]
    assert taught.region == CORNERS


@pytest.mark.parametrize("box", [(0.5, 0.1, 0.3, 0.3), (70, 50, -20, -20), (500, 400, 30, 20)])
def test_an_object_with_a_faulty_box_is_not_background(server, admin, add_camera, box):
    camera = add_camera()
    files = {"a.json": coco_file({"a.jpg": [*CAR, ("car", box)]}), "a.jpg": JPEG}
    assert send(admin, camera, files, complete=True).json() == {"imported": 1, "skipped": 1}
    assert [taught.region for taught in taught_labels(server, camera)] == [CORNERS]


def test_an_empty_coco_file_is_named(admin, add_camera):
    reply = send(admin, add_camera(), {"a.json": "", "images/a.jpg": JPEG})
    assert "'a.json' is not COCO" in reply.json()["detail"]


def with_turn(orientation, form="JPEG"):
    """Black, with a white `BOX` where it is stored."""
    image = PIL.Image.new("RGB", (80, 60))
    image.paste("white", CORNERS)
    exif = PIL.Image.Exif()
    exif[PIL.Image.ExifTags.Base.Orientation] = orientation
    image.save(file := io.BytesIO(), form, exif=exif)
    return file.getvalue()


def boxes_hold_the_white(server, camera):
    samples = stored(server, camera, "type")
    for sample in samples:
        rows, columns = np.nonzero(
            decode_jpeg(server.store.blobs.get(sample.question.image_key))[..., 0] > 128
        )
        white = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert sample.question.box == pytest.approx(white)
    return len(samples)


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_boxes_that_ignore_an_exif_turn_are_turned_with_the_picture(
    server, admin, add_camera, form
):
    camera = add_camera()
    pictures = {f"{turn}.{form}": with_turn(turn, form) for turn in range(1, 9)}
    send(admin, camera, pictures | {"a.json": coco_file(dict.fromkeys(pictures, CAR))})
    assert boxes_hold_the_white(server, camera) == 8


@pytest.mark.parametrize("size", [{"width": 60, "height": 80}, {"width": None, "height": None}])
def test_boxes_that_follow_an_exif_turn_stay(server, admin, add_camera, size):
    camera = add_camera()
    labels = coco_file({"a.jpg": [("car", (30, 10, 20, 30))]}, **size)
    send(admin, camera, {"a.json": labels, "a.jpg": with_turn(6)})
    assert boxes_hold_the_white(server, camera) == 1


@pytest.mark.parametrize(
    ("labels", "orientation", "cause"),
    [
        (coco_file({"a.jpg": [("car", (5, 50, 20, 28))]}), 6, "has an EXIF turn"),
        (
            coco_file({"a.jpg": CAR}, width=60, height=80),
            1,
            "is 80×60, but its labels are for 60×80",
        ),
    ],
    ids=["upright boxes in an unturned size", "turn stripped"],
)
def test_a_turn_that_cannot_be_told_is_refused(admin, add_camera, labels, orientation, cause):
    reply = send(admin, add_camera(), {"a.json": labels, "a.jpg": with_turn(orientation)})
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)


SUBSETS = {
    "CVAT": ("annotations/instances_{}.json", "images/{}/a.jpg"),
    "COCO": ("coco/annotations/instances_{}2017.json", "coco/{}2017/a.jpg"),
    "Roboflow": ("{}/_annotations.coco.json", "{}/a.jpg"),
    "FiftyOne": ("{}/labels.json", "{}/data/a.jpg"),
    "side by side": ("{}.json", "{}/a.jpg"),
    "one in each": ("{}/annotations/boxes.json", "{}/images/a.jpg"),
    "backslashes": ("set\\annotations\\instances_{}.json", "set\\images\\{}\\a.jpg"),
}


@pytest.mark.parametrize("layout", SUBSETS)
def test_subsets_with_equal_file_names_keep_their_own_pictures(server, admin, add_camera, layout):
    camera = add_camera()
    document, image = SUBSETS[layout]
    files = {}
    for subset, label, width in (("Train", "car", 80), ("Test", "truck", 90)):
        files[document.format(subset)] = coco_file({"a.jpg": [(label, BOX)]}, width=width)
        files[image.format(subset)] = picture(0, (width, 60))
    assert send(admin, camera, files).json() == {"imported": 2, "skipped": 0}
    widths = {s.answer.label: s.question.width for s in stored(server, camera, "type")}
    assert widths == {"car": 80, "truck": 90}


CLEAN = coco_file({"a.jpg": CAR})
OUTLINES = {"segmentation": {"counts": "a\\", "size": [60, 80]}, "keypoints": [1, 2.5e1, 2]}
SAVED = {
    "ids as strings": {
        "a.json": CLEAN.replace('_id": 0', '_id": "0"').replace('"id": 1', '"id": "1"')
    },
    "ids as floats": {"a.json": CLEAN.replace('_id": 1', '_id": 1.0')},
    "no size": {"a.json": coco_file({"a.jpg": CAR}, width=None, height="")},
    "byte-order mark": {"a.json": CLEAN.encode("utf-8-sig")},
    "UTF-16": {"a.json": CLEAN.encode("utf-16")},
    "another machine's path": {"a.json": coco_file({"C:\\Users\\me\\A.JPG": CAR})},
    "outlines": {"a.json": coco_file({"a.jpg": [("car", BOX, OUTLINES)]})},
    "listed twice": {"instances.json": CLEAN, "person_keypoints.json": CLEAN},
    "stray files": {
        "a.json": CLEAN,
        "notes.json": '{"categories": [], "info": {}}',
        "results.json": '[{"image_id": 0, "bbox": [1, 2, 3, 4]}]',
        "captions.json": '{"images": [], "annotations": [{"image_id": 0, "caption": "A car"}]}',
        "settings.json": "// Not JSON at all",
        "empty.json": "",
        "classes.txt": "car",
        "__MACOSX/._a.json": b"\0\5",
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_coco_reads_the_same_however_it_was_saved(server, admin, add_camera, form):
    camera = add_camera()
    assert send(admin, camera, SAVED[form] | {"a.jpg": JPEG}).json() == {
        "imported": 1,
        "skipped": 0,
    }
    assert classified(server, camera) == [("car", CORNERS)]


def test_class_folders_import_with_backslashes_and_a_stray_json_file(server, admin, add_camera):
    camera = add_camera()
    send(admin, camera, {"set\\bus\\": "", "set\\bus\\1.jpg": JPEG, "set\\meta.json": "{}"})
    assert classified(server, camera) == [("bus", (0, 0, 80, 60))]


MISTAKES = {
    "'a.json' is not valid JSON: EOF while parsing": CLEAN[:-30],
    "at line 3 column": CLEAN.replace('"bbox"', '"segmentation": [[1,\n2,\n3]] "bbox"'),
    "annotations.0.bbox: Field required": CLEAN.replace("bbox", "box"),
    "gives two images one id": coco_file({"a.jpg": CAR, "b.jpg": []}).replace(
        '"id": 1, "f', '"id": 0, "f'
    ),
    'choose "Every object is boxed"': coco_file({"a.jpg": []}),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_faulty_coco_file_names_its_cause(admin, add_camera, cause):
    reply = send(admin, add_camera(), {"a.json": MISTAKES[cause], "a.jpg": JPEG})
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_an_export_has_cvats_layout_and_a_file_with_paths_from_the_top(admin, add_camera, ask):
    camera = add_camera(pipeline="surveillance")
    admin.post(f"{camera['path']}/stages/role/classes", json={"name": "bus"})
    for stage in ("type", "role"):
        admin.put(f"/api/samples/{ask(camera, stage=stage)}/label", json={"label": "bus"})
    files = unzipped(export(admin, camera, "coco"))

    cvat = json.loads(files["annotations/instances_default.json"])
    assert all(f"images/default/{image['file_name']}" in files for image in cvat["images"])
    assert [found["segmentation"] for found in cvat["annotations"]] == [[], []]
    assert [category["name"] for category in cvat["categories"]] == ["type: bus", "role: bus"]
    assert cvat["licenses"] == []
    plain = json.loads(files.pop("annotations.json"))
    assert [image["file_name"] in files for image in plain["images"]] == [True, True]
    assert [category["name"] for category in plain["categories"]] == ["bus", "bus"]
    assert send(admin, camera, files).json() == {"imported": 0, "skipped": 2, "repeated": 2}


@pytest.mark.parametrize("edited", ["annotations.json", "annotations/instances_default.json"])
def test_of_an_exports_two_files_the_edited_one_counts(server, admin, add_camera, ask, edited):
    first = add_camera()
    second = add_camera()
    admin.put(f"/api/samples/{ask(first)}/label", json={"label": "bus"})
    files = unzipped(export(admin, first, "coco"))
    files[edited] = files[edited].replace(b'"bus"', b'"car"')
    send(admin, second, files)
    assert classified(server, second) == [("car", (10, 20, 50, 60))]


def test_an_export_with_only_annotations_json_imports_whole(server, admin, add_camera):
    camera = add_camera()
    names = [f"images/00000{number}.jpg" for number in (1, 2, 3)]
    document = json.loads(coco_file(dict(zip(names, (CAR, [("truck", BOX)], []), strict=True))))
    for image, complete in zip(document["images"], (False, True, True), strict=True):
        image["complete"] = complete
    files = {name: picture(seed) for seed, name in enumerate(names)}
    send(admin, camera, files | {"annotations.json": json.dumps(document)})
    assert classified(server, camera) == [("car", CORNERS), ("truck", CORNERS)]
    every = taught_labels(server, camera)
    assert [(taught.region, len(taught.sure)) for taught in every] == [
        (CORNERS, 1),
        (None, 1),
        (None, 0),
    ]


@pytest.mark.parametrize("form", ["coco", "yolo", "folders"])
def test_a_missing_picture_does_not_cost_an_export_the_others(server, admin, add_camera, ask, form):
    camera = add_camera()
    for label in ("car", "bus"):
        admin.put(f"/api/samples/{ask(camera)}/label", json={"label": label})
    server.store.blobs.delete(stored(server, camera)[0].question.image_key)
    assert sum(name.endswith(".jpg") for name in unzipped(export(admin, camera, form))) == 1
