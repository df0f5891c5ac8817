from driftline.domain.samples import NOT_AN_OBJECT
from tests.support.label_files import BOX, coco_file, picture, send, stored


def listed(admin, camera, path="", **params):
    return admin.get(f"/api/labels{path}", params={"camera": camera["name"], **params}).json()


def seen(samples):
    return [{"id": sample["id"], "answered_at": sample["answered_at"]} for sample in samples]


def import_car(admin, camera, seed):
    send(admin, camera, {"a.jpg": picture(seed), "a.json": coco_file({"a.jpg": [("car", BOX)]})})


def test_an_import_is_taken_back_with_its_pictures_and_the_learners_hear_of_it(
    server, admin, add_camera, monkeypatch
):
    camera = add_camera()
    import_car(admin, camera, 0)
    before = stored(server, camera), server.store.blobs.list("frames/")
    import_car(admin, camera, 1)
    latest, _ = listed(admin, camera, "/imports")
    its_ids = {sample["id"] for sample in listed(admin, camera, batch=latest["batch"])["samples"]}
    told = []
    learn_from = server.engine.learn_from
    monkeypatch.setattr(server.engine, "learn_from", lambda s: told.extend(s) or learn_from(s))

    assert admin.delete(f"/api/labels/imports/{latest['batch']}").status_code == 204
    assert (stored(server, camera), server.store.blobs.list("frames/")) == before
    assert len(its_ids) == 2
    assert {(sample.id, sample.answer) for sample in told} == {(id, None) for id in its_ids}
    assert admin.delete(f"/api/labels/imports/{latest['batch']}").status_code == 404


def test_a_change_keeps_what_was_drawn_and_a_deleted_label_is_gone(admin, add_camera, ask):
    camera = add_camera()
    path = f"/api/samples/{ask(camera)}"
    answer = {"label": "car", "box": [0, 0, 60, 60], "wrong": [1]}
    first = seen([admin.put(f"{path}/label", json=answer).json()])
    [changed] = admin.put("/api/labels", json={"samples": first, "label": "bus"}).json()
    assert {key: changed[key] for key in answer} == answer | {"label": "bus"}
    assert [(row["label"], row["count"]) for row in listed(admin, camera, "/totals")] == [
        ("bus", 1)
    ]

    assert admin.post("/api/labels/delete", json={"samples": first}).status_code == 409
    admin.delete(camera["path"])
    assert admin.post("/api/labels/delete", json={"samples": seen([changed])}).status_code == 204
    assert (admin.get(path).status_code, listed(admin, camera)["total"]) == (404, 0)


def test_an_imported_box_that_is_rejected_no_longer_teaches_its_object(admin, add_camera):
    camera = add_camera()
    import_car(admin, camera, 0)
    boxed = listed(admin, camera, stage="detect")["samples"]
    assert len(boxed[0]["missed"]) == 1
    [now] = admin.put("/api/labels", json={"samples": seen(boxed), "label": NOT_AN_OBJECT}).json()
    assert (now["label"], now["missed"]) == (NOT_AN_OBJECT, [])
