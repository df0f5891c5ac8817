import csv
import re
import time
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from driftline.domain.events import Event, EventKind, new_id, worded
from driftline.storage.store import Store
from tests.browser.steps import HOSTILE, button, go, open_camera
from tests.support.engines import NAME, copy_of

ROAD = {"name": NAME, "source": "sample:day?seed=0", "pipeline": "traffic", "slo_ms": 20_000}
TWO_DAYS_AGO = time.time() - 2 * 86_400
PEOPLE, TRUCKS = 30, 5


@pytest.fixture(scope="module")
def data(first_day, tmp_path_factory):
    """A camera that has learned its road, and the older events of one that has been removed."""
    folder = copy_of(first_day[0], tmp_path_factory.mktemp("site") / "data")
    crossing = {"kind": EventKind.LINE, "label": "vehicle", "attributes": {"type": "truck"}}
    sorts = [{"kind": EventKind.OBJECT, "label": "person"}] * PEOPLE
    sorts += [crossing | {"place": HOSTILE, "direction": way} for way in ["in"] * TRUCKS + ["out"]]
    seen = {"camera": HOSTILE, "text": "", "box": (0.25, 0.5, 0.75, 1), "snapshot_key": "events/a"}
    sorts += [{"kind": EventKind.OBJECT, "label": "animal", "confirmed": False}]
    times = [TWO_DAYS_AGO + 60 * index for index in range(len(sorts))]
    events = [
        worded(Event(id=new_id(at), at=at, **seen, **sort))
        for at, sort in zip(times, sorts, strict=True)
    ]
    picture = cv2.imencode(".jpg", np.full((360, 640, 3), 90, np.uint8))[1].tobytes()
    with Store.open(folder) as store:
        store.events.save(events, snapshots={"events/a": picture})
    return folder


def open_editor(page):
    """Gives the function from a part of the picture to a place on the screen."""
    button(page, "Zones and masks").click()

    def at(x, y):
        box = page.get_by_label("The picture").bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    return at


def save(page):
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    return page.api("GET", f"/api/cameras/{NAME}")["layout"]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def near(points):
    return pytest.approx(np.array(points), abs=0.01)


def test_shapes_are_drawn_and_changed_by_mouse_keyboard_and_touch(page):
    page.api("POST", "/api/cameras", ROAD)
    open_camera(page, NAME)
    at = open_editor(page)
    button(page, "Zone").click()
    for corner in [(0.1, 0.6), (0.4, 0.6), (0.4, 0.9), (0.1, 0.6)]:
        page.mouse.click(*at(*corner))
    drag(page, at(0.35, 0.65), at(0.45, 0.65))
    drag(page, at(0.35, 0.75), at(0.2, 0.9))  # The dot halfway along the last edge.
    page.get_by_label("Name").fill(HOSTILE)
    page.get_by_label("truck", exact=True).check()
    page.get_by_label("Dwell time").fill("30")

    button(page, "Counting line").press("Enter")
    press(page, "Enter", "Shift+ArrowRight", "Tab", "Shift+ArrowUp", "Escape")
    button(page, "Ignore mask").press("Enter")
    press(page, "Enter", "Tab", "Delete")
    layout = save(page)
    [zone], [line], [ignored] = layout["zones"], layout["lines"], layout["ignore"]
    assert zone["points"] == near([(0.2, 0.6), (0.5, 0.6), (0.5, 0.9), (0.2, 0.9)])
    assert (zone["name"], zone["labels"], zone["dwell_s"]) == (HOSTILE, ["truck"], 30)
    assert [line["start"], line["end"]] == near([(0.55, 0.25), (0.55, 0.7)])
    assert ignored == near([(0.65, 0.3), (0.65, 0.7), (0.35, 0.7)])
    expect(page.locator(".player .shape-name")).to_have_text([HOSTILE, "line 1"])

    page.set_viewport_size({"width": 360, "height": 740})
    at = open_editor(page)
    button(page, "Privacy mask").click()
    screen = page.context.new_cdp_session(page)
    # The finger leaves the picture, and the mask ends at its edge.
    for kind, *point in [("Start", 0.2, 0.3), ("Move", 0.1, 0.2), ("Move", -0.05, -0.05), ("End",)]:
        fingers = [dict(zip("xy", at(*point), strict=True))] if point else []
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    button(page, "Ignore mask").last.click()
    button(page, "Delete").click()
    layout = save(page)
    assert layout["privacy"] == near([[(0.2, 0.3), (0, 0.3), (0, 0), (0.2, 0)]])
    assert (layout["zones"], layout["lines"], layout["ignore"]) == ([zone], [line], [])


