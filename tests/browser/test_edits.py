"""Edits that could lose something: stale editors, slips, renames and removals."""

import pytest
from playwright.sync_api import expect

from driftline.domain.cameras import CameraSpec
from driftline.storage.store import Store
from tests.browser.conftest import TOKEN
from tests.browser.steps import button, forgive_picture_of, go
from tests.browser.touch import finger
from tests.support.served import data_folder
from tests.support.tiny_models import own_detector
from tests.support.waiting import eventually

DOOR = "/api/cameras/door"
YARD = {"name": "yard", "points": [[0.1, 0.5], [0.4, 0.5], [0.4, 0.9], [0.1, 0.9]]}
MASK = [[0.612345678, 0], [1, 0], [1, 0.3]]
HOOK = {"name": "hook", "url": "http://127.0.0.1:9/", "enabled": False}
OPEN_REGIONS = """async (camera) =>
    (await import('/static/js/parts/regions.js')).regionsDialog(camera)"""


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    folder = tmp_path_factory.mktemp("site")
    door = CameraSpec("door", "sample:empty", str(own_detector(folder)), 1, 20_000)
    with Store.open(data := data_folder(folder, model_cache)) as store:
        store.cameras.save(door)
    return data


@pytest.fixture
def page(visitor):
    """On the page of a cheap camera that runs through all these tests, with one zone."""
    visitor.goto("/")
    visitor.get_by_label("Access token").fill(TOKEN)
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("navigation")).to_be_visible()
    script = "async (request) => (await import('/static/js/api.js')).call(...request)"
    visitor.api = lambda *request: visitor.evaluate(script, list(request))
    visitor.api("PATCH", DOOR, {"layout": {"zones": [YARD]}, "regions": []})
    eventually(lambda: visitor.api("GET", DOOR)["size"])
    visitor.goto("/#/camera?camera=door")
    expect(visitor.locator(".player .shape-name")).to_have_text("yard")
    return visitor


def at(picture, x, y):
    box = picture.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def open_zones(page):
    button(page, "Zones and masks").click()
    expect(picture := page.get_by_label("The picture")).to_be_visible()
    return picture


def open_regions(page):
    """The button for this comes with a classifier, which would take seconds to load."""
    camera = eventually(lambda: (shown := page.api("GET", DOOR))["size"] and shown)
    page.evaluate(OPEN_REGIONS, camera)


def refused(page, status, message):
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(message)
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_in_viewport(ratio=1)
    eventually(lambda: page.evaluate("0") or page.errors)
    assert str(status) in page.errors.pop()[0]


def save(page):
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    return page.api("GET", DOOR)


def test_a_stale_editor_loses_neither_the_other_change_nor_its_own(page):
    page.set_viewport_size({"width": 1280, "height": 560})
    page.api("POST", "/api/destinations", HOOK | {"places": ["yard"]})
    open_zones(page)
    button(page, "yard").click()
    page.get_by_label("Name").fill("drive")
    page.get_by_label("The picture").press("Shift+ArrowRight")
    button(page, "Counting line").click()
    page.keyboard.press("Enter")
    theirs = {"name": "line 1", "start": [0, 0], "end": [1, 1]}
    layout = {"zones": [YARD | {"dwell_s": 9}], "lines": [theirs], "privacy": [MASK]}
    page.api("PATCH", DOOR, {"layout": layout})
    button(page, "Save").click()
    refused(page, 409, "Someone changed this camera")
    layout = save(page)["layout"]
    [zone] = layout["zones"]
    assert (zone["name"], zone["points"][0], zone["dwell_s"]) == ("drive", [0.15, 0.5], 9)
    lines = {line["name"]: line["start"] for line in layout["lines"]}
    assert lines == {"line 1": [0, 0], "line 1 (mine)": [0.5, 0.3]}
    assert layout["privacy"] == [MASK]
    assert page.api("GET", "/api/destinations")[0]["places"] == ["drive"]

    open_zones(page)
    button(page, "drive").click()
    button(page, "Delete").click()
    button(page, "Save").click()
    expect(page.get_by_role("dialog", name="Saved")).to_contain_text("'drive', which is gone")
    page.keyboard.press("Escape")
    page.api("DELETE", "/api/destinations/hook")

    bays = [{"name": name, "box": [x, 0, x + 9, 9]} for name, x in [("a", 0), ("b", 20)]]
    page.api("PATCH", DOOR, {"regions": bays})
    open_regions(page)
    page.get_by_label("Region name").first.fill("gate")
    page.api("PATCH", DOOR, {"regions": [bays[0], {"name": "c", "box": [40, 0, 49, 9]}]})
    button(page, "Save").click()
    refused(page, 409, "Someone changed this camera")
    assert [region["name"] for region in save(page)["regions"]] == ["gate", "c"]


