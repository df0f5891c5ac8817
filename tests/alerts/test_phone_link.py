import time
from dataclasses import replace

import numpy as np
import pytest

from driftline.alerts.service import Alerts
from driftline.media.pictures import decode_jpeg, encode_jpeg
from tests.support.alerts import destination, event
from tests.support.engines import until
from tests.support.ntfy import Ntfy

LONG_AGO = 1_750_000_000
"""Sunday 15 June 2025, 17:06:40 in Paris."""


@pytest.fixture
def ntfy(store):
    settings = {"public_url": "http://cameras.test", "time_zone": "Europe/Paris"}
    store.site_settings.change(lambda site: replace(site, **settings))
    with Ntfy() as started:
        store.destinations.save(destination("phone", **started.settings))
        yield started


async def test_a_visit_is_one_message_with_a_boxed_picture_and_a_link(site, store, ntfy):
    seen = {"label": "person", "box": (0.25, 0.25, 0.5, 0.75), "snapshot_key": "events/a.jpg"}
    black = {"events/a.jpg": encode_jpeg(np.zeros((1080, 1920, 3), np.uint8))}
    async with Alerts(site, store) as alerts:
        raised = [event("Hof ü", **seen), event("Hof ü", "zone", place="yard", **seen)]
        first, _ = store.events.save(raised, snapshots=black)
        await until(lambda: alerts.status("phone").tally.delivered)
        assert alerts.status("phone").tally.backlog == 0
    (sent,) = ntfy.notifications
    link = f"http://cameras.test/#/review?visit={first.visit}"
    assert (sent.title, sent.click) == ("Hof ü: person", link)
    assert sent.message.startswith("A person appeared. At ") and sent.message.endswith(link)
    pixels = decode_jpeg(sent.jpeg)
    assert pixels.shape == (720, 1280, 3)
    assert pixels[360, 314, 0] > 200 and pixels[360, 330:630].max() < 30


async def test_a_late_message_says_when_it_happened_even_with_a_damaged_picture(site, store, ntfy):
    late = event(at=LONG_AGO, snapshot_key="events/a.jpg")
    store.events.save([late], snapshots={"events/a.jpg": b"damaged"})
    async with Alerts(site, store):
        (sent,) = await until(lambda: ntfy.notifications)
    assert "Sent late: this happened on Sun 15 Jun at 17:06." in sent.message


async def test_a_long_backlog_is_summed_up_ahead_of_what_is_happening_now(site, store, ntfy):
    cars = [event(at=LONG_AGO + 60 * minute) for minute in range(70)]
    store.events.save([*cars, event("door", at=LONG_AGO + 90, label="person")])
    store.events.save([event(at=time.time(), label="person")])
    async with Alerts(site, store) as alerts:
        await until(lambda: alerts.status("phone").tally.delivered == 72)
    summary, now = ntfy.notifications
    assert (summary.title, now.title) == ("71 alerts could not be sent in time", "gate: person")
    assert summary.message.splitlines() == [
        "From Sun 15 Jun at 17:06 to Sun 15 Jun at 18:15:",
        "door: person (1)",
        "gate: vehicle (70)",
        "http://cameras.test/#/review",
    ]


async def test_a_message_is_retried_and_a_test_says_if_pictures_are_refused(site, store, ntfy):
    ntfy.reply = lambda _: 503
    async with Alerts(site, store) as alerts:
        store.events.save([event()])
        await until(lambda: alerts.status("phone").health.failures > 1)
        ntfy.reply = lambda request: 200 if request.path == "/" else 413
        await until(lambda: alerts.status("phone").tally.delivered == 1)
        assert "refused its picture" in await alerts.test(alerts.status("phone").destination)
    assert [each.title for each in ntfy.notifications] == ["gate: vehicle", "A test from Driftline"]
