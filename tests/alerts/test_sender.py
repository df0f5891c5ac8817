import threading
from base64 import b64decode
from dataclasses import replace

import pytest

from driftline.alerts import sender, service
from driftline.alerts.service import Alerts
from driftline.config.destinations import DestinationChange
from driftline.domain.errors import ConflictError
from driftline.domain.events import Revision
from driftline.outputs.delivery import DeliveryError
from driftline.storage.store import Store
from tests.support.alerts import destination, event
from tests.support.engines import until
from tests.support.receiver import Receiver


def raised(store, count):
    return [each.id for each in store.events.save([event() for _ in range(count)])]


def test_waits_double_up_to_a_limit(monkeypatch):
    monkeypatch.undo()
    waits = [sender.back_off_s(failures, 0) for failures in (1, 2, 3, 7, 10**6)]
    assert waits == [1, 2, 4, 60, 60]
    assert sender.back_off_s(3, 1) == 3


async def test_events_arrive_in_order_after_failures_that_are_shown(site, store, receiver, caplog):
    async with Alerts(site, store) as alerts:
        await alerts.add(destination(**receiver.settings))
        receiver.reply = lambda _: 400
        ids = raised(store, 60)
        await until(lambda: len(receiver.requests) > 4)
        await until(lambda: alerts.status("hook").tally.backlog == 60)
        health = alerts.status("hook").health
        assert health.state == "retrying" and "400 Bad Request" in health.last_error
        receiver.reply = lambda _: 204
        await until(lambda: alerts.status("hook").tally.delivered == 60)
        assert alerts.status("hook").health.state == "ok"
    assert receiver.ids == ids
    assert caplog.text.count("Retrying") == 1 and "hush" not in caplog.text


async def test_a_stored_event_goes_without_waiting_for_a_poll(site, store, receiver, monkeypatch):
    monkeypatch.setattr(service, "POLL_S", 10_000)
    async with Alerts(site, store) as alerts:
        await alerts.add(destination(**receiver.settings))
        await until(lambda: alerts.status("hook").health.state == "ok")
        ids = raised(store, 1)
        await until(lambda: receiver.ids == ids)


async def test_a_snapshot_that_was_bettered_meanwhile_goes_with_its_own_box(site, store, receiver):
    store.destinations.save(destination(**receiver.settings, snapshots=True))
    first = event(track="a1", box=(0, 0, 0.25, 0.25), snapshot_key="events/a.jpg")
    better = Revision("a1", {}, snapshot_key="events/b.jpg", box=(0.5, 0.5, 1, 1), score=0.9)
    store.events.save([first], snapshots={"events/a.jpg": b"far"})
    store.events.save([], [better], snapshots={"events/b.jpg": b"near"})
    async with Alerts(site, store):
        (request,) = await until(lambda: receiver.taken)
    assert (b64decode(request.data["snapshot"]), request.data["box"]) == (b"near", [0.5, 0.5, 1, 1])


async def test_a_hung_receiver_holds_up_no_other(site, store, receiver):
    released = threading.Event()
    with Receiver() as hung:
        hung.reply = lambda _: released.wait(400) and 204
        async with Alerts(site, store) as alerts:
            await alerts.add(destination("a hung one", **hung.settings))
            await alerts.add(destination(**receiver.settings))
            ids = raised(store, 5)
            await until(lambda: receiver.ids == ids and hung.requests)
            assert not hung.taken
            released.set()
            await until(lambda: list(dict.fromkeys(hung.ids)) == ids)


async def test_events_that_are_always_refused_make_way_and_are_counted(
    site, store, receiver, caplog
):
    store.destinations.save(destination(**receiver.settings))
    before, *refused, next_one, last = raised(store, 6)
    receiver.reply = lambda request: 422 if request.data["id"] in refused else 204
    async with Alerts(site, store) as alerts:
        await until(lambda: alerts.status("hook").tally.backlog == 0)
        tally = alerts.status("hook").tally
    assert (receiver.ids, tally.delivered, tally.dropped) == ([before, next_one, last], 3, 3)
    assert all(f"Dropped the event {each}" in caplog.text for each in refused)


async def test_a_receiver_that_refuses_everything_for_a_while_loses_nothing(site, store, receiver):
    store.destinations.save(destination(**receiver.settings))
    ids, receiver.reply = raised(store, 4), lambda _: 422
    async with Alerts(site, store) as alerts:
        await until(lambda: alerts.status("hook").health.failures > 5)
        assert alerts.status("hook").health.state == "retrying"
        # It is mended between a try of the oldest event and the offer of a new one.
        late = event()
        receiver.reply = lambda r: 204 if receiver.taken or r.data["id"] == late.id else 422
        store.events.save([late])
        await until(lambda: alerts.status("hook").tally.delivered == 5)
    assert receiver.ids == [late.id, *ids]