def test_nothing_drawn_is_discarded_unasked_and_back_only_closes_the_dialog(page):
    address = page.url
    open_zones(page)
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.url == address

    picture = open_zones(page)
    button(page, "Privacy mask").click()
    for corner in [(0.6, 0.1), (0.9, 0.1), (0.9, 0.4)]:
        page.mouse.click(*at(picture, *corner))
    button(page, "Zone").click()
    shapes = page.get_by_role("list", name="Shapes").get_by_role("listitem")
    expect(shapes).to_have_text(["yard", "Privacy mask"])
    page.keyboard.press("Escape")
    question = page.get_by_role("dialog", name="Discard your changes?")
    for leave in (
        lambda: page.keyboard.press("Escape"),
        button(page, "Cancel").click,
        page.go_back,
        lambda: page.evaluate("location.hash = '#/cameras'"),
    ):
        leave()
        button(question, "Keep editing").click()
        expect(shapes).to_have_count(2)
        assert page.url == address
    page.go_back()
    button(question, "Discard").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (page.url, page.api("GET", DOOR)["layout"]["privacy"]) == (address, [])

    button(page, "Teach from this picture").click()
    button(page, "Draw by keyboard").click()
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    button(page, "Close").click()
    button(question, "Discard").click()

    button(page, "Choose").click()
    page.get_by_role("checkbox", name="patch").uncheck()
    page.keyboard.press("Escape")
    button(question, "Discard").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.api("GET", DOOR)["looks_for"] == ["patch"]


def test_cancel_takes_back_a_slow_new_token_and_says_when_it_is_too_late(page):
    held = []
    page.route(
        "**/api/**",
        lambda route: held.append(route) if route.request.post_data else route.continue_(),
    )

    def cancel(confirm):
        button(page, confirm).click()
        eventually(lambda: page.evaluate("0") or held)
        button(page, "Cancel").click()
        held.pop().continue_()

    open_zones(page)
    button(page, "Ignore mask").click()
    page.keyboard.press("Enter")
    cancel("Save")
    expect(page.get_by_text("It was too late to cancel that.")).to_be_visible()

    go(page, "Access")
    button(page, "New token").click()
    page.get_by_label("Name").fill("slow")
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        cancel("Create")
    assert "slow" not in [token["name"] for token in page.api("GET", "/api/tokens")]
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_on_a_phone_a_swipe_changes_nothing_and_a_refusal_is_in_view(page):
    page.set_viewport_size({"width": 390, "height": 600})
    draw = finger(page)

    def touch(target, *path):
        draw(*(at(target, *point) for point in path))

    def is_armed_by_a_tap():
        touch(button(page, "New region"), (0.5, 0.5))
        return page.locator(".boxes.armed").is_visible()

    swipe = (0.3, 0.8), (0.3, 0.7), (0.35, 0.5)
    picture = open_zones(page)
    touch(picture, *swipe)
    touch(picture, (0.3, 0.8))
    page.get_by_label("Name").fill("y" * 300)
    button(page, "Save").click()
    refused(page, 422, "name")
    expect(page.get_by_role("dialog").get_by_role("alert")).not_to_contain_text("layout")
    page.get_by_label("Name").fill("lawn")
    assert save(page)["layout"]["zones"][0]["points"] == YARD["points"]

    picture = open_zones(page)
    touch(picture, (0.3, 0.8))
    expect(page.get_by_label("Name")).to_have_value("lawn")
    touch(picture, *swipe)
    assert save(page)["layout"]["zones"][0]["points"][0] == pytest.approx([0.15, 0.2], abs=0.01)

    open_regions(page)
    touch(page.locator(".boxes"), *swipe)
    eventually(is_armed_by_a_tap)  # One that comes while a swipe still glides only stops that.
    touch(page.locator(".boxes"), *swipe)
    assert len(save(page)["regions"]) == 1


def test_saving_shapes_leaves_the_camera_connected_and_removing_it_keeps_them(page):
    def seconds():
        return page.api("POST", f"{DOOR}/pictures", {})["time"]

    eventually(lambda: seconds() > 3)
    open_zones(page)
    button(page, "Privacy mask").click()
    page.keyboard.press("Enter")
    drawn = save(page)
    assert drawn["state"] == "live"
    eventually(lambda: page.api("GET", DOOR)["frames"]["on_time"] > drawn["frames"]["on_time"])
    assert seconds() > 3  # Its clock would have started again.

    button(page, "Remove").click()
    expect(page.get_by_role("dialog")).to_contain_text("Its zones, masks")
    button(page.get_by_role("dialog"), "Remove").click()
    expect(button(page, "Purge")).to_be_visible()
    again = {"name": "door", "source": "sample:empty", "paused": True}
    assert page.api("POST", "/api/cameras", again)["layout"] == drawn["layout"]
    page.api("POST", f"{DOOR}/purge")
    assert page.api("POST", "/api/cameras", again)["layout"]["privacy"] == []
    forgive_picture_of(page, "door")
