import time

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from driftline.domain.samples import Answer
from driftline.storage.store import Store
from driftline.storage.tables import clock_periods
from tests.browser.steps import HOSTILE, button, go
from tests.support.events import event
from tests.support.questions import question
from tests.support.served import data_folder
from tests.support.stored import DAY
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def data(tmp_path_factory, model_cache):
    """A site that last ran 40 days ago, with the label of a camera that had been removed."""
    folder, then = data_folder(tmp_path_factory.mktemp("site"), model_cache), time.time() - 40 * DAY
    with Store.open(folder) as store:
        store.samples.add(question(camera=HOSTILE), Answer("truck"))
        store.events.save([event(then, camera="spare")])
        with store.database.write() as connection:
            connection.execute(update(clock_periods).values(first_at=then, last_at=then))
    return folder


def test_a_long_stop_deletes_nothing_until_the_clock_is_confirmed(page):
    warning = page.get_by_role("alert").filter(has_text="clock jumped 40 days ahead")
    expect(warning).to_be_visible()
    assert page.api("GET", "/api/storage")["removed"]["events"] == 0

    button(page, "The clock is right").click()
    expect(page.get_by_role("dialog")).to_contain_text("over 30 days old")
    button(page.get_by_role("dialog"), "It is right").click()

    expect(warning).to_have_count(0)
    eventually(lambda: page.api("GET", "/api/storage")["removed"]["events"] == 1)


def test_cameras_are_purged_as_they_are_removed_or_later(page):
    def removed():
        return [camera["name"] for camera in page.api("GET", "/api/removed-cameras")]

    for name in ("kept", "purged"):
        page.api("POST", "/api/cameras", {"name": name, "source": "sample:day", "paused": True})
    go(page, "Cameras")
    form, card = page.get_by_role("dialog"), page.locator(".card", has_text="Removed cameras")
    for name in ("purged", "kept"):
        button(page.locator(".camera-row", has_text=name), "Remove").click()
        form.get_by_label("Delete them for good").set_checked(name == "purged")
        button(form, "Remove").click()
        expect(form).to_have_count(0)
    expect(card.locator("li b")).to_have_text([HOSTILE, "kept"])

    button(card.locator("li", has_text=HOSTILE), "Purge").click()
    expect(form).to_contain_text("0 events, 1 label")
    button(form, "Purge").click()

    expect(card.locator("li b")).to_have_text(["kept"])
    assert removed() == ["kept"]
