"""The tutorial, from finding a camera to watching the clip that an alert links to."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from driftline.media.pictures import decode_jpeg
from driftline.media.sample.quiet.scene import QuietScene
from driftline.media.sources import VisitOptions
from tests.browser.conftest import TIME_ZONE
from tests.browser.steps import button, go, open_camera
from tests.support.clips import ffmpeg, write_clip
from tests.support.logins import PASSWORD, USER
from tests.support.network_camera import network_camera
from tests.support.ntfy import TOPIC
from tests.support.ntfy_beside import NtfyBeside
from tests.support.waiting import eventually

CAMERA = "Front door"
MAIN_WIDTH = 960


def streams(folder):
    """Someone walks by in each loop of 20 s, which leaves a pause between their clips."""
    scene = QuietScene(0, VisitOptions(first_s=1, count=1, stop_s=0), wind=0)
    sub = write_clip(folder / "sub.mp4", scene, seconds=20).path
    larger = f"-i {sub} -vf scale={MAIN_WIDTH}:-2 -c:v libx264 -preset ultrafast -g 5"
    return {"sub": sub, "main": ffmpeg(larger, folder / "main.mp4")}


def add_camera(page):
    go(page, "Cameras")
    button(page, "Add camera").click()
    button(page, "Find cameras").click()
    page.locator(".found button").click()
    page.get_by_label("Camera user").fill(USER)
    page.get_by_label("Camera password").fill(PASSWORD)
    button(page, "Add").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def draw_zone(page):
    open_camera(page, CAMERA)
    button(page, "Zones and masks").click()
    button(page, "Zone").click()
    box = page.get_by_label("The picture").bounding_box()
    for x, y in [(0.4, 0.6), (0.7, 0.6), (0.7, 0.99), (0.4, 0.99), (0.4, 0.6)]:
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.get_by_label("Name").fill("drive")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def set_nights(form, from_h, until_h):
    """In hours from now, on the site's clock."""
    now = datetime.now(ZoneInfo(TIME_ZONE))
    form.get_by_label("Hours", exact=True).select_option("Nights")
    for field, hours in (("From", from_h), ("Until", until_h)):
        form.get_by_label(field, exact=True).fill(f"{now + timedelta(hours=hours):%H:%M}")


def entries(page, since):
    return page.api("GET", f"/api/events?kind=zone&confirmed=true&since={since}")["events"]


def test_a_found_camera_sends_one_message_in_its_hours_whose_link_plays_the_clip(
    page, namespace, tmp_path
):
    form = page.get_by_role("dialog")
    with network_camera(namespace, tmp_path, **streams(tmp_path)), NtfyBeside(namespace) as phone:
        add_camera(page)
        draw_zone(page)
        go(page, "Alerts")
        button(page, "Add phone").click()
        form.get_by_label("Topic").fill(TOPIC)
        form.get_by_label("Server").fill(phone.server)
        set_nights(form, 2, 10)
        button(form, "Add").click()
        expect(form).to_have_count(0)
        added_at = time.time()
        eventually(lambda: entries(page, added_at))
        # An event is queued in the transaction that stores it.
        [destination] = page.api("GET", "/api/destinations")
        assert (destination["status"]["backlog"], phone.notifications) == (0, [])

        button(page, "Edit").click()
        set_nights(form, -1, 7)
        button(form, "Save").click()
        message = eventually(lambda: phone.notifications)[0]
        assert (CAMERA in message.title, "person" in message.message) == (True, True)
        assert decode_jpeg(message.jpeg).shape == (360, 640, 3)

        page.goto("about:blank")
        page.set_viewport_size({"width": 390, "height": 844})
        page.goto(message.click)
        expect(form).to_contain_text("drive")
        video = form.locator("video")
        expect(video).to_have_js_property("videoWidth", MAIN_WIDTH)
        eventually(lambda: video.evaluate("video => video.currentTime") > 1)
        video.evaluate("video => (video.pause(), video.currentTime = video.duration - 1)")
        expect(video).to_have_js_property("seeking", False)
        assert video.evaluate("video => video.duration > 5 && video.readyState >= 2")

        eventually(lambda: entries(page, added_at)[1:])
        visits = [each.click.partition("&event=")[0] for each in phone.notifications]
        assert visits.count(visits[0]) == 1
