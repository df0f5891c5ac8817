"""Visits, the overview's answers and the events' figures, on stored rows with no camera running."""

import csv
import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from driftline.domain.cameras import CameraSpec
from driftline.domain.clips import Clip
from driftline.domain.events import EventKind
from driftline.storage.store import Store
from tests.browser.conftest import TIME_ZONE
from tests.browser.steps import HOSTILE, button, go
from tests.support.clips import pattern_clip
from tests.support.events import event
from tests.support.served import data_folder

NOW = time.time()
TODAY = datetime.now(ZoneInfo(TIME_ZONE)).replace(hour=0, minute=0, second=0, microsecond=0)
LAST_NIGHT = TODAY.timestamp() - 60
NINE = TODAY.timestamp() - 3 * 86_400 + 9 * 3600
"""Nine in the morning, three days ago."""
PICTURED = {"camera": "spare", "snapshot_key": "events/a"}
CAR = event(NOW - 600, **PICTURED)
WALKER = event(NOW - 590, "person", **PICTURED)
ZONE = {"kind": EventKind.ZONE, "place": HOSTILE}

SECOND_CLICK = """(dialog) => new MutationObserver((_, observer) => {
    if (dialog.ariaLabel !== 'A truck') return;
    observer.disconnect();
    const click = new MouseEvent('click', { detail: 2 });
    setTimeout(() => dialog.querySelector('[aria-keyshortcuts=d]').dispatchEvent(click));
}).observe(dialog, { attributeFilter: ['aria-label'] })"""
"""The rest of a double click on Dismiss, which lands once the next visit is shown."""


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    scratch = tmp_path_factory.mktemp("site")
    folder = data_folder(scratch, model_cache)
    recent = [CAR, WALKER, event(NOW - 588, "person", **PICTURED, **ZONE, track=WALKER.track)]
    recent += [event(NOW - 900, "truck", **PICTURED), event(NOW - 1200, "bus", **PICTURED)]
    road = [event(NINE + minute * 60 + 30, camera="road") for minute in range(120)]
    road += [event(each.at + 1, camera="road", track=each.track, **ZONE) for each in road[::10]]
    night = [event(LAST_NIGHT - hours * 3600, camera="yard") for hours in (0, 7)]
    picture = cv2.imencode(".jpg", np.full((240, 320, 3), 90, np.uint8))[1].tobytes()
    mp4 = pattern_clip(scratch / "a.mp4", seconds=12, options="-movflags faststart").read_bytes()
    with Store.open(folder) as store:
        store.cameras.save(CameraSpec("spare", "sample:day", "traffic", paused=True))
        store.events.save(recent + road + night, snapshots={"events/a": picture})
        for name, at in (("first", CAR.at - 5), ("second", CAR.at + 7)):
            store.clips.save(Clip(name, "spare", at, at + 12), mp4)
    return folder


def cards(page):
    return page.get_by_role("list", name="Visits", exact=True).get_by_role("listitem")


def test_a_visit_is_one_card_whose_clips_play_and_keys_dismiss_and_correct(page):
    page.goto("/#/review?camera=spare")
    expect(cards(page)).to_contain_text([f"A person and a car{HOSTILE}", "A truck", "A bus"])
    page.keyboard.press("n")
    dialog = page.get_by_role("dialog")
    video = dialog.locator("video")
    expect(video).to_have_js_property("videoWidth", 320)
    assert page.url.endswith(f"#/review?visit={CAR.id}")
    button(dialog, "person").click()
    expect(video).to_have_attribute("src", "/api/clips/second")
    button(dialog, "car").click()
    expect(video).to_have_attribute("src", "/api/clips/first")
    video.evaluate("video => video.currentTime = 11.8")
    expect(video).to_have_attribute("src", "/api/clips/second")

    page.keyboard.press("w")
    expect(dialog.locator(".box")).to_be_visible()
    button(dialog, "bus").click()
    expect(dialog.get_by_role("heading", level=2)).to_have_text("A person and a bus")
    button(dialog, "Undo").click()
    expect(dialog.get_by_role("heading", level=2)).to_have_text("A person and a car")
    dialog.evaluate(SECOND_CLICK)
    for key, title in [("d", "A truck"), ("n", "A bus"), ("p", "A truck")]:
        page.keyboard.press(key)
        expect(dialog.get_by_role("heading", level=2)).to_have_text(title)
    expect(dialog).to_contain_text("There is no clip of this.")
    page.go_back()
    expect(dialog).to_have_count(0)
    expect(page.get_by_label("Camera")).to_have_value("spare")
    expect(cards(page)).to_contain_text(["Reviewed", "New", "New"])
    page.get_by_label("Hide reviewed").check()
    expect(cards(page)).to_have_count(2)
    button(page, "Dismiss these 2").click()
    expect(page.get_by_role("main")).to_contain_text("3 visits · all reviewed")

    page.goto(f"/#/review?visit={CAR.id}&event={WALKER.id}")
    expect(button(dialog, "person")).to_have_attribute("aria-pressed", "true")
    expect(video).to_have_attribute("src", "/api/clips/second")
    page.keyboard.press("Escape")
    page.goto("/#/review?camera=yard&span=all")
    expect(cards(page)).to_have_count(2)
    page.get_by_label("Time").select_option("Last night")
    expect(cards(page)).to_have_count(1)
    assert page.locator("[onerror]").count() == 0


