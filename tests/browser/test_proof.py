"""The proof on the Label and Models pages, for a camera that needs no teacher."""

import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.store import Store
from tests.browser.steps import button, go
from tests.support.questions import question
from tests.support.served import data_folder
from tests.support.waiting import eventually

STAGE = "/api/cameras/lot/stages/occupancy"
VIEW = SampleScene(condition="day").render(10)
VEHICLE = tuple(VIEW.truth.boxes[VIEW.truth.visible == 1][0].tolist())
SKY = (20, 10, 120, 50)
ASKED = question(camera="lot", stage="occupancy", height=360, asked_at=time.time())
ANSWERS = [(VEHICLE, "occupied"), (SKY, "free"), (VEHICLE, "occupied"), (VEHICLE, "free")]


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    folder = data_folder(tmp_path_factory.mktemp("site"), model_cache)
    with Store.open(folder) as store:
        store.blobs.put(ASKED.image_key, encode_jpeg(VIEW.rgb))
        for box, label in ANSWERS:
            other = "free" if label == "occupied" else "occupied"
            store.samples.add(replace(ASKED, box=box, guess=other))
        for box in (VEHICLE, SKY) * 2:
            store.samples.add(replace(ASKED, camera="yard", box=box, guess=None))
    return folder


def test_the_page_says_what_is_fixed_and_lifts_what_holds_learning_back(page):
    def answer(*samples):
        for sample in samples:
            page.api("PUT", f"/api/samples/{sample}/label", {"label": ANSWERS[sample - 1][1]})

    regions = [{"name": "bay", "box": VEHICLE}]
    settings = {"pipeline": "parking", "regions": regions, "approve_first": True, "fps": 1}
    page.api("POST", "/api/cameras", {"name": "lot", "source": "sample:day", **settings})
    page.api("PUT", f"{STAGE}/pin", {"pinned": True})
    answer(1, 2)
    page.goto("/#/label?camera=lot")
    page.reload()
    proof = page.locator(".proof")
    expect(proof).to_contain_text("Fixed 0 of your 2 corrections; these 2 are still wrong")
    button(page, "Unpin").click()
    expect(proof).to_contain_text("Fixed 2 of your 2 corrections.")

    answer(3, 4)
    expect(proof).to_contain_text("Fixed 3 of your 4 corrections; this one is still wrong")
    expect(page.get_by_text("waits for approval")).to_be_visible()
    page.goto("/#/models?camera=lot")
    told = "You said “free”. The model says “occupied”."
    button(page, told).click()
    expect(page.get_by_role("dialog", name=told).get_by_role("img")).to_be_visible()
    button(page, "Close").click()
    button(page, "Approve").click()
    expect(proof).not_to_contain_text("v1 is in use")


def test_a_stale_models_page_undoes_nothing_and_only_versions_in_use_are_named(page):
    def model():
        return page.api("GET", "/api/models?camera=yard&versions=9")[0]

    def teach(sample, label):
        page.api("PUT", f"/api/samples/{sample}/label", {"label": label})

    def approve(number):
        eventually(lambda: model()["versions"][0]["number"] == number)
        page.api("POST", f"/api/cameras/yard/stages/occupancy/versions/{number}/approve")

    regions = [{"name": "bay", "box": VEHICLE}]
    settings = {"pipeline": "parking", "regions": regions, "approve_first": True, "fps": 1}
    page.api("POST", "/api/cameras", {"name": "yard", "source": "sample:day", **settings})
    teach(5, "occupied")
    teach(6, "free")
    eventually(lambda: model()["serving"] == 1)
    teach(7, "occupied")
    eventually(lambda: len(model()["versions"]) == 2)
    stale = [model()]
    page.route("**/api/models?camera=yard", lambda route: route.fulfill(json=stale))
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto("/#/models?camera=yard")
    page.reload()
    approve(2)
    teach(8, "free")
    approve(3)

    button(page, "Approve").click()
    expect(page.get_by_text("Version 2 no longer waits")).to_be_in_viewport()
    button(page, "Pin").click()
    expect(page.get_by_text("It now uses version 3")).to_be_in_viewport()
    assert (model()["serving"], model()["pinned"]) == (3, False)
    page.errors[:] = [error for error in page.errors if "409" not in str(error)]

    page.unroute("**/api/models?camera=yard")
    expect(page.locator(".condition")).to_contain_text("occupancy: v3")
    button(page.locator(".version[data-key='1']"), "Roll back to this").click()
    button(page, "Roll back").click()
    expect(page.locator(".condition")).to_contain_text("occupancy: v1, pinned")
    go(page, "Label")
    page.get_by_label("Camera").select_option("yard")
    expect(page.locator(".proof")).to_contain_text("v1 is in use")
    expect(page.get_by_role("main")).not_to_contain_text("v3")
