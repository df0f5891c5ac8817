"""The Label page, on questions that wait for a paused camera."""

import time
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

from driftline.domain.samples import Answer, MarkedBox, Reason, SampleKind
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.store import Store
from tests.browser.conftest import URL
from tests.browser.steps import button, go
from tests.browser.touch import finger
from tests.support.label_files import BOX, coco_file, picture, zipped
from tests.support.questions import question
from tests.support.served import data_folder
from tests.support.waiting import eventually

ASKED = (100, 100, 200, 160)
OTHER = MarkedBox((400, 200, 500, 280), "vehicle")
CROP = question(asked_at=time.time(), height=360, box=ASKED, boxes=(OTHER,))
MISSED = replace(CROP, stage="detect", reason=Reason.MISSED, guess="vehicle")
FRAME = replace(CROP, stage="detect", kind=SampleKind.FRAME, box=None, guess=None)
LOOKS = np.array([0.6, 0.8], np.float16).tobytes()
QUESTIONS = {
    "keys": [MISSED, replace(CROP, guess="bus"), replace(CROP, guess=None), FRAME],
    "touch": [MISSED, CROP, CROP],
    "shared": [CROP] * 8,
    "phone": [FRAME, CROP],
    "cut": [replace(CROP, features=LOOKS)] * 2,
    "grid": [replace(CROP, features=LOOKS)] * 5,
}


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    folder = data_folder(tmp_path_factory.mktemp("site"), model_cache)
    with Store.open(folder) as store:
        store.blobs.put(CROP.image_key, encode_jpeg(SampleScene(condition="day").render(10).rgb))
        for camera, questions in QUESTIONS.items():
            for place, asked in enumerate(questions):
                store.samples.add(replace(asked, camera=camera, priority=-place))
        store.samples.add_all([(replace(CROP, camera="library"), Answer("car"))] * 50)
        store.samples.add(replace(CROP, camera="stale"), Answer("car"))
        imported = replace(CROP, camera="library", reason=Reason.IMPORTED)
        store.samples.add_all([(imported, Answer("truck"))] * 2)
    return folder


def open_label_page(page, camera, view="queue"):
    page.api("POST", "/api/cameras", {"name": camera, "source": "sample:day", "paused": True})
    page.goto(f"/#/label?camera={camera}&view={view}")
    page.reload()


def labels(page, camera):
    return page.api("GET", f"/api/labels?camera={camera}")["samples"][::-1]


def on_screen(page, x, y):
    frame = page.get_by_alt_text("The whole frame").bounding_box()
    return frame["x"] + x / 640 * frame["width"], frame["y"] + y / 360 * frame["height"]


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_one_key_answers_and_boxes_are_mended_by_keyboard_and_mouse(page):
    open_label_page(page, "keys")
    expect(page.get_by_text("missed or boxed badly")).to_be_visible()
    press(page, "m", "ArrowRight", "Shift+ArrowDown", "3")
    expect(page.locator(".answers")).to_contain_text("Is it bus?")
    drag(page, (450, 240), (470, 240))
    press(page, "Enter")
    expect(page.locator(".answers .guessed")).to_contain_text("as before")
    press(page, "Enter")
    expect(page.get_by_text("Are these boxes right?")).to_be_visible()
    drag(page, (20, 20), (80, 60))
    page.mouse.click(*on_screen(page, 450, 240))
    drag(page, (502, 282), (542, 302))
    button(page, "Done: 1 missed, 1 adjusted").click()
    expect(page.get_by_text("4 labels in the library")).to_be_visible()

    missed, guessed, unguessed, frame = labels(page, "keys")
    assert (missed["label_kind"], missed["box"]) == ("truck", [104, 100, 204, 164])
    assert (guessed["label"], guessed["wrong"], unguessed["label"]) == ("bus", [0], "bus")
    assert guessed["missed"][0]["box"] == pytest.approx([420, 200, 520, 280], abs=1)
    mended, drawn = frame["missed"]
    assert (frame["wrong"], drawn["kind"]) == ([0], "bus")
    assert mended["box"] == pytest.approx([400, 200, 540, 300], abs=1)


