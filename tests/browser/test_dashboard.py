"""In one module, since each module starts a server and a browser."""

import re
from dataclasses import asdict
from urllib.parse import quote

from playwright.sync_api import expect

from driftline.domain.status import DeviceStatus, NodeStatus, PartitionStatus
from driftline.media.sample.scene import SampleScene
from tests.browser.steps import HOSTILE, button, forgive_picture_of, go, open_camera, webhook
from tests.support.clips import write_clip
from tests.support.receiver import SECRET
from tests.support.rtsp import RtspServer
from tests.support.waiting import after_learning, eventually

FRAMES_DECODED = "video => video.getVideoPlaybackQuality().totalVideoFrames"
LOT = {"name": "lot", "source": "sample:day", "pipeline": "parking"}
# With no address to try, the browser waits as it does behind a firewall that drops UDP.
LOSE_CANDIDATES = """() => {
  const set = RTCPeerConnection.prototype.setRemoteDescription;
  RTCPeerConnection.prototype.setRemoteDescription = function ({type, sdp}) {
    return set.call(this, {type, sdp: sdp.replace(/a=(end-of-)?candidate.*\\r\\n/g, "")});
  };
}"""


def remove_camera(page, name):
    go(page, "Cameras")
    row = page.get_by_role("listitem").filter(has_text=name, has_not_text="Purge")
    button(row, "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(row).to_have_count(0)
    forgive_picture_of(page, name)


def expect_webrtc(page):
    expect(page.locator(".player")).to_have_attribute("data-transport", "WebRTC")
    eventually(lambda: page.locator("video").evaluate(FRAMES_DECODED) > 3)


def has_learned(page, camera):
    agreement = page.api("GET", f"/api/cameras/{camera}")["stages"][0]["agreement"]
    return agreement and agreement["count"] >= 30 and agreement["low"] > 0.55


def answer_by_keyboard(page):
    """Agree with the model's guess, and wait until that sample has gone."""
    sample = page.locator("[data-sample]").get_attribute("data-sample")
    choices = page.locator(".answers .guessed")
    choices = choices if choices.count() else page.locator(".answers button")
    page.keyboard.press(choices.first.get_attribute("aria-keyshortcuts"))
    expect(page.locator(f"[data-sample='{sample}']")).to_have_count(0)
    return sample


def test_a_camera_is_added_watched_labelled_retrained_and_rolled_back(
    page, cameras_inside, tmp_path
):
    day, night = (
        write_clip(tmp_path / f"{name}.mp4", SampleScene(seed, name), seconds=40).path
        for seed, name in enumerate(("day", "night"))
    )
    with RtspServer(tmp_path, login=("me", "p@#/? x")) as camera:
        go(page, "Cameras")
        button(page, "Add camera").click()
        page.get_by_label("Name").fill("road")
        expect(page.get_by_label("Pipeline")).to_have_value("general")
        page.get_by_label("Pipeline").select_option("traffic")
        page.get_by_label("Source").fill(camera.publish(day))
        page.get_by_label("Camera user").fill("me")
        page.get_by_label("Camera password").fill("p@#/? x")
        button(page, "Test source").click()
        expect(page.get_by_role("dialog")).to_contain_text("h264 · 640 × 360")
        expect(page.locator("dialog .notice.good")).to_have_count(2)
        button(page, "Add").click()

        open_camera(page, "road")
        expect_webrtc(page)
        expect(page.locator(".page-head .pill")).to_have_text("Live")
        expect(page.locator(".detector li")).to_contain_text(["vehicle"])
        # Drift is a fall from a known agreement, so the day must be learned first.
        go(page, "Models")  # Live video would take a core from that.
        after_learning(lambda: has_learned(page, "road"))
        open_camera(page, "road")
        expect(page.locator(".page-head .watcher")).to_have_text("Student is watching")
        expect(page.locator(".detector .pill")).to_have_text("Student")
        camera.kill_stream()
        camera.publish(night)
        expect(page.get_by_label("Timeline")).to_contain_text("Scene changed")
        models = page.api("GET", "/api/models?camera=road")
        known = {model["stage"]: model["versions"][0]["number"] for model in models}

        go(page, "Label")
        expect(page.locator("[data-sample]")).to_be_visible()
        for key in ("b", "ArrowUp", "Enter"):
            page.keyboard.press(key)
        answered = [answer_by_keyboard(page) for _ in range(20)]
        expect(page.get_by_text("20 answers saved")).to_be_visible()
        stored = [page.api("GET", f"/api/samples/{sample}") for sample in answered]
        assert all(sample["label"] for sample in stored)
        assert [len(sample["missed"]) for sample in stored] == [1] + [0] * 19

        def has_learned_from_them():
            models = page.api("GET", "/api/models?camera=road")
            return any(v["people_labels"] for model in models for v in model["versions"])

        after_learning(has_learned_from_them)
        page.goto("/#/models?camera=road")
        detect = page.get_by_role("region", name="detect")
        serving = detect.locator(".version").filter(has_text="In use", has_not_text="Not in use")
        after_learning(lambda: int(serving.get_attribute("data-key")) > known["detect"])
        expect(serving).to_contain_text(re.compile(r"Before.*%.*After.*%.*\d+\scheck"))
        earlier = detect.locator(".version").filter(has_text="Roll back to this").first
        number = earlier.get_attribute("data-key")
        button(detect.locator(f".version[data-key='{number}']"), "Roll back to this").click()
        button(page, "Roll back").click()
        expect(serving).to_have_attribute("data-key", number)
        expect(detect).to_contain_text("Pinned")
        with page.expect_download() as download:
            button(detect, f"Export detect v{number} to ONNX").click()
        assert download.value.path().stat().st_size > 1000

        open_camera(page, "road")
        expect(page.locator(".graph")).to_contain_text("Pinned")
        # The old version serves only while it holds trust, which a poor one soon loses.
        serves = rf"student v{number}(?!\d)|pinned version has not proved itself"
        expect(page.locator("main")).to_contain_text(re.compile(serves))
        remove_camera(page, "road")


def expect_mjpeg(page):
    expect(page.locator(".player")).to_have_attribute("data-transport", "MJPEG")
    video = page.get_by_alt_text("Live video")
    first = video.screenshot(mask=[page.locator(".screen-tags")])
    eventually(lambda: video.screenshot(mask=[page.locator(".screen-tags")]) != first)
    assert page.locator(".player").get_attribute("data-transport") == "MJPEG"


def test_video_falls_back_to_mjpeg_where_the_server_has_only_loopback(page, namespace):
    page.api("POST", "/api/cameras", LOT)
    namespace.set_address(False)
    try:
        open_camera(page, "lot")
        expect_mjpeg(page)
    finally:
        namespace.set_address(True)


def test_video_falls_back_to_mjpeg_where_a_call_is_answered_but_never_connects(page):
    page.api("POST", "/api/cameras", LOT)
    page.evaluate(LOSE_CANDIDATES)
    open_camera(page, "lot")
    expect_mjpeg(page)


def test_the_first_press_on_add_counts_although_it_leaves_the_source_field(page):
    go(page, "Cameras")
    button(page, "Add camera").click()
    page.get_by_label("Name").fill("porch")
    page.get_by_label("Pipeline").select_option("parking")
    page.get_by_label("Source").press_sequentially("sample:day")
    button(page, "Add").click(delay=100)
    expect(page.get_by_role("link", name="porch", exact=True)).to_be_visible()


def test_a_webcam_feeds_a_camera_on_which_regions_are_drawn_until_it_goes_stale(page):
    go(page, "Cameras")
    button(page, "Add camera").click()
    page.get_by_label("Pipeline").select_option("parking")
    button(page, "This browser’s webcam").click()
    button(page, "Add").click()
    open_camera(page, "Webcam")
    expect_webrtc(page)

    button(page, "Draw regions").click()
    button(page, "New region").click()
    for key in ("ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.get_by_label("Region name").fill("desk")
    button(page, "Save").click()
    expect(page.locator(".graph")).to_contain_text("1 region")
    assert page.api("GET", "/api/cameras/Webcam")["regions"][0]["name"] == "desk"

    expect(page.locator(".player")).not_to_contain_class("stale")
    page.reload()  # The tab stops sending, and the last picture must not pass for a live one.
    expect(page.locator(".player.stale")).to_contain_text(re.compile("Stale picture|No signal"))


def test_hostile_names_stay_text_on_every_page_and_fit_a_phone(page):
    region = {"name": HOSTILE, "box": [100, 180, 300, 300]}
    camera = {"name": HOSTILE, "source": "sample:day", "pipeline": "parking", "regions": [region]}
    page.api("POST", "/api/cameras", camera)
    page.api("POST", "/api/tokens", {"name": HOSTILE, "role": "viewer"})
    page.reload()
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"/#/label?camera={quote(HOSTILE, safe='')}")
    sample = page.locator("[data-sample]").get_attribute("data-sample")
    page.keyboard.press("n")
    page.get_by_label("Name").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 answer saved")).to_be_visible()
    assert page.api("GET", f"/api/samples/{sample}")["label"] == HOSTILE
    page.keyboard.press("u")
    expect(page.locator(".answers")).to_contain_text(HOSTILE)
    eventually(lambda: page.api("GET", f"/api/samples/{sample}")["label"] is None)

    for name in ("overview", "cameras", "camera", "label", "models", "access"):
        page.goto(f"/#/{name}?camera={quote(HOSTILE, safe='')}")
        expect(page).to_have_title(re.compile(f"{name} ·", re.IGNORECASE))
        expect(page.get_by_role("main")).to_contain_text(HOSTILE)
        assert page.locator("[onerror]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
    remove_camera(page, HOSTILE)


def test_a_viewer_is_offered_nothing_that_changes_the_site(page):
    token = page.api("POST", "/api/tokens", {"name": "lobby", "role": "viewer"})["token"]
    page.goto(f"/login#token={token}")
    expect(page.get_by_text("View only")).to_be_visible()
    go(page, "Cameras")
    expect(page.get_by_role("link", name="spare")).to_be_visible()
    assert page.get_by_role("main").get_by_role("button").count() == 0
    go(page, "Alerts")
    expect(page.get_by_text("No alerts yet")).to_be_visible()
    assert page.get_by_role("main").get_by_role("button").count() == 0


def test_the_printed_link_logs_in_and_a_lost_server_is_shown(visitor, server):
    visitor.goto(server.link)
    expect(visitor.get_by_role("heading", name="Overview")).to_be_visible()
    assert "token" not in visitor.url
    assert visitor.errors == []
    visitor.route("**/api/**", lambda route: route.abort())
    expect(visitor.get_by_role("alert")).to_contain_text("Disconnected")
    visitor.unroute("**/api/**")
    expect(visitor.locator("#disconnected")).to_be_hidden()
    visitor.errors.clear()


def test_a_webhook_is_tested_added_and_edited_and_its_backlog_is_shown(page, namespace):
    go(page, "Alerts")
    form, card = page.get_by_role("dialog"), page.get_by_role("region", name=HOSTILE)
    with webhook(namespace) as address:
        button(page, "Add webhook").click()
        form.get_by_label("Name").first.fill(HOSTILE)
        form.get_by_label("Address").fill(address)
        button(form, "Send a test").click()
        expect(form.locator("[role=status] .bad")).to_contain_text("401")
        form.get_by_label("Signing secret").fill(SECRET)
        form.get_by_label("Camera health").check()
        button(form, "Add").click()

        button(card, "Edit").click()
        form.get_by_label("Cooldown").fill("120")
        form.get_by_label("Least size").fill("7")
        button(form, "Save").click()
        expect(card).to_contain_text("2 min")
        expect(card).to_contain_text(re.compile("once confirmed.*7 to 100% of the picture"))
        # The form never saw the address or the secret again, and has kept both.
        button(card, "Test").click()
        expect(card.locator("[role=status] .good")).to_be_visible()
    [stored] = page.api("GET", "/api/destinations")
    assert (stored["kinds"], stored["cooldown_s"]) == (["health"], 120)

    page.api("POST", "/api/cameras", {"name": "gone", "source": address, "pipeline": "parking"})
    expect(card).to_contain_text("Retrying")
    expect(card.locator(".stat", has_text="Waiting").locator("b")).to_have_text("1")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    button(card, "Discard backlog").click()
    button(form, "Discard").click()
    expect(card.locator(".stat", has_text="Dropped").locator("b")).to_have_text("1")
    button(card, "Remove").click()
    button(form, "Remove").click()
    expect(page.get_by_text("No alerts yet")).to_be_visible()


def test_cameras_are_imported_from_a_spreadsheet_after_a_preview(page):
    def choose(*rows):
        text = "\r\n".join(["Name;Source;FPS;Paused", *rows])
        file = {"name": "site.csv", "mimeType": "text/csv", "buffer": text.encode("utf-16")}
        page.get_by_label("CSV file").set_input_files(file)

    go(page, "Cameras")
    button(page, "Import CSV or Frigate").click()
    choose("Süd;sample:day;2;yes", "Nord;sample:day;fast;yes")
    expect(page.get_by_role("dialog")).to_contain_text("site.csv, line 3")
    page.errors.clear()  # Chromium logs the refusal.
    choose("Süd;sample:day;2;yes")
    expect(page.get_by_label("Cameras in the file")).to_contain_text("SüdNew")
    assert len(page.api("GET", "/api/cameras")) == 1
    button(page, "Import").click()
    expect(page.locator(".camera-row", has_text="Süd")).to_contain_text("2 fps")


def test_failing_storage_is_on_every_page_until_it_recovers(page):
    expect(page.get_by_text("used, with no quota")).to_be_visible()
    trouble = {"state": "failing", "problem": "The disk is full.", "dropped_writes": 7}
    sizes = {"used_bytes": 1.5e9, "quota_bytes": 2e9}
    status = page.api("GET", "/api/storage") | trouble | sizes
    page.route("**/api/storage", lambda route: route.fulfill(json=status))
    expect(page.get_by_role("main")).to_contain_text("1.5 GB of a 2 GB quota")
    for tab in ("Events", "Label"):
        go(page, tab)
        expect(page.get_by_role("alert")).to_have_text("The disk is full.")
    expect(page.locator("#storage")).to_contain_text("7 writes lost")
    page.unroute("**/api/storage")
    expect(page.locator("#storage")).to_be_hidden()


def test_a_camera_that_may_miss_things_is_not_live_on_any_page_and_says_what_to_do(page):
    trust = {"name": HOSTILE, "trusted": False, "objects": 3, "needed_objects": 8, "recall": 0.5}
    detector = {"rung": "late", "strained": True, "reason": HOSTILE, "advice": "Raise it."}
    detector |= {"classes": [trust], "teacher_side": 448, "tiles": 3}
    camera = page.api("GET", "/api/cameras/spare") | {"state": "live", "detector": detector}
    page.route("**/api/cameras", lambda route: route.fulfill(json=[camera]))
    page.set_viewport_size({"width": 360, "height": 740})
    for name in ("overview", "cameras", "camera"):
        page.goto(f"/#/{name}?camera=spare")
        expect(page).to_have_title(re.compile(f"{name} ·", re.IGNORECASE))
        expect(page.locator(".pill.dotted")).to_have_text("Strained")
        expect(page.locator(".watcher")).to_have_text("Teacher answers late")
    expect(page.locator("main .notice.warn")).to_contain_text(f"{HOSTILE} Raise it.")
    expect(page.locator(".detector")).to_contain_text(re.compile("3 of the 8.*50%.*448.*3 parts"))
    assert page.locator("[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    go(page, "Models")
    expect(page.get_by_role("region", name="detect")).to_contain_text(f"{HOSTILE} Raise it.")
    page.unroute("**/api/cameras")


def test_time_that_other_programs_use_is_not_shown_as_idle(page):
    core = PartitionStatus("cpu0", "CPU core", 1, 0.1, 0, 0, 0.9, other_programs=0.85)
    page.route("**/api/partitions", lambda route: route.fulfill(json=[asdict(core)]))
    expect(page.locator(".partition")).to_contain_text(["85% other programs · 5% idle"])


def test_a_cluster_shows_each_node_with_its_own_cameras_partitions_and_gpu(page):
    expect(page.get_by_role("heading", name="Compute")).to_be_visible()
    expect(page.get_by_role("heading", name="Nodes")).to_be_hidden()
    nodes = [
        NodeStatus("barn", "up", cores=4, gpus=1, headroom=0.4, cameras=("spare",)),
        NodeStatus(HOSTILE, "silent", cores=2, gpus=0, headroom=-0.1, cameras=()),
    ]
    card = DeviceStatus("cuda:0", 0.62, memory_used_bytes=None, memory_total_bytes=8 << 30)
    partitions = [
        PartitionStatus("gpu0", "CUDA stream", 1, 0.25, 0, 0, 0.75, node="barn", device=card),
        PartitionStatus("cpu0", "CPU core", 1, 0.9, 0, 0, 0.1, node=HOSTILE),
    ]
    page.route("**/api/nodes", lambda route: route.fulfill(json=list(map(asdict, nodes))))
    page.route("**/api/partitions", lambda route: route.fulfill(json=list(map(asdict, partitions))))
    barn, other = (page.locator(".nodes > li").nth(index) for index in range(2))
    expect(barn.locator(".partition")).to_contain_text(["75% idle"])
    expect(barn).to_contain_text("40% headroom")
    expect(barn.locator("dd")).to_have_text(["62%", "unknown of 8 GiB"])
    expect(barn.get_by_role("link")).to_have_text(["spare"])
    expect(other.locator(".partition")).to_contain_text(["10% idle"])
    expect(other).to_contain_text(f"{HOSTILE}Silent")
    expect(other).to_contain_text("overloaded")
    expect(page.get_by_role("heading", name="Compute")).to_be_hidden()

    nodes[:] = [
        NodeStatus("1", "lost", 2, 0, None, (), error="It was killed.", kind="engine"),
        NodeStatus("2", "up", 2, 0, 0.4, ("spare",), kind="engine", core_ids=(2, 3)),
    ]
    partitions[:] = [PartitionStatus("cpu1", "CPU core", 0.5, 0.9, 0, 0, 0.1, node="2")]
    expect(page.get_by_role("heading", name="Engines")).to_be_visible()
    expect(barn).to_contain_text("Engine 1Restarting")
    expect(other).to_contain_text("1 camera · 2 cores · 40% free")
    expect(other.locator(".partition b")).to_have_text(["cpu3"])