async def test_a_backlog_waits_while_disabled_and_follows_a_new_address(site, store, receiver):
    with Receiver() as old:
        old.reply = lambda _: 404
        async with Alerts(site, store) as alerts:
            await alerts.add(destination(**old.settings))
            ids = raised(store, 2)
            await alerts.change("hook", lambda _: destination(**old.settings, enabled=False))
            raised(store, 1)
            assert alerts.status("hook").health.state == "disabled"
            await alerts.change("hook", lambda _: destination(**receiver.settings))
            await until(lambda: alerts.status("hook").tally.backlog == 0)
    assert receiver.ids == ids


async def test_a_site_file_s_backlog_outlasts_a_start_without_the_file(site, store, receiver):
    declared = [replace(destination(**receiver.settings), from_file=True)]
    store.destinations.declare(declared)
    ids = raised(store, 2)
    async with Alerts(site, store) as alerts:
        assert alerts.status("hook").health.state == "unconfigured"
    async with Alerts(site, store, declared) as alerts:
        await until(lambda: receiver.ids == ids)
        with pytest.raises(ConflictError, match="site file"):
            await alerts.remove("hook")
    assert all(request.is_signed for request in receiver.requests)


async def test_another_process_s_events_arrive_once_across_a_lost_database(
    site, receiver, postgres, tmp_path
):
    url, lost = postgres.database(migrated=True), threading.Event()
    with (
        Store.open(tmp_path / "head", url) as head,
        Store.join(tmp_path / "node", url, lambda *_: None) as node,
    ):
        async with Alerts(site, head) as alerts:
            await alerts.add(destination(**receiver.settings))
            receiver.reply = lambda _: lost.wait(400) and 204
            ids = raised(node, 1)
            await until(lambda: receiver.requests)
            with postgres.stopped():
                lost.set()
                await until(lambda: receiver.taken and head.health.outage)
                assert alerts.statuses()
            await until(lambda: alerts.status("hook").tally.delivered == 1)
            ids += raised(node, 2)
            await until(lambda: alerts.status("hook").tally.delivered == 3)
    assert receiver.ids == ids


async def test_a_webhook_that_is_gone_is_left_alone_until_it_is_resumed(site, store, receiver):
    store.destinations.save(destination(**receiver.settings))
    ids, receiver.reply = raised(store, 1), lambda _: 410
    async with Alerts(site, store) as alerts:
        await until(lambda: alerts.status("hook").health.state == "gone")
        await alerts.change("hook", DestinationChange(cooldown_s=0).applied_to)
    async with Alerts(site, store) as alerts:
        ids += raised(store, 1)
        await until(lambda: alerts.status("hook").tally.backlog == 2)
        health = alerts.status("hook").health
        assert (health.state, health.retry_at, len(receiver.requests)) == ("gone", None, 1)
        receiver.reply = lambda _: 204
        alerts.resume("hook")
        await until(lambda: receiver.ids == ids and alerts.status("hook").health.state == "ok")


async def test_a_dead_webhook_is_not_well_again_until_something_arrives(site, store, receiver):
    store.destinations.save(hook := destination(**receiver.settings))
    receiver.reply = lambda _: 503
    raised(store, 1)
    async with Alerts(site, store) as alerts:
        await until(lambda: alerts.status("hook").health.state == "retrying")
        await alerts.discard_backlog("hook")
        assert alerts.status("hook").health.state == "failing"
    async with Alerts(site, store) as alerts:
        with Receiver() as other:
            await alerts.test(destination(**other.settings))
        health = alerts.status("hook").health
        assert health.state == "failing" and "503" in health.last_error
        receiver.reply = lambda _: 204
        await alerts.test(hook)
        assert alerts.status("hook").health.state == "ok"
        with receiver.stopped(), pytest.raises(DeliveryError):
            await alerts.test(hook)
        assert alerts.status("hook").health.state == "failing"


async def test_a_webhook_is_told_of_the_visit_and_which_event_is_news(site, store, receiver):
    store.site_settings.change(lambda old: replace(old, public_url="http://cameras.test"))
    store.destinations.save(destination(**receiver.settings))
    visit, later = raised(store, 2)
    async with Alerts(site, store):
        await until(lambda: len(receiver.taken) == 2)
    link = f"http://cameras.test/#/review?visit={visit}"
    sent = [[each.data[key] for key in ("visit", "link", "notify")] for each in receiver.taken]
    assert sent == [[visit, link, True], [visit, f"{link}&event={later}", False]]
