from dataclasses import replace

import pytest

from driftline.domain.destinations import DeliveryCounts
from driftline.domain.events import Revision
from tests.support.alerts import destination, event
from tests.support.receiver import SECRET


def queued(store, name="hook"):
    return [entry.event for entry in store.outbox.waiting(name)]


def tally(store, name="hook"):
    return {each.name: tally for each, tally in store.destinations.list()}[name]


def test_an_event_waits_for_those_whose_every_filter_it_passes(store):
    truck = event("Yard", "zone", attributes={"type": "truck"}, place="dock", box=(0, 0, 0.5, 1))
    car, outage = event(attributes={"type": "car"}, track="a1"), event("Yard", "health", label="x")
    expected = {
        "all": ({}, [truck, car, outage]),
        "camera": ({"cameras": ["yard"]}, [truck, outage]),
        "kind": ({"kinds": ["health", "drift"]}, [outage]),
        "object": ({"labels": ["vehicle"]}, [truck, car]),
        "class": ({"labels": ["Truck"]}, [truck]),
        "place": ({"places": ["dock"]}, [truck]),
        "both": ({"cameras": ["yard"], "labels": ["car"]}, []),
        "off": ({"enabled": False}, []),
    }
    for name, (rules, _) in expected.items():
        store.destinations.save(destination(name, **rules))
    store.events.save([truck, car, outage])
    store.events.save([truck])
    assert {name: queued(store, name) for name in expected} == {
        name: events for name, (_, events) in expected.items()
    }


def test_a_transaction_that_fails_queues_nothing(store):
    store.destinations.save(destination(cooldown_s=60))
    with pytest.raises(ZeroDivisionError), store.database.write() as connection:
        store.outbox.enqueue(connection, event())
        raise ZeroDivisionError
    assert tally(store) == DeliveryCounts()
    store.events.save([next_one := event()])
    assert queued(store) == [next_one]


def test_a_car_that_turns_out_a_truck_goes_only_to_those_that_missed_it(store):
    store.destinations.save(destination("all"))
    store.destinations.save(destination("trucks", labels=["truck"]))
    store.events.save([car := event(attributes={"type": "car"}, track="a1")])
    store.events.save([], [Revision("a1", {"type": "truck"})])
    assert queued(store, "all") == [car]
    assert [(each.id, each.what) for each in queued(store, "trucks")] == [(car.id, "truck")]


def test_each_destination_is_sent_an_event_once_when_it_comes_to_want_it(store):
    rules = {
        "at once": {"confirmed_only": False, "labels": ["truck"]},
        "vehicles": {"labels": ["vehicle"]},
        "trucks": {"labels": ["truck"]},
        "sure": {"min_score": 0.8},
        "large": {"min_size": 0.2},
        "small": {"max_size": 0.1},
    }
    for name, settings in rules.items():
        store.destinations.save(destination(name, **settings))
    truck, guessed = {"type": "truck"}, {"guesses": ("type",)}
    far = {"score": 0.6, "box": (0, 0, 0.1, 0.1)}
    near = {"score": 0.9, "box": (0, 0, 0.5, 0.5)}

    def sent():
        return [name for name in rules for _ in queued(store, name)]

    def revise(attributes, key=None, **fields):
        revision = Revision("a1", attributes, key, **fields)
        store.events.save([], [revision], {key: b"jpeg"} if key else None)
        return sent()

    store.events.save([event(attributes=truck, track="a1", confirmed=False, **guessed, **far)])
    assert sent() == ["at once"]
    assert revise(truck, **guessed) == ["at once", "vehicles", "small"]
    assert revise(truck) == ["at once", "vehicles", "trucks", "small"]
    assert revise({"type": "car"}, "events/near.jpg", **near) == [*rules]
    assert revise(truck, "events/far.jpg", **far) == [*rules]
    assert [queued(store, name)[0].confirmed for name in ("at once", "trucks")] == [False, True]


def test_limits_on_score_and_size_never_silence_a_camera_s_health_or_a_region(store):
    store.destinations.save(destination(min_score=0.9, min_size=0.5))
    faint = {"score": 0.5, "box": (0, 0, 0.1, 0.1)}
    kept = [event(kind="health", label="offline"), event(kind="region", label="free", **faint)]
    store.events.save([event(**faint), *kept])
    assert queued(store) == kept


def test_events_that_are_confirmed_late_go_in_order_and_respect_the_cooldown(store):
    store.destinations.save(destination(cooldown_s=60))
    doubted = {"confirmed": False, "track": "old"}
    old = [event(at=10, **doubted), event(kind="zone", place="dock", at=10, **doubted)]
    store.events.save([*old[::-1], event(at=99, confirmed=False, track="recent")])
    store.events.save([sure := event(at=100)])
    store.events.save([], [Revision("old", {}), Revision("recent", {})])
    store.events.save([event(at=110)])
    assert [each.id for each in queued(store)] == [sure.id, *(each.id for each in old)]
    assert tally(store).suppressed == 2


def test_a_cooldown_holds_back_only_more_of_the_same(store):
    store.destinations.save(destination(cooldown_s=60))
    car, truck = ({"attributes": {"type": name}} for name in ("car", "truck"))
    sent = [event(at=100, **car), event(at=101, **truck), event("yard", at=102, **car)]
    store.events.save([*sent, event(at=159, **car), event(at=99, **car)])
    store.events.save([again := event(at=160, **car), event(at=161, **car)])
    assert queued(store) == [*sent, again]
    assert tally(store).suppressed == 3


def test_a_full_backlog_drops_its_oldest_and_every_event_is_accounted_for(store):
    store.outbox.limit = 3
    store.destinations.save(destination())
    store.events.save(events := [event(at=at) for at in range(1, 6)])
    assert queued(store) == events[2:]
    assert tally(store) == DeliveryCounts(backlog=3, oldest_at=3, dropped=2)
    first = store.outbox.waiting("hook")[0].number
    for _ in range(2):
        store.outbox.mark_delivered("hook", first, 9)
    store.outbox.drop("hook")
    assert tally(store) == DeliveryCounts(delivered=1, dropped=4, last_delivered_at=9)
    store.events.save([event()])
    assert len(store.outbox.waiting("hook", after=first + 2)) == 1


def test_a_site_file_s_destinations_keep_their_backlog_and_store_no_secret(store, caplog):
    secrets = {"secret": SECRET, "headers": {"X-Key": "hush"}, "username": "u", "password": "hush"}
    url = "https://127.0.0.1/hush"
    kept, gone = (replace(destination(n, url, **secrets), from_file=True) for n in ("kept", "gone"))
    store.destinations.save(own := destination("own", url, **secrets))
    store.destinations.declare([kept, gone])
    store.events.save([event()])
    store.destinations.declare([kept])
    (stored, counts), (also_stored, _) = store.destinations.list()
    assert (stored.name, counts.backlog, also_stored) == ("kept", 1, own)
    assert stored.target == replace(
        kept.target,
        url="https://127.0.0.1/***",
        secret="***",
        password="***",
        headers=(("X-Key", "***"),),
    )
    assert queued(store, "gone") == []
    assert "'gone': removed" in caplog.text and "backlog of 1" in caplog.text
