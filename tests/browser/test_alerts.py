"""The Alerts page. Its cameras are paused, and events are stored as a node would store them."""

import re

import pytest
from playwright.sync_api import expect

from driftline.config.phone_urls import phone_plugin
from driftline.storage.store import Store
from tests.browser.conftest import TIME_ZONE, URL
from tests.browser.steps import button, go
from tests.support.alerts import event
from tests.support.ntfy import TOPIC
from tests.support.ntfy_beside import NtfyBeside
from tests.support.waiting import eventually

PHONE = {"width": 390, "height": 640}


@pytest.fixture(scope="module")
def store(server, data):
    with Store.join(data, None, lambda *_: None) as joined:
        yield joined


@pytest.fixture(scope="module")
def receiver(namespace):
    with NtfyBeside(namespace) as started:
        yield started


@pytest.fixture
def alerts(page, store, receiver):
    receiver.answer_with(200)
    zones = [{"name": "yard", "points": [[0, 0], [1, 0], [1, 1]]}]
    gate = {"name": "gate", "source": "sample", "pipeline": "people", "paused": True}
    page.api("POST", "/api/cameras", gate | {"layout": {"zones": zones}})
    page.evaluate("async () => (await import('/static/js/site.js')).refresh()")
    go(page, "Alerts")
    yield page
    for destination in page.api("GET", "/api/destinations"):
        page.api("DELETE", f"/api/destinations/{destination['name']}")


def test_a_phone_is_added_with_night_hours_and_follows_the_arming_switch(alerts, store, receiver):
    page = alerts
    page.set_viewport_size(PHONE)
    form, card = page.get_by_role("dialog"), page.get_by_role("region", name="My phone")
    button(page, "Add phone").click()
    expect(form.get_by_text("A phone cannot open this address")).to_be_visible()
    form.get_by_label("Topic").fill("two words")
    button(form, "Send a test").click()
    expect(form.get_by_role("status")).to_contain_text("with no spaces")
    form.get_by_label("Topic").fill(TOPIC)
    form.get_by_label("Server").fill(receiver.server)
    button(form, "Send a test").click()
    expect(form.get_by_text("took a test message with a picture")).to_be_in_viewport(ratio=1)
    form.get_by_label("ntfy token").fill("tk_other")
    expect(form.get_by_role("status")).to_be_hidden()
    form.get_by_label("Hours", exact=True).select_option("Nights")
    form.get_by_label("Until").fill("06:30")
    button(form, "Add").click()
    expect(card).to_contain_text("Every day 22:00 to 06:30")
    site = page.api("GET", "/api/site")
    assert (site["public_url"], site["time_zone"]) == (URL, TIME_ZONE)

    # 21:59 and 22:00 on the site's clock.
    _, told = store.events.save([event(at=at, label="person") for at in (59_340, 59_400)])
    sent = eventually(lambda: receiver.notifications[1:])
    assert [each.click for each in sent] == [f"{URL}/#/review?visit={told.visit}"]

    button(card, "Test").click()
    expect(card.get_by_text("took a test message")).to_be_in_viewport(ratio=1)
    page.get_by_role("switch", name="Armed").click()
    expect(card.locator(".pill")).to_have_text("Disarmed")
    page.api("PATCH", "/api/site", {"armed": True})
    expect(page.get_by_role("switch", name="Armed")).to_be_checked()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_what_each_service_gives_its_user_makes_an_address_that_is_taken(alerts):
    mail = {"to": "me+x@example.org", "address": "smtp.example.org:2525", "mode": "ssl"}
    given = [
        ("ntfy", {"topic": "hush", "address": "", "token": ""}),
        ("Slack", {"hook": "https://hooks.slack.com/services/T1/B1/hush", "channel": ""}),
        ("Slack", {"hook": "xoxb-1-hush", "channel": "#gate"}),
        ("Discord", {"hook": "https://discord.com/api/webhooks/12/hu-sh"}),
        ("Telegram", {"token": "123456:hu_sh", "chat": "-42"}),
        ("Pushover", {"user": "key", "token": "hush"}),
        ("Gotify", {"address": "http://gotify.test:81/push/", "token": "A.hush"}),
        ("E-mail", mail | {"user": "me@example.org", "password": "p@ss /#?%41", "from": ""}),
    ]
    script = """async (given) => {
        const { SERVICES } = await import('/static/js/parts/phone-services.js');
        return given.map(([service, fields]) => SERVICES[service].url(fields));
    }"""
    made = [phone_plugin(url) for url in alerts.evaluate(script, [*map(list, given)])]
    ntfy, hook, bot, discord, telegram, pushover, gotify, email = made
    assert (ntfy.host, ntfy.secure, ntfy.topics) == ("ntfy.sh", True, ["hush"])
    assert (hook.token_c, bot.access_token, bot.channels) == ("hush", "xoxb-1-hush", ["gate"])
    assert (discord.webhook_token, telegram.targets) == ("hu-sh", [(-42, None)])
    assert (pushover.user_key, pushover.token) == ("key", "hush")
    assert (gotify.port, gotify.fullpath, gotify.token) == (81, "/push/", "A.hush")
    assert (email.smtp_host, email.port, email.secure_mode) == ("smtp.example.org", 2525, "ssl")
    assert (email.user, email.password) == ("me@example.org", "p@ss /#?%41")
    assert (email.from_addr[1], email.targets[0][1]) == ("me@example.org", "me+x@example.org")


