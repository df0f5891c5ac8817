"""Arriving with a list of cameras, with Frigate's config, or by a link."""

from playwright.sync_api import expect

from tests.browser.conftest import TOKEN, URL
from tests.browser.steps import HOSTILE, button, go

FRIGATE = f"""\
mqtt: {{host: broker}}
go2rtc:
  streams:
    drive: rtsp://me:{{FRIGATE_PASSWORD}}@127.0.0.1:9/main
    drive_sub: rtsp://me:{{FRIGATE_PASSWORD}}@127.0.0.1:9/sub
cameras:
  drive:
    ffmpeg:
      inputs:
        - {{path: "rtsp://127.0.0.1:8554/drive", roles: [record]}}
        - {{path: "rtsp://127.0.0.1:8554/drive_sub", roles: [detect]}}
    objects: {{track: [person, car, "{HOSTILE}"]}}
    motion: {{mask: "0,0,1,0,1,1"}}
    zones: {{steps: {{coordinates: "0,0,0.5,0,0.5,0.5", objects: person}}}}
"""


def choose(page, name, text):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("CSV file").set_input_files(file)


def follow_from_elsewhere(page, link):
    """As from a notification: the browser sends no `SameSite=Strict` cookie with it."""
    page.goto("data:text/html,<a>Open</a>")
    page.get_by_text("Open").evaluate("(a, href) => (a.href = href)", link)
    with page.expect_request("**/login"):
        page.get_by_text("Open").click()


def test_a_preview_shows_what_will_be_stored_and_what_is_left_out(page):
    go(page, "Cameras")
    button(page, "Import CSV or Frigate").click()
    cameras = page.get_by_label("Cameras in the file")
    left_out = page.get_by_label("Left out of the file")

    choose(page, "site.csv", "name,url,user,pwd,frame rate\ngate,rtsp://127.0.0.1:9/a,me,secret,25")
    expect(left_out).to_contain_text("These columns are ignored: 'frame rate'.")
    for stored in ("rtsp://me:***@127.0.0.1:9/a", "traffic", "vehicle", "5 fps, 500 ms"):
        expect(cameras).to_contain_text(stored)

    choose(page, "config.yml", FRIGATE)
    expect(left_out).to_contain_text("needs a value for FRIGATE_PASSWORD")
    page.get_by_label("FRIGATE_PASSWORD").fill("hunter2")
    for stored in ("me:***@127.0.0.1:9/sub", "9/main", "person, vehicle", "steps (person)"):
        expect(cameras).to_contain_text(stored)
    expect(left_out).to_have_text("These settings are not carried over: mqtt.")
    for named in ("motion masks are left out", f"does not look for {HOSTILE}"):
        expect(page.get_by_label("Notes on drive")).to_contain_text(named)
    page.get_by_label("Add new cameras paused").check()
    expect(cameras).to_contain_text("Paused")
    assert len(page.api("GET", "/api/cameras")) == 1
    button(page, "Import").click()
    expect(page.locator(".camera-row", has_text="drive")).to_contain_text("Paused")
    assert page.api("GET", "/api/cameras/drive")["layout"]["zones"][0]["name"] == "steps"


def test_a_link_from_another_app_ends_at_its_page_after_at_most_one_login(visitor):
    follow_from_elsewhere(visitor, f"{URL}/#/review?visit=first")
    visitor.get_by_label("Access token").fill(TOKEN)
    with visitor.expect_response("**/api/visits/first"):
        visitor.keyboard.press("Enter")
    with visitor.expect_response("**/api/visits/second"):
        follow_from_elsewhere(visitor, f"{URL}/#/review?visit=second")
    expect(visitor.get_by_role("heading", name="Visits", exact=True)).to_be_visible()
    expect(visitor.locator("#toasts")).to_contain_text("visit")
    assert all("404" in text for text, _ in visitor.errors)  # No such visit is stored.
    visitor.errors.clear()


def test_the_printed_link_opens_the_dashboard_again_or_says_that_it_is_spent(visitor, server):
    for _ in range(2):
        visitor.goto(server.link)
        expect(visitor.get_by_role("heading", name="Overview")).to_be_visible()
    button(visitor, "Log out").click()
    expect(visitor.get_by_label("Access token")).to_be_visible()
    visitor.goto(server.link)
    expect(visitor.get_by_role("alert")).to_contain_text("That link works once, and has been used")
    assert all("401" in text for text, _ in visitor.errors)  # Chromium logs each refusal.
    visitor.errors.clear()


def test_a_token_for_inference_is_made_on_the_access_page(page):
    go(page, "Access")
    button(page, "New token").click()
    page.get_by_label("Name").fill("sorter")
    page.get_by_label("Role").select_option("Inference only")
    button(page, "Create").click()
    expect(page.get_by_role("listitem").filter(has_text="sorter")).to_contain_text("Inference only")
    assert {"name": "sorter", "role": "inference"} in page.api("GET", "/api/tokens")
