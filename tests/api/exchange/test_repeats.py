from concurrent.futures import ThreadPoolExecutor

import pytest

from driftline.domain.samples import CHECKED, Answer, MarkedBox, Reason, SampleKind
from driftline.media.pictures import decode_jpeg, encode_jpeg, resize
from driftline.storage.blobs import new_key
from tests.support.label_files import BOX, JPEG, coco_file, export, picture, send, stored, zipped
from tests.support.questions import question

CAR = [("car", BOX)]
CLOSE_PAIR = [*CAR, ("car", (11, 10, 30, 20))]
FILES = {
    "coco": {"a.json": coco_file({"a.jpg": CLOSE_PAIR}), "a.jpg": picture(0, (2000, 1500))},
    "yolo": {"classes.txt": "car", "a.txt": "0 .5 .5 .2 .2\n0 .1 .1 .1 .1", "a.jpg": JPEG},
    "folders": {"car/a.jpg": JPEG, "bus/a.jpg": picture(0)},
}


@pytest.mark.parametrize("complete", [False, True])
@pytest.mark.parametrize("form", FILES)
def test_the_same_file_twice_gives_each_label_once(server, admin, add_camera, form, complete):
    camera = add_camera()
    assert send(admin, camera, FILES[form], complete=complete).json()["imported"] == 2
    before = stored(server, camera), server.store.blobs.list("frames/")
    counts = send(admin, camera, FILES[form], complete=complete).json()
    assert counts == {"imported": 0, "skipped": 2, "repeated": 2}
    assert (stored(server, camera), server.store.blobs.list("frames/")) == before


def test_the_same_file_from_several_tabs_at_once_gives_each_label_once(admin, add_camera):
    camera = add_camera()
    upload = zipped(FILES["coco"])
    with ThreadPoolExecutor(3) as tabs:
        replies = tabs.map(lambda _: send(admin, camera, upload).json()["imported"], range(3))
    assert sorted(replies) == [0, 0, 2]


@pytest.mark.parametrize("form", ["coco", "yolo", "folders"])
def test_a_cameras_own_export_adds_nothing_to_it(server, admin, add_camera, ask, form):
    camera = add_camera()
    admin.put(
        f"/api/samples/{ask(camera, box=(10.337, 20.5, 50, 60))}/label", json={"label": "bus"}
    )
    admin.put(f"/api/samples/{ask(camera, stage='detect')}/label", json={"label": "not an object"})
    frame = ask(camera, stage="detect", kind=SampleKind.FRAME, box=None)
    missed = [{"box": [400, 100, 500, 150], "label": "vehicle", "kind": "truck"}]
    admin.put(f"/api/samples/{frame}/label", json={"label": "checked", "missed": missed})
    send(admin, camera, FILES["yolo"])
    before = stored(server, camera)
    assert send(admin, camera, export(admin, camera, form)).json()["imported"] == 0
    assert stored(server, camera) == before


def test_labels_are_recognised_by_their_stored_picture_alone(server, admin, add_camera):
    """Stored by hand as the first release did: scaled to 1920, quality 95, and twice over."""
    camera = add_camera()
    jpeg = encode_jpeg(resize(decode_jpeg(FILES["coco"]["a.jpg"]), (1920, 1440)), 95)
    boxes = ((240, 240, 960, 720), (264, 240, 984, 720))
    for key in (new_key("frames", ".jpg"), new_key("frames", ".jpg")):
        server.store.blobs.put(key, jpeg)
        frame = {"camera": camera["name"], "image_key": key, "width": 1920, "height": 1440}
        for box in boxes:
            server.store.samples.add(
                question(**frame, reason=Reason.IMPORTED, box=box), Answer("car")
            )
        checked = question(**frame, stage="detect", kind=SampleKind.FRAME, box=None)
        server.store.samples.add(
            checked, Answer(CHECKED, tuple(MarkedBox(b, "vehicle") for b in boxes))
        )
    assert send(admin, camera, FILES["coco"], complete=True).json()["imported"] == 0


def test_a_file_that_has_grown_adds_only_what_is_new(server, admin, add_camera):
    camera = add_camera()
    pictures = {"a.jpg": picture(0), "b.jpg": picture(1)}
    send(admin, camera, pictures | {"a.json": coco_file({"a.jpg": CAR})})
    grown = coco_file({"a.jpg": [*CAR, ("truck", (50, 30, 20, 20))], "b.jpg": CAR})
    counts = send(admin, camera, pictures | {"a.json": grown}).json()
    assert counts == {"imported": 2, "skipped": 1, "repeated": 1}
    assert len({sample.question.image_key for sample in stored(server, camera)}) == 2


@pytest.mark.parametrize("name", ["a.jpg", "{}.jpg"], ids=["listed", "copied"])
def test_one_picture_200_times_is_stored_once(server, admin, add_camera, name):
    camera = add_camera()
    listed = [(name.format(n), [("car", (n % 20, n // 20, 30, 20))]) for n in range(200)]
    files = {path: JPEG for path, _ in listed} | {"a.json": coco_file(listed)}
    before = server.store.blobs.list("frames/")
    assert send(admin, camera, files).json() == {"imported": 200, "skipped": 0}
    assert len(server.store.blobs.list("frames/")) == len(before) + 1