def test_a_finger_scrolls_unless_it_mends_or_draws_and_a_double_tap_answers_once(page):
    page.set_viewport_size({"width": 390, "height": 1100})
    touch = finger(page)

    def swipe(*points):
        touch(*(on_screen(page, *point) for point in points))

    open_label_page(page, "touch")
    swipe((300, 20), (340, 60), (380, 100))
    swipe((150, 130), (150, 170), (150, 210))
    swipe((150, 130))
    expect(button(page, "The box in question")).to_have_attribute("aria-pressed", "true")
    swipe((150, 130), (190, 130), (230, 130))
    button(page, "Draw a box").click()
    swipe((20, 250), (60, 290), (100, 330))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    double_tap = """() => [1, 2].forEach(() => document.querySelector(".yes")
        .dispatchEvent(new PointerEvent("click", {pointerType: "touch", detail: 1})))"""
    page.wait_for_timeout(550)
    page.evaluate(double_tap)
    expect(page.get_by_text("1 label in the library")).to_be_visible()
    [sample] = labels(page, "touch")
    assert sample["box"] == pytest.approx([180, 100, 280, 160], abs=2)
    assert [drawn["box"] for drawn in sample["missed"]] == [
        pytest.approx([20, 250, 100, 330], abs=2)
    ]


def test_two_browsers_or_tabs_get_different_samples_and_an_undo_outlasts_a_cut(page, browser):
    open_label_page(page, "shared")
    mine = page.locator("[data-sample]").get_attribute("data-sample")
    # Like a duplicated tab, it starts with a copy of this one's session storage.
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    with opened.value as copy:
        assert copy.locator("[data-sample]").get_attribute("data-sample") != mine
    with browser.new_context(base_url=URL, storage_state=page.context.storage_state()) as context:
        other = context.new_page()
        other.goto("/#/label?camera=shared")
        assert other.locator("[data-sample]").get_attribute("data-sample") != mine
    press(page, "2")
    expect(page.get_by_text("1 answer saved")).to_be_visible()
    page.route("**/api/labels", lambda route: route.abort(), times=1)
    press(page, "u")
    expect(page.get_by_text("will be sent")).to_be_visible()
    eventually(lambda: labels(page, "shared") == [])
    expect(page.locator("[data-sample]")).to_have_attribute("data-sample", mine)
    page.errors[:] = [error for error in page.errors if "ERR_FAILED" not in str(error)]


def test_on_a_phone_a_question_waits_for_its_picture_and_comes_into_view(page):
    page.set_viewport_size({"width": 390, "height": 480})
    page.route("**/api/samples/*/image", lambda route: None)
    open_label_page(page, "phone")
    expect(page.get_by_text("Loading the picture")).to_be_visible()
    press(page, "Enter")
    page.unroute("**/api/samples/*/image")
    expect(page.get_by_text("Are these boxes right?")).to_be_visible()
    assert labels(page, "phone") == []

    page.evaluate("scrollTo(0, 400)")
    press(page, "Enter")
    top = page.get_by_text("What is this?").bounding_box()["y"]
    assert page.locator("#top").bounding_box()["height"] <= top < 200
    for shown in (button(page, "Undo"), page.get_by_text("1 saved")):
        expect(shown).to_be_in_viewport()


def test_the_grids_answer_and_its_undo_are_sent_after_a_network_cut(page):
    open_label_page(page, "cut", "grid")
    expect(page.locator("[data-crop]")).to_have_count(2)
    page.route("**/api/labels", lambda route: route.abort(), times=1)
    press(page, "2")
    expect(page.get_by_text("will be sent")).to_be_visible()
    with page.expect_response(lambda reply: '"label":null' in (reply.request.post_data or "")):
        press(page, "u")
    expect(page.get_by_text("2 of 2 ticked")).to_be_visible()
    assert labels(page, "cut") == []
    page.errors[:] = [error for error in page.errors if "ERR_FAILED" not in str(error)]


