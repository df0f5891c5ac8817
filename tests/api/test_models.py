"""A parking camera needs no teacher, so a few answers are enough to make versions."""

import onnx
import pytest

from driftline.media.pictures import decode_jpeg
from tests.support.damage import harm_blob
from tests.support.waiting import eventually

BOXES = {"free": (10, 20, 50, 60), "occupied": (300, 250, 340, 290)}


class Lot:
    def __init__(self, admin, camera, ask):
        self.admin, self.camera, self._ask = admin, camera, ask
        self.path = f"{camera['path']}/stages/occupancy"

    def model(self):
        return self.admin.get("/api/models", params={"camera": self.camera["name"]}).json()[0]

    def states(self):
        return {version["number"]: version["state"] for version in self.model()["versions"]}

    def teach(self, label):
        sample = self._ask(self.camera, stage="occupancy", box=BOXES[label], guess=None)
        assert self.admin.put(f"/api/samples/{sample}/label", json={"label": label}).is_success

    def wait_until_served_by(self, number):
        def served_by():
            return self.admin.get(self.camera["path"]).json()["stages"][0]["served_by"] or ""

        eventually(lambda: served_by().endswith(f"v{number}"))


@pytest.fixture
def lot(admin, add_camera, ask):
    """Version 1 serves, and version 2 waits for approval."""
    regions = [{"name": "bay", "box": [100, 180, 400, 340]}]
    camera = add_camera(pipeline="parking", regions=regions, paused=False, approve_first=True)
    eventually(lambda: admin.get(camera["path"]).json()["state"] == "live")
    lot = Lot(admin, camera, ask)
    lot.teach("free")
    lot.teach("occupied")
    lot.wait_until_served_by(1)
    lot.teach("free")
    eventually(lambda: lot.states() == {1: "serving", 2: "pending"})
    return lot


def test_a_version_is_approved_then_rolled_back_which_pins_its_model(admin, lot):
    assert admin.post(f"{lot.path}/versions/2/serve").status_code == 204
    lot.wait_until_served_by(2)
    assert (lot.states(), lot.model()["pinned"]) == ({1: "retired", 2: "serving"}, False)

    assert admin.post(f"{lot.path}/versions/1/serve").status_code == 204
    lot.wait_until_served_by(1)
    assert (lot.states(), lot.model()["pinned"]) == ({1: "serving", 2: "retired"}, True)
    assert admin.put(f"{lot.path}/pin", json={"pinned": False}).status_code == 204
    assert not lot.model()["pinned"]

    marks = admin.get("/api/history", params={"camera": lot.camera["name"]}).json()["marks"]
    assert [mark["kind"] for mark in marks][-3:] == ["promotion", "promotion", "rollback"]


def test_an_old_approval_or_a_stale_pin_never_undoes_a_newer_choice(admin, lot):
    def post(number, action, **body):
        return admin.post(f"{lot.path}/versions/{number}/{action}", json=body or None).status_code

    lot.teach("occupied")
    eventually(lambda: lot.states() == {1: "serving", 2: "rejected", 3: "pending"})
    assert [post(3, "approve"), post(3, "approve"), post(9, "approve")] == [204, 204, 404]
    assert [post(2, "approve"), post(2, "serve"), post(1, "approve")] == [409] * 3
    stale = {"pinned": True, "based_on": {"serving": 1}}
    assert admin.put(f"{lot.path}/pin", json=stale).status_code == 409
    assert (lot.model()["serving"], lot.model()["pinned"]) == (3, False)

    assert post(1, "serve", based_on={"pinned": False}) == 204
    assert post(3, "serve", based_on={"pinned": False}) == 409
    assert [condition["version"] for condition in lot.model()["conditions"]] == [1]


def test_a_version_stops_waiting_once_a_newer_one_serves_without_approval(admin, lot):
    assert admin.patch(lot.camera["path"], json={"approve_first": False}).is_success
    lot.teach("occupied")
    eventually(lambda: lot.model()["serving"] > 2)
    assert lot.states()[2] == "rejected"


def test_a_damaged_version_is_refused_and_listed_as_such(server, admin, lot):
    key = server.store.models.version(lot.model()["model"], 2).weights_key
    harm_blob(server.store.blobs, key, "truncated")
    for reply in (
        admin.get(f"{lot.path}/versions/2/onnx"),
        admin.post(f"{lot.path}/versions/2/serve"),
    ):
        assert (reply.status_code, key in reply.json()["detail"]) == (404, True)
    assert lot.states() == {1: "serving", 2: "damaged"}

    [condition] = server.engine.running[
        lot.camera["name"]
    ].learning.conditions.bank.conditions.values()
    harm_blob(server.store.blobs, condition.image_key, "empty")
    assert admin.get(f"{lot.path}/conditions/{condition.number}/image").status_code == 404


def test_only_a_pending_version_can_be_rejected(admin, lot):
    replies = [admin.post(f"{lot.path}/versions/{number}/reject") for number in (1, 2, 3)]
    assert [reply.status_code for reply in replies] == [409, 204, 404]
    assert lot.states() == {1: "serving", 2: "rejected"}


def test_a_version_exports_as_onnx_and_its_condition_has_a_picture(admin, lot):
    onnx.checker.check_model(admin.get(f"{lot.path}/versions/1/onnx").content)
    [condition] = lot.model()["conditions"]
    picture = admin.get(f"{lot.path}/conditions/{condition['number']}/image")
    assert condition["active"]
    assert decode_jpeg(picture.content).any()