def test_a_form_keeps_ticked_kinds_and_newer_changes_and_a_lost_zone_is_shown(alerts, receiver):
    page = alerts
    path = "/api/destinations/hook"
    form, card = page.get_by_role("dialog"), page.get_by_role("region", name="hook")
    page.api("POST", "/api/destinations", {"name": "hook", "url": receiver.server})
    page.api("POST", "/api/cameras", {"name": "shed", "source": "sample", "paused": True})
    page.evaluate("async () => (await import('/static/js/site.js')).refresh()")
    button(card, "Edit").click()
    for label in ("Zone entered", "Camera health", "person", "yard"):
        form.get_by_label(label, exact=True).check()
    left_out = re.compile("Nothing seen at (?!.*gate).*shed")
    expect(form.get_by_text(left_out)).to_be_visible()
    form.get_by_label("Cooldown").fill("9999999")
    button(form, "Save").click()
    expect(form.locator(":invalid:is(input)")).to_be_focused()
    form.get_by_label("Cooldown").fill("30")
    page.api("PATCH", path, {"cooldown_s": 600, "min_score": 0.5})
    button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("Score: at least 50%. Cooldown: 10 min.")
    page.errors.clear()  # Chromium logs the refusal.
    button(form, "Save").click()
    expect(card).to_contain_text("Zone entered, Camera health")
    expect(card.get_by_text(left_out)).to_be_visible()
    [stored] = page.api("GET", "/api/destinations")
    assert (stored["cooldown_s"], stored["min_score"], stored["places"]) == (30, 0.5, ["yard"])

    button(card, "Test").click()
    expect(card.get_by_role("status")).to_contain_text("took an unsigned test message")
    page.api("PATCH", path, {"url": f"{receiver.server}/other"})
    expect(card.get_by_role("status")).to_be_hidden()

    expect(card.locator(".pill")).to_have_text("Ready")
    page.api("PATCH", "/api/cameras/gate", {"layout": {"zones": []}})
    expect(card.locator(".pill")).to_have_text("Check filters")
    expect(card).to_contain_text("a zone, line or region named 'yard'")


def test_a_dead_webhook_never_looks_ready_and_a_gone_one_is_resumed(alerts, store, receiver):
    page = alerts
    card = page.get_by_role("region", name="hook")
    receiver.answer_with(410)
    page.api("POST", "/api/destinations", {"name": "hook", "url": receiver.server})
    store.events.save([event()])
    expect(card.locator(".pill")).to_have_text("Stopped")
    receiver.answer_with(503)
    button(card, "Resume").click()
    expect(card.locator(".pill")).to_have_text("Retrying")
    button(card, "Discard backlog").click()
    button(page.get_by_role("dialog"), "Discard").click()
    expect(card.locator(".stat", has_text="Dropped").locator("b")).to_have_text("1")
    expect(card.locator(".pill")).to_have_text("Not working")
    expect(card).to_contain_text("503 Service Unavailable")
    receiver.answer_with(204)
    button(card, "Test").click()
    expect(card.locator(".pill")).to_have_text("Ready")