def test_a_stale_library_neither_changes_nor_deletes_a_newer_label(page):
    page.set_viewport_size({"width": 390, "height": 600})
    open_label_page(page, "stale", "library")
    [sample] = labels(page, "stale")
    dialog = page.get_by_role("dialog")

    def is_refused_after(label, submit):
        page.api("PUT", f"/api/samples/{sample['id']}/label", {"label": label})
        button(dialog, submit).click()
        expect(dialog.get_by_text("Someone else has changed")).to_be_in_viewport(ratio=0.99)
        assert [each["label"] for each in labels(page, "stale")] == [label]
        press(page, "Escape")

    button(page, "Open car").click()
    is_refused_after("bus", "Not an object")
    for shown, newer, action in (("bus", "truck", "Change"), ("truck", "bus", "Delete")):
        page.get_by_label(f"Tick {shown}").check()
        button(page, action).click()
        is_refused_after(newer, action)
    page.errors[:] = [error for error in page.errors if "409" not in str(error)]


def test_similar_crops_are_labelled_with_one_key_and_taken_back_with_one(page):
    open_label_page(page, "grid", "grid")
    tiles = page.locator("[data-crop]")
    expect(tiles).to_have_count(5)
    odd = {int(tiles.nth(place).get_attribute("data-crop")) for place in (1, 4)}
    press(page, "ArrowRight", "ArrowRight", "Space")
    tiles.nth(4).click()
    expect(button(page, "Yes, all 3 are: car")).to_be_visible()
    press(page, "2")
    expect(tiles).to_have_count(2)
    saved = labels(page, "grid")
    assert [sample["label"] for sample in saved if sample["id"] not in odd] == ["truck"] * 3
    press(page, "u")
    expect(page.get_by_text("3 of 5 ticked")).to_be_visible()
    assert labels(page, "grid") == []


def test_the_library_pages_filters_changes_deletes_and_takes_an_import_back(page):
    open_label_page(page, "library", "library")
    expect(page.get_by_role("heading", name="52 labels")).to_be_visible()
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".crop-tile")).to_have_count(4)
    button(page, "Open car").first.click()
    press(page, "3")
    expect(page.get_by_role("link", name="bus 1")).to_be_visible()

    page.get_by_label("Tick car").first.check()
    button(page, "Change").click()
    page.get_by_label("New label").select_option("bus")
    button(page.get_by_role("dialog"), "Change").click()
    page.get_by_role("link", name="bus 2").click()
    expect(page.get_by_role("heading", name="2 labels", exact=True)).to_be_visible()
    button(page, "Tick all").click()
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    page.get_by_role("link", name="Show all").click()
    expect(page.get_by_role("heading", name="50 labels")).to_be_visible()

    button(page, "Take back").click()
    button(page.get_by_role("dialog"), "Take back").click()
    expect(page.get_by_role("heading", name="48 labels")).to_be_visible()
    assert {sample["label"] for sample in labels(page, "library")} == {"car"}


def test_an_import_says_what_it_skipped_and_learns_background_only_by_choice(page, tmp_path):
    labels = coco_file({"a.jpg": [("car", BOX)], "b.jpg": [], "c.jpg": []})
    pictures = {f"{name}.jpg": picture(seed) for seed, name in enumerate("abc")}
    (file := tmp_path / "labels.zip").write_bytes(zipped(pictures | {"a.json": labels}))
    go(page, "Label")
    for is_ticked, outcome in (
        (False, "Imported 1 label. Skipped 2 images without labels."),
        (True, "Imported 3 labels. Skipped 1 label that the camera already has."),
    ):
        button(page, "Import").click()
        page.get_by_label("ZIP file").set_input_files(file)
        page.get_by_label("Every object is boxed").set_checked(is_ticked)
        button(page, "Upload").click()
        expect(page.get_by_text(outcome)).to_be_visible()

    button(page, "Export").click()
    page.get_by_label("Format").select_option("yolo")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert len(ZipFile(download.value.path()).read("checked.txt").splitlines()) == 3