def test_a_drawn_line_counts_the_way_of_its_arrow_and_a_correction_becomes_a_label(page):
    page.api("POST", "/api/cameras", ROAD)
    open_camera(page, NAME)
    at = open_editor(page)
    button(page, "Counting line").click()
    drag(page, at(0.5, 0.98), at(0.5, 0.8))  # Across the near lane, which drives to the left.
    page.get_by_label("Name").fill("gate")
    ways = page.get_by_label("The picture").locator(".shape-way").all()
    leftward = min(ways, key=lambda way: way.bounding_box()["x"]).inner_text()
    save(page)

    page.goto(f"/#/events?camera={NAME}&place=gate")
    tile = page.get_by_role("list", name="Events").get_by_role("button").last
    expect(tile).to_contain_text(f"crossed the gate ({leftward})")
    expect(page.get_by_label("Today")).to_contain_text(re.compile(r"\d+ vehicles?.*gate"))
    page.api("PATCH", f"/api/cameras/{NAME}", {"paused": True})
    tile.click()
    button(page, "This is wrong").click()
    button(page, "not an object").click()
    expect(page.get_by_role("dialog")).to_contain_text("no longer counted")
    expect(tile).to_contain_text("Not an object")
    events = page.api("GET", f"/api/events?camera={NAME}&place=gate")["events"]
    assert events[-1]["dismissed"]
    button(page, "Undo").click()
    expect(tile).not_to_contain_text("Not an object")

    button(page, "This is wrong").click()
    answer = page.locator(".answers button").first
    label = answer.inner_text()
    answer.click()
    expect(tile).to_contain_text(f"A {label} crossed")
    export = f"/api/cameras/{NAME}/labels?format=folders"
    files = page.evaluate("async (path) => (await fetch(path)).text()", export)
    assert f"type/{label}/" in files


def test_events_are_filtered_paged_counted_and_exported(page):
    page.goto(f"/#/events?camera={quote(HOSTILE, safe='')}")
    button(page, "Look at any time").click()
    tiles = page.get_by_role("list", name="Events").get_by_role("listitem")
    expect(tiles).to_have_count(24)
    by_kind = f"Line crossed: {TRUCKS + 1}; Object seen: {PEOPLE}"
    expect(page.locator(".chart")).to_have_attribute("aria-label", by_kind)
    page.get_by_label("Kind").select_option("object")
    expect(page.locator(".chart")).to_have_attribute("aria-label", f"person: {PEOPLE}")
    page.go_back()
    page.get_by_label("Show unconfirmed").check()
    expect(tiles.first).to_contain_text(re.compile("An animal appeared.*Unconfirmed"))
    page.go_back()
    expect(page.get_by_label("Show unconfirmed")).not_to_be_checked()
    expect(tiles.first).to_contain_text("A truck crossed")
    button(page, "Older").click()
    expect(tiles).to_have_count(PEOPLE + TRUCKS + 1 - 24)
    expect(button(page, "Older")).to_be_disabled()

    page.get_by_label("Place").select_option(HOSTILE)
    expect(page.locator(".chart")).to_have_attribute("aria-label", f"in: {TRUCKS}; out: 1")
    page.get_by_label("Direction").select_option("in")
    page.reload()
    expect(tiles).to_have_count(TRUCKS)
    expect(page.get_by_label("Direction")).to_have_value("in")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["direction"] for row in csv.DictReader(file)] == ["in"] * TRUCKS
    page.go_back()
    expect(tiles).to_have_count(TRUCKS + 1)

    page.set_viewport_size({"width": 360, "height": 740})
    tiles.first.get_by_role("button").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("img")).to_have_js_property("naturalWidth", 640)
    picture, box = dialog.get_by_role("img").bounding_box(), dialog.locator(".box").bounding_box()
    assert box["x"] == pytest.approx(picture["x"] + picture["width"] / 4, abs=1)
    assert box["height"] == pytest.approx(picture["height"] / 2, abs=1)
    assert page.locator("[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    button(dialog, "Close").click()
    go(page, "Events")
    expect(page.get_by_label("Time")).to_have_value("")