def test_next_turns_the_page_even_if_a_poll_overtakes_its_request(page):
    script = """async () => {
        const { pagedList } = await import('/static/js/parts/paged-list.js');
        const answers = [];
        const list = pagedList({
            signal: AbortSignal.abort(),
            fetchPage: (id = 'new') =>
                new Promise((give) => answers.push(() => give({ items: [{ id }], next: 'old' }))),
            tile: ({ id }) => id,
        });
        const opened = list.restart();
        answers[0]();
        await opened;
        const next = list.neighbour('new', 1);
        list.update({});
        answers[1]();
        setTimeout(answers[2]);
        return next;
    }"""
    assert page.evaluate(script) == {"id": "old"}


def test_the_chart_the_list_and_the_export_have_one_total_and_typing_keeps_the_range(page):
    page.goto(f"/#/events?camera=road&since={NINE + 45 * 60}&until={NINE + 105 * 60}")
    expect(page.get_by_label("Total")).to_have_text("66 events")
    expect(page.get_by_role("main")).to_contain_text("66 in all")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 66
    for number in (2, 3):
        button(page, "Older").click()
        expect(page.locator(".pager")).to_contain_text(f"Page {number}")
    expect(page.get_by_role("list", name="Events").get_by_role("listitem")).to_have_count(66 - 48)

    start = page.get_by_label("From").input_value()
    page.get_by_label("To", exact=True).fill("2020-01-01T10:00")
    expect(page.get_by_text("“From” is later than “To”.").last).to_be_visible()
    page.get_by_label("To", exact=True).fill(f"{start[:11]}09:50")
    expect(page.get_by_label("Total")).to_have_text("5 events")
    expect(page.get_by_label("From")).to_have_value(start)
    page.get_by_label("Time").select_option("Last hour")
    page.get_by_label("Camera").select_option("spare")
    expect(page.get_by_label("Total")).to_have_text("5 events")


def test_tiles_keep_still_under_a_finger_and_back_closes_only_the_event(page):
    go(page, "Events")
    page.get_by_label("Camera").select_option("spare")
    tiles = page.get_by_role("list", name="Events").get_by_role("listitem")
    expect(tiles).to_have_count(5)
    tiles.first.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_label("Camera")).to_have_value("spare")

    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur(), scrollTo(0, 0)")
    page.get_by_role("main").dispatch_event("pointerdown", {"pointerType": "touch"})
    listed = page.api("GET", "/api/events?camera=spare")
    listed["events"].insert(
        0, listed["events"][0] | {"id": "new", "text": "News", "snapshot": None}
    )
    page.route("**/api/events?*", lambda route: route.fulfill(json=listed))
    expect(button(page, "1 new event")).to_be_visible()
    assert tiles.count() == 5
    button(page, "1 new event").click()
    expect(tiles.first).to_contain_text("News")


def test_the_overview_answers_three_questions_and_stays_current_over_seven_days(page):
    watching = page.get_by_role("region", name="Is every camera watching?")
    expect(watching).to_contain_text(re.compile("No.*spare is paused.*Nobody is alerted"))
    better = page.get_by_role("region", name="Is it getting better?")
    expect(better).to_contain_text("Too early to say")
    expect(page.get_by_role("region", name="What happened?")).to_contain_text("Last night: ")
    page.get_by_role("list", name="Latest visits").get_by_text("A truck").click()
    expect(page.get_by_role("dialog", name="A truck")).to_be_visible()
    page.keyboard.press("Escape")

    with page.expect_response("**/api/history?seconds=604800"):
        button(page, "7 days").click()
    step = {"at": NOW, "frames": {"on_time": 3, "late": 1}, "p50_ms": 20, "p99_ms": 77}
    history = {"steps": [step], "series": [], "marks": []}
    page.route("**/api/history*", lambda route: route.fulfill(json=history))
    score = {"count": 90, "low": 0.5, "high": 0.9, "measure": "agreement"}
    version = {"number": 2, "parent": 1, "state": "serving", "created_at": NOW, "change": "better"}
    version |= {"before": score | {"value": 0.6}, "after": score | {"value": 0.8}}
    models = [{"camera": "spare", "stage": "detect", "versions": [version], "conditions": []}]
    page.route("**/api/models*", lambda route: route.fulfill(json=models))
    expect(page.locator(".stats")).to_contain_text(re.compile("7 days75%.*77 ms"))
    expect(better).to_contain_text(re.compile("Yes.*80%, up from 60%"))
    version["change"] = "unclear"
    expect(better).to_contain_text("No clear change")

    camera = page.api("GET", "/api/cameras/spare") | {"state": "live", "frame_age_s": 0.1}
    page.route("**/api/cameras", lambda route: route.fulfill(json=[camera]))
    expect(watching).to_contain_text("Yes")
    camera["fault"] = "covered"
    expect(watching).to_contain_text(re.compile("No.*its picture is covered"))
    expect(page.locator(".pill.dotted")).to_have_text("Blind")
    page.unroute("**/api/cameras")
