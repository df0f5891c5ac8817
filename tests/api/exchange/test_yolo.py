import pytest
import yaml

from driftline.domain.samples import SampleKind
from tests.support.label_files import JPEG, classified, export, picture, send, stored, unzipped

LINE = "1 0.25 0.5 0.25 0.5\n"
TRUCK = [("truck", (10, 15, 30, 45))]
NAMES = "names: [car, truck]\n"


def data_set(line=LINE, **names):
    lists = {name.replace("_", "."): text for name, text in names.items()} or {"data.yaml": NAMES}
    return {"images/a.jpg": JPEG, "labels/a.txt": line, **lists}


SAVED = {
    "Ultralytics": {
        "set/data.yaml": "path: ../set\ntrain: images/train\nnames:\n  1: truck\n  0: car\n",
        "set/args.yaml": "lr0: !!python/float 0.01",
        "set/images/train/a.b.JPG": JPEG,
        "set/labels/train/a.b.txt": LINE,
    },
    "Roboflow": {
        "data.yaml": "nc: 2\nnames: ['car', 'Truck']\nroboflow:\n  version: 1",
        "README.roboflow.txt": "Exported.",
        "train/images/a.jpg": JPEG,
        "train/labels/a.txt": LINE.strip(),
    },
    "Label Studio": data_set(classes_txt="car\ntruck\n") | {"notes.json": '{"categories": []}'},
    "labelImg": {"a.jpg": JPEG, "a.txt": LINE, "classes.txt": "car\ntruck"},
    "Darknet": {
        "obj.names": "car\ntruck",
        "obj_train_data/a.jpg": JPEG,
        "obj_train_data/a.txt": LINE,
    },
    "Windows": {
        "images\\a.jpg": JPEG,
        "labels\\a.txt": f"{LINE}\n".replace("\n", "\r\n").encode("utf-16"),
        "labels\\classes.txt": "car \r\ntruck\r\n\r\n".encode("utf-8-sig"),
    },
    "decimal commas": data_set(LINE.replace(".", ",")),
    "numpy.savetxt": data_set("1.0e+00\t2.5e-01\t5.0e-01\t2.5e-01\t5.0e-01"),
    "with a score": data_set(LINE.replace("\n", " 0.93")),
    "an outline": data_set("1 0.125 0.25 0.375 0.3 0.2 0.75"),
    "keypoints": data_set(LINE.replace("\n", " 0.1 0.9 2"), data_yaml=f"{NAMES}kpt_shape: [1, 3]"),
}


@pytest.mark.parametrize("form", SAVED)
def test_yolo_reads_the_same_however_it_was_saved(server, admin, add_camera, form):
    camera = add_camera()
    assert send(admin, camera, SAVED[form]).json() == {"imported": 1, "skipped": 0}
    assert classified(server, camera) == TRUCK


def test_data_sets_that_were_zipped_together_keep_their_own_classes(server, admin, add_camera):
    camera = add_camera()
    files = {f"day/{name}": data for name, data in data_set().items()}
    files |= {f"dusk/{name}": data for name, data in data_set(classes_txt="car\nbus").items()}
    send(admin, camera, files | {"dusk/images/a.jpg": picture(0)})
    assert [label for label, _ in classified(server, camera)] == ["bus", "truck"]


@pytest.mark.parametrize(("complete", "frames"), [(False, 0), (True, 3)])
def test_pictures_without_boxes_are_background_only_by_choice(
    server, admin, add_camera, complete, frames
):
    camera = add_camera()
    others = {"images/b.jpg": picture(0), "labels/b.txt": "\ufeff\n", "images/c.jpg": picture(1)}
    counts = send(admin, camera, data_set() | others, complete=complete).json()
    assert counts.get("unlabelled", 0) == (0 if complete else 2)
    assert sum(s.question.kind is SampleKind.FRAME for s in stored(server, camera)) == frames


MISTAKES = {
    "labels/a.txt, line 3: '1 0.5 0.5' is not a box": data_set(f"{LINE}\n1 0.5 0.5"),
    "'truck 0.25 0.5 0.25 0.5' is not a box": data_set(LINE.replace("1", "truck")),
    "'1 nan 0.5 0.2 0.2' is not a box": data_set("1 nan 0.5 0.2 0.2"),
    "line 1: this box lies far outside the picture": data_set("1 20 30 20 30"),
    "'data.yaml' has no class '2'": data_set(LINE.replace("1", "2")),
    "Add their data.yaml or classes.txt": {"images/a.jpg": JPEG, "labels/a.txt": LINE},
    "classes.txt, line 2: this line is empty": data_set(classes_txt="car\n\ntruck"),
    "data.yaml, line 1: `names` does not list": data_set(data_yaml="names: car"),
    "data.yaml, line 1: this is not valid YAML": data_set(data_yaml="names: [car, truck"),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_faulty_yolo_file_names_its_line(admin, add_camera, cause):
    reply = send(admin, add_camera(), MISTAKES[cause])
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_a_yolo_export_lists_its_checked_frames_and_survives_a_round_trip(admin, add_camera):
    first = add_camera()
    second = add_camera()
    send(admin, first, data_set(), complete=True)
    send(admin, first, data_set("0 0.5 0.5 0.5 0.5") | {"images/a.jpg": picture(0)})

    files = unzipped(export(admin, first, "yolo"))
    assert yaml.safe_load(files["data.yaml"])["names"] == {0: "truck", 1: "car"}
    assert files["labels/train/000001.txt"] == b"0 0.250000 0.500000 0.250000 0.500000\n"
    assert files["checked.txt"] == b"./images/train/000001.jpg\n"
    assert send(admin, second, files, complete=True).json() == {"imported": 2, "skipped": 0}
    for name, data in unzipped(export(admin, second, "yolo")).items():
        assert name.endswith(".jpg") or data == files[name]
