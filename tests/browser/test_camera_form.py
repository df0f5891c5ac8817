"""Adding and editing a camera. The cameras here are paused, or load no detector."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, button, go
from tests.support.clips import pattern_clip
from tests.support.logins import PASSWORD, USER
from tests.support.network_camera import HOST, network_camera

PHONE = {"width": 390, "height": 600}
PAUSED = {"pipeline": "parking", "paused": True}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    sizes = {"main": "704x400", "sub": "320x180"}
    return {
        name: pattern_clip(folder / f"{name}.mp4", size, options="-preset ultrafast")
        for name, size in sizes.items()
    }


@pytest.fixture
def form(page):
    go(page, "Cameras")
    yield page.get_by_role("dialog").first
    # The browser logs each refusal, and each thumbnail that a camera does not have yet.
    page.errors[:] = [error for error in page.errors if "Failed to load" not in str(error)]


def add(page):
    button(page, "Add camera").click()
    page.get_by_label("Pipeline").select_option("parking")


def edit(page, name):
    button(page.get_by_role("listitem").filter(has_text=name), "Edit").click()


def log_in(form, password=PASSWORD):
    form.get_by_label("Camera user").fill(USER)
    form.get_by_label("Camera password").fill(password)


def save(form, word="Save"):
    button(form, word).click()
    expect(form).to_have_count(0)


def stored(page, name, *fields):
    camera = page.api("GET", f"/api/cameras/{quote(name, safe='')}")
    return [camera[field] for field in fields]


def masked(address):
    return address.replace("://", f"://{USER}:***@")


def expect_in_view(form, notice):
    expect(notice).to_be_in_viewport(ratio=1)
    box = notice.bounding_box()
    assert box["y"] + box["height"] <= form.locator("footer").bounding_box()["y"] + 1


def test_a_camera_is_found_and_added_with_only_a_login(page, form, namespace, clips, tmp_path):
    found = form.locator(".found button")
    with network_camera(namespace, tmp_path, **clips, name=HOSTILE) as streams:
        add(page)
        button(form, "Find cameras").click()
        expect(found).to_have_text(f"{HOSTILE}{HOST} · SIM-1")
        found.click()
        log_in(form, "mistyped")
        button(form, "Add").click()
        expect(form.get_by_role("alert")).to_contain_text("rejected the user or password")
        log_in(form)
        save(form, "Add")
        expected = [masked(streams["sub"]), masked(streams["main"]), True]
        assert stored(page, HOSTILE, "source", "clip_source", "clips") == expected

        # The stored login is enough to choose the streams again.
        page.api("PATCH", f"/api/cameras/{quote(HOSTILE, safe='')}", {"clip_source": "", **PAUSED})
        page.reload()
        edit(page, HOSTILE)
        form.get_by_label("Address").fill(HOST)
        save(form)
        assert stored(page, HOSTILE, "source", "clip_source", "clips") == expected

        add(page)
        button(form, "Find cameras").click()
        expect(found).to_contain_text("Added")
    button(form, "Find cameras").click()
    expect(form).to_contain_text("in Docker it needs host networking")


def test_a_recorder_is_tested_and_edited_on_a_phone(page, form, namespace, clips, tmp_path):
    page.set_viewport_size(PHONE)
    address = form.get_by_label("Address")
    result = form.locator(".probe")
    with network_camera(namespace, tmp_path, **clips, name="Shop", channels=2) as streams:
        add(page)
        address.fill(HOST)
        log_in(form)
        button(form, "Add").click()
        expect(form.get_by_role("alert")).to_contain_text("has 2 channels")
        expect_in_view(form, form.get_by_role("alert"))
        form.get_by_label("Channel").select_option("Shop 2")
        expect(result).to_contain_text("320 × 180")
        form.get_by_label("Stream to analyse").select_option(index=0)
        expect(result).to_contain_text("704 × 400")
        form.get_by_label("Keep a short clip").uncheck()
        save(form, "Add")
        page.api("PATCH", "/api/cameras/Shop 2", {"paused": True})
        expected = [masked(streams["main"]) + "?channel=2", None, False]
        assert stored(page, "Shop 2", "source", "clip_source", "clips") == expected

        # A pasted address keeps the login, which the form says is unchanged.
        edit(page, "Shop 2")
        address.fill(streams["sub"])
        form.get_by_label("Keep a short clip").check()
        form.get_by_label("Main stream").fill(streams["main"])
        expect(form.get_by_label("Camera password")).to_have_attribute("placeholder", "unchanged")
        save(form)
        expected = [masked(streams["sub"]), masked(streams["main"])]
        assert stored(page, "Shop 2", "source", "clip_source") == expected
        edit(page, "Shop 2")
        form.get_by_text("More settings").click()
        button(form, "Test source").click()
        expect(result).to_contain_text("Connected")
        expect_in_view(form, result)

        # What was shown of one address is not true of another, and the password stays behind.
        address.fill(f"rtsp://{HOST}:8554/other")
        expect(result).to_be_hidden()
        expect(form).to_contain_text("type the password again")
        button(form, "Save").click()
        expect(form.get_by_label("Camera password")).to_be_focused()
        form.get_by_label("Camera user").fill("")
        save(form)
        assert stored(page, "Shop 2", "source") == [f"rtsp://{HOST}:8554/other"]


def test_an_edit_undoes_no_newer_change(page, form):
    source = f"rtsp://me@home:secret@{HOST}/old"
    moved = f"rtsp://{HOST}/new"
    page.api("POST", "/api/cameras", {"name": "lot", "source": source, **PAUSED})
    edit(page, "lot")
    form.get_by_text("More settings").click()
    form.get_by_label("Frames a second").fill("2")
    page.api("PATCH", "/api/cameras/lot", {"slo_ms": 900, "fps": 3, "source": moved})
    button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("(frames a second: 3). Nothing was saved")
    expect(form.get_by_label("Frames a second")).to_have_value("2")
    assert stored(page, "lot", "fps") == [3]
    save(form)
    assert stored(page, "lot", "fps", "slo_ms", "source") == [2, 900, moved]


def test_a_missing_scheme_is_named_and_a_cancelled_add_adds_nothing(page, form):
    add(page)
    form.get_by_label("Name").fill("late")
    form.get_by_label("Address").fill(f"{HOST}:554/stream1")
    log_in(form)
    button(form, "Add").click()
    expect(form.get_by_role("alert")).to_contain_text("must start with rtsp://")

    held = []
    page.route(
        "**/api/cameras",
        lambda route: held.append(route) if route.request.method == "POST" else route.continue_(),
    )
    form.get_by_label("Address").clear()
    button(form, "A sample camera").click()
    with page.expect_request(
        lambda request: request.url.endswith("/cameras") and request.post_data
    ):
        button(form, "Add").click()
    button(form, "Cancel").click()
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        held[0].continue_()
    assert [camera["name"] for camera in page.api("GET", "/api/cameras")] == ["spare"]
