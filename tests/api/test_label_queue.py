"""Who is asked what, one at a time and in groups."""

import numpy as np

from driftline.domain.samples import Reason
from driftline.media.pictures import decode_jpeg


def offered(client, camera, path="/api/samples", **params):
    reply = client.get(path, params={"camera": camera["name"], **params})
    return [sample["id"] for sample in reply.raise_for_status().json()]


def similar(client, camera, **params):
    return offered(client, camera, "/api/samples/similar", **params)


def looks(*vector):
    return (np.array(vector) / np.linalg.norm(vector)).astype(np.float16).tobytes()


def test_a_proposed_box_is_mended_and_given_a_class(admin, add_camera, ask):
    missed = ask(add_camera(), stage="detect", reason=Reason.MISSED, guess="vehicle")
    answer = {"label": "vehicle", "kind": "truck", "box": [5, 5, 90, 70]}
    admin.put(f"/api/samples/{missed}/label", json=answer).raise_for_status()
    sample = admin.get(f"/api/samples/{missed}").json()
    assert (sample["subject"], sample["label_kind"]) == ("object", "truck")
    assert (sample["box"], sample["asked_box"]) == ([5, 5, 90, 70], [10, 20, 50, 60])


def test_nothing_is_offered_that_cannot_be_answered(server, admin, add_camera, ask):
    camera = add_camera(pipeline="surveillance")
    role = ask(camera, stage="role", guess=None, priority=9)
    ask(camera, stage="gone", priority=9)
    ask(camera, stage="detect", guess="deer", priority=9)
    server.store.blobs.delete(server.store.samples.get(ask(camera, priority=9)).question.image_key)
    wanted = ask(camera)
    assert offered(admin, camera, limit=1) == similar(admin, camera) == [wanted]
    admin.post(f"{camera['path']}/stages/role/classes", json={"name": "staff"})
    assert offered(admin, camera) == [role, wanted]


def test_two_people_share_a_short_queue_and_a_program_sees_all(admin, viewer, add_camera, ask):
    camera = add_camera()
    ids = [ask(camera, priority=-place) for place in range(4)]
    assert offered(viewer, camera, labeller="onlooker") == ids
    assert offered(admin, camera, labeller="ann") == ids
    assert offered(admin, camera, labeller="bob") == []
    assert offered(admin, camera, labeller="ann", showing=ids[3]) == [ids[3], ids[0]]
    assert offered(admin, camera, labeller="bob", without=ids[1]) == [ids[2]]
    assert similar(admin, camera, labeller="cy") == [ids[1]]
    assert sorted(offered(admin, camera)) == ids


def test_an_answer_to_a_sample_that_has_changed_is_refused(admin, add_camera, ask):
    path = f"/api/samples/{ask(add_camera())}/label"
    first = admin.put(path, json={"label": "bus", "answered_at": None}).json()
    assert admin.put(path, json={"label": "bus", "answered_at": None}).json() == first
    assert admin.put(path, json={"label": "car", "answered_at": None}).status_code == 409
    seen = {"answered_at": first["answered_at"]}
    assert admin.put(path, json={"label": "car", **seen}).json()["label"] == "car"
    assert admin.put(path, json={"label": "truck"}).json()["label"] == "truck"


def test_crops_are_grouped_by_their_looks_or_else_by_the_guess(admin, add_camera, ask):
    camera = add_camera()
    alike = [ask(camera, features=looks(1, 0.1 * n, 0), guess="bus") for n in range(3)]
    odd = ask(camera, features=looks(0, 0, 1), guess="bus")
    ask(camera, features=looks(1, 0, 0), reason=Reason.AUDIT)
    cars = [ask(camera), ask(camera)]
    ask(camera, guess="truck", priority=-1)
    assert sorted(similar(admin, camera)) == alike
    assert sorted(similar(admin, camera, without=alike)) == cars
    assert similar(admin, camera, without=alike + cars) == [odd]
    assert decode_jpeg(admin.get(f"/api/samples/{odd}/crop").content).shape == (180, 240, 3)


def test_a_group_is_labelled_and_taken_back_all_or_none(server, admin, add_camera, ask):
    camera = add_camera()
    ids = [ask(camera), ask(camera)]
    seen = [{"id": id, "answered_at": None} for id in (*ids, 10**9)]
    unfit = {"id": ask(camera, stage="detect", guess="vehicle"), "answered_at": None}
    refused = admin.put("/api/labels", json={"samples": [*seen, unfit], "label": "bus"})
    assert (refused.status_code, server.store.samples.answered(camera["name"])) == (422, [])

    saved = admin.put("/api/labels", json={"samples": seen, "label": "bus"}).json()
    assert sorted((sample["id"], sample["label"]) for sample in saved) == [(i, "bus") for i in ids]
    assert admin.put("/api/labels", json={"samples": seen, "label": None}).status_code == 409
    seen = [{"id": sample["id"], "answered_at": sample["answered_at"]} for sample in saved]
    admin.put("/api/labels", json={"samples": seen, "label": None}).raise_for_status()
    assert set(ids) < set(offered(admin, camera))
