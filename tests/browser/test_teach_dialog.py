"""Slips in the teaching dialog, on an event of a paused camera."""

import time

import pytest
from playwright.sync_api import expect

from driftline.domain.events import Event, EventKind, new_id
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.store import Store
from tests.browser.steps import button, go
from tests.browser.touch import finger
from tests.support.served import data_folder

NOW = time.time()
SEEN = {"box": (0.4, 0.4, 0.5, 0.8), "snapshot_key": "events/a.jpg"}
PERSON = Event(new_id(NOW), "door", EventKind.OBJECT, NOW, "A person appeared", "person", **SEEN)


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    folder = data_folder(tmp_path_factory.mktemp("site"), model_cache)
    snapshot = encode_jpeg(SampleScene(condition="day").render(10).rgb)
    with Store.open(folder) as store:
        store.events.save([PERSON], snapshots={PERSON.snapshot_key: snapshot})
    return folder


def test_the_choices_follow_the_box_and_a_misspelt_lesson_is_undone(page):
    camera = {"name": "door", "source": "sample:day", "pipeline": "traffic", "paused": True}
    page.api("POST", "/api/cameras", camera)
    page.api("PATCH", "/api/cameras/door", {"looks_for": ["vehicle", "person"]})
    page.reload()
    go(page, "Events")
    page.locator(".event").get_by_text(PERSON.text).click()
    button(page, "Teach from this picture").click()
    dialog = page.get_by_role("dialog", name="Teach door")
    stage = dialog.get_by_role("combobox", name="Stage")
    expect(dialog.get_by_role("combobox", name="It tells apart each")).to_have_value("person")
    stage.select_option("type")
    expect(dialog).to_contain_text("This also teaches that it is vehicle.")

    stage.select_option(label="A new stage of my own…")
    dialog.locator("[name=newStage]").fill("rloe")
    dialog.locator("[name=name]").fill("courier")
    button(dialog, "Teach").click()
    expect(dialog).to_contain_text("Saved as courier.")
    assert [(x["name"], x["subject"]) for x in page.api("GET", "/api/lessons")] == [
        ("rloe", "person")
    ]
    button(dialog, "Undo").click()
    expect(dialog).not_to_contain_text("Saved as")
    assert page.api("GET", "/api/lessons") == []

    area = dialog.locator(".boxes").bounding_box()
    page.mouse.click(area["x"] + 0.45 * area["width"], area["y"] + 0.6 * area["height"])
    button(dialog, "Not an object").click()
    expect(dialog).to_contain_text("Saved as not an object.")
    labels = page.api("GET", "/api/labels?camera=door")["samples"]
    assert [sample["label"] for sample in labels] == ["not an object"]

    touch = finger(page)
    stroke = [(area["x"] + step, area["y"] + step) for step in (20, 60, 100)]
    touch(*stroke)
    expect(button(dialog, "The box")).to_have_count(0)
    button(dialog, "Draw a box").click()
    touch(*stroke)
    expect(button(dialog, "The box")).to_be_visible()
