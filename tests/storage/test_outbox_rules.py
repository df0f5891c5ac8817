"""Visits, hours, arming, and which filters apply to which kinds."""

from dataclasses import replace
from datetime import datetime

import pytest

from driftline.domain.events import Revision
from tests.support.alerts import destination, event


def phone(store, **settings):
    store.destinations.save(destination("phone", "ntfy://127.0.0.1/topic", **settings))


def queued(store, name="phone"):
    return [entry.event for entry in store.outbox.waiting(name)]


def happen(store, story):
    """`story` is such as `car@0 person@5`."""
    for label, at in (word.split("@") for word in story.split()):
        store.events.save([event(label=label, at=float(at))])


@pytest.mark.parametrize(
    ("settings", "story", "told"),
    [
        ({}, "person@0 person@20 car@45 person@49 dog@70", "person@0"),
        ({}, "car@0 dog@5 person@10 person@20 car@25", "car@0 person@10"),
        ({}, "car@0 car@31", "car@0 car@31"),
        ({}, "person@0 car@20 car@40 person@55", "person@0 person@55"),
        ({}, "car@0 car@25 car@50 bear@60", "car@0 bear@60"),
        ({"labels": ["dog"]}, "car@0 dog@10 car@30 car@50 dog@60 dog@70", "dog@10 dog@60"),
        ({}, "person@100 person@90 person@10 person@11", "person@100 person@10"),
        ({}, " ".join(f"person@{at}" for at in range(0, 400, 20)), "person@0 person@320"),
        ({"cooldown_s": 60}, "car@0 car@40 person@45 car@120", "car@0 person@45 car@120"),
        ({"cooldown_s": 60}, "person@0 person@40 person@65", "person@0 person@65"),
        ({"once_per_visit": False}, "car@0 car@1", "car@0 car@1"),
    ],
)
def test_a_phone_is_told_once_of_a_visit_and_always_of_a_new_person(store, settings, story, told):
    phone(store, **settings)
    happen(store, story)
    assert " ".join(f"{each.label}@{each.at:g}" for each in queued(store)) == told


def test_a_visit_that_the_cooldown_holds_back_is_not_told_by_its_next_event(store):
    phone(store, cooldown_s=600)
    store.events.save([first := event(at=0), event(at=60), event(kind="zone", place="a", at=61)])
    assert queued(store) == [first]


def test_cameras_health_and_regions_are_told_apart_and_drift_is_not_told(store):
    phone(store)
    told = [event(), event("yard"), event(kind="health", label="offline")]
    told += [event(kind="region", place="A1", label=state) for state in ("free", "occupied")]
    store.events.save([*told, event(kind="drift", label="drift")])
    assert queued(store) == told


@pytest.mark.parametrize("confirmed_only", [True, False])
def test_a_visit_whose_events_are_confirmed_later_is_one_message(store, confirmed_only):
    phone(store, confirmed_only=confirmed_only)
    doubted = {"label": "person", "track": "a", "confirmed": False}
    first = event(at=1, **doubted)
    store.events.save([first, event(kind="zone", place="yard", at=2, **doubted)])
    store.events.save([], [Revision("a", {})])
    store.events.save([event(kind="line", place="door", at=9, label="person", track="a")])
    (told,) = queued(store)
    assert (told.id, told.visit) == (first.id, first.id if confirmed_only else None)


@pytest.mark.parametrize(
    ("when", "is_told"),
    [
        ("2026-03-27T21:59+01:00", False),
        ("2026-03-27T22:00+01:00", True),
        ("2026-03-27T03:00+01:00", False),  # Thursday's night.
        ("2026-03-28T05:59+01:00", True),
        ("2026-03-29T05:59+02:00", True),  # The clocks have just gone forward.
        ("2026-03-29T06:00+02:00", False),
        ("2026-03-29T23:00+02:00", False),
        ("2026-10-25T02:30+02:00", True),  # They go back, and this time comes twice.
        ("2026-10-25T02:30+01:00", True),
        ("2026-10-25T05:59+01:00", True),
        ("2026-10-26T23:59+01:00", True),
    ],
)
def test_hours_follow_the_site_s_clock_at_the_event_s_time(store, when, is_told):
    store.site_settings.change(lambda site: replace(site, time_zone="Europe/Berlin"))
    phone(store, hours=[{"days": "fri-sat", "start": "22:00", "end": "6:00"}, {"days": "Monday"}])
    store.events.save([event(at=datetime.fromisoformat(when).timestamp())])
    assert bool(queued(store)) == is_told


def test_someone_who_is_still_there_when_the_hours_begin_is_told_of(store):
    store.site_settings.change(lambda site: replace(site, time_zone="UTC"))
    phone(store, hours="00:01-06:00")
    happen(store, "person@50 person@61")
    assert [each.at for each in queued(store)] == [61]


def test_disarming_silences_phones_but_not_health_nor_brokers_and_webhooks(store):
    phone(store)
    store.destinations.save(destination("hook"))
    store.site_settings.change(lambda site: site.with_arming(False, 100))
    happen(store, "person@105 car@60")
    store.events.save([event(kind="health", label="offline", at=106)])
    store.site_settings.change(lambda site: site.with_arming(True, 107))
    happen(store, "person@110 person@111")
    assert [each.at for each in queued(store)] == [60, 106, 110]
    sent = [(entry.event.at, entry.notify) for entry in store.outbox.waiting("hook")]
    assert sent == [(105, False), (60, True), (106, True), (110, True), (111, False)]


def test_a_phone_that_ignores_arming_is_told_once_of_a_visit_while_disarmed(store):
    phone(store, only_when_armed=False)
    store.site_settings.change(lambda site: site.with_arming(False, 100))
    happen(store, "person@105 person@106 car@107")
    assert [each.at for each in queued(store)] == [105]


SEEN = {
    "seen": event(label="person"),
    "entered": event(kind="zone", place="yard", label="person"),
    "elsewhere": event(kind="zone", place="road", label="person"),
    "car": event(kind="zone", place="yard", attributes={"colour": "black"}),
    "offline": event(kind="health", label="offline"),
    "black": event(kind="health", label="black"),
}
PERSON_IN_YARD = {"labels": ["person"], "places": ["yard"]}


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        ({"kinds": ["zone", "health"], **PERSON_IN_YARD}, "entered offline black"),
        ({"kinds": ["zone", "health"], **PERSON_IN_YARD, "strict_filters": True}, "entered"),
        ({"kinds": ["object", "zone"], **PERSON_IN_YARD}, "seen entered"),
        (PERSON_IN_YARD, "entered"),
        ({"url": "ntfy://127.0.0.1/topic", **PERSON_IN_YARD}, "entered offline black"),
        ({"kinds": ["zone", "health"], "labels": ["black"]}, "car offline black"),
        ({"kinds": ["zone", "health"], "labels": ["vehicle", "offline"]}, "car offline"),
        ({"kinds": ["health"], "labels": ["black"]}, "black"),
    ],
)
def test_a_filter_applies_only_to_the_kinds_that_have_it(settings, wanted):
    rules = destination(**settings).rules
    assert [name for name, each in SEEN.items() if rules.wants(each)] == wanted.split()
