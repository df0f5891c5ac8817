import subprocess
import sys
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from playwright.sync_api import expect

from driftline.domain.status import DeviceStatus, NodeStatus, PartitionStatus
from tests.browser.steps import HOSTILE, button, go
from tests.support.receiver import SECRET

RECEIVE = """
import sys
from tests.support.receiver import Receiver
with Receiver() as receiver:
    receiver.reply = lambda request: 204 if request.is_signed else 401
    print(receiver.url, flush=True)
    sys.stdin.read()
"""


@contextmanager
def webhook(namespace):
    """The address of a receiver beside the server, which takes only signed requests."""
    python = namespace.wrap("python", Path(sys.executable).parent)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-c", RECEIVE], cwd=Path(__file__).parents[2], **pipes) as run:
        yield run.stdout.readline().strip()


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
        button(form, "Save").click()
        expect(card).to_contain_text("2 min")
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
    button(page, "Import CSV").click()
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
