import time

import pytest

from driftline.domain.samples import Reason, SampleKind
from tests.support.damage import harm_blob

WHOLE_FRAME = {"stage": "detect", "kind": SampleKind.FRAME, "box": None, "guess": None}


def test_a_question_whose_picture_is_damaged_leaves_the_queue_and_an_answer_stays(
    server, admin, add_camera, ask
):
    camera = add_camera()
    answered, waiting = ask(camera), ask(camera)
    admin.put(f"/api/samples/{answered}/label", json={"label": "bus"})
    for id in (answered, waiting):
        harm_blob(server.store.blobs, server.store.samples.get(id).question.image_key, "truncated")
        assert admin.get(f"/api/samples/{id}/image").status_code == 404
    assert admin.get("/api/samples", params={"camera": camera["name"]}).json() == []
    assert admin.get(f"/api/samples/{answered}").json()["label"] == "bus"


def test_an_answer_is_stored_leaves_the_queue_and_can_be_taken_back(server, admin, add_camera, ask):
    camera = add_camera()
    path = f"/api/samples/{ask(camera)}"
    [sample] = admin.get("/api/samples").json()
    assert (sample["camera"], sample["stage"]) == (camera["name"], "type")
    assert sample["classes"] == ["car", "truck", "bus"]
    assert admin.get(f"{path}/image").headers["content-type"] == "image/jpeg"

    assert admin.put(f"{path}/label", json={"label": "bus"}).status_code == 200
    assert server.store.samples.get(sample["id"]).answer.label == "bus"
    assert admin.get(path).json()["label"] == "bus"
    assert admin.get("/api/samples").json() == []

    assert admin.delete(f"{path}/label").json()["label"] is None
    assert admin.get("/api/samples").json() == [sample]


def test_a_whole_frame_takes_missed_and_wrong_boxes(admin, add_camera, ask):
    path = f"/api/samples/{ask(add_camera(), **WHOLE_FRAME)}"
    assert admin.get(path).json()["classes"] == ["checked"]
    missed = [{"box": [5, 5, 90, 50], "label": "vehicle", "kind": "truck"}]
    admin.put(f"{path}/label", json={"label": "checked", "missed": missed, "wrong": [1]})
    stored = admin.get(path).json()
    assert (stored["missed"], stored["wrong"]) == (missed, [1])


@pytest.mark.parametrize(
    "answer",
    [
        {"label": "boat"},
        {"label": "checked"},
        {"label": "car", "wrong": [2]},
        {"label": "car", "missed": [{"box": [0, 0, 9, 9], "label": "person"}]},
        {"label": "car", "missed": [{"box": [9, 9, 0, 0], "label": "vehicle"}]},
        {"label": "car", "missed": [{"box": [0, 0, 9999, 9], "label": "vehicle"}]},
    ],
)
def test_an_answer_that_does_not_fit_is_refused(admin, add_camera, ask, answer):
    path = f"/api/samples/{ask(add_camera())}"
    assert admin.put(f"{path}/label", json=answer).status_code == 422
    assert admin.get(path).json()["label"] is None


def test_an_unknown_sample_is_not_found(admin):
    assert admin.get(f"/api/samples/{10**30}").status_code == 404
    assert admin.put("/api/samples/999999/label", json={"label": "car"}).status_code == 404


def test_a_new_class_becomes_an_answer(admin, add_camera, ask):
    camera = add_camera(pipeline="surveillance")
    path = f"/api/samples/{ask(camera, stage='role', guess=None)}"
    classes = f"{camera['path']}/stages/role/classes"
    assert admin.post(classes, json={"name": "=1+1"}).status_code == 204
    assert admin.post(classes, json={"name": "not an object"}).status_code == 422
    assert admin.put(f"{path}/label", json={"label": "=1+1"}).json()["label"] == "=1+1"


def test_a_removed_cameras_samples_do_not_crowd_the_queue(admin, add_camera, ask):
    gone, kept = add_camera(), add_camera()
    ask(gone, priority=9)
    wanted = ask(kept)
    admin.delete(gone["path"])
    assert [sample["id"] for sample in admin.get("/api/samples?limit=1").json()] == [wanted]


def test_accuracy_is_unknown_until_audits_are_answered_and_counts_only_them(admin, add_camera, ask):
    camera = add_camera()

    def answer(reason, label):
        sample = ask(camera, reason=reason, asked_at=time.time())
        admin.put(f"/api/samples/{sample}/label", json={"label": label})
        return {row["stage"]: row["score"] for row in admin.get("/api/accuracy").json()}["type"]

    assert answer(Reason.DRIFTED, "bus") is None
    answer(Reason.AUDIT, "car")
    score = answer(Reason.AUDIT, "bus")
    assert (score["value"], score["count"], score["measure"]) == (0.5, 2, "accuracy")
    assert score["low"] < 0.2 < 0.8 < score["high"]
