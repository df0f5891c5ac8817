import random
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import NotFoundError
from driftline.domain.events import Correction, EventFilter, EventKind, Revision
from driftline.domain.layout import Layout, Line, Zone
from driftline.domain.samples import NOT_AN_OBJECT
from driftline.storage.event_pages import Cursor
from driftline.storage.event_pruning import EventPruning
from tests.support.events import NOON, event
from tests.support.stored import shown_event, snapshot_of

ALL = EventFilter()
GATE = {"kind": EventKind.LINE, "place": "gate", "direction": "in"}


def totals(store, wanted=ALL):
    return {(t.kind, t.what): t.count for t in store.events.counts.totals(wanted)}


def passes(wanted, one):
    fields = (one.camera, one.kind, one.place, one.direction)
    choices = (wanted.cameras, wanted.kinds, wanted.places, wanted.directions)
    return (
        all(not values or field in values for field, values in zip(fields, choices, strict=True))
        and (not wanted.labels or bool({one.label, one.what} & set(wanted.labels)))
        and (wanted.since or 0) <= one.at < (wanted.until or 2**33)
    )


def test_pages_exports_and_counts_agree_with_a_plain_search(store):
    draw = random.Random(0)
    # Few different times, so that pages end among events of one frame.
    stored = [
        event(
            NOON + draw.randrange(40) * 450,
            draw.choices(["car", "person", "truck", "bus"], [30, 15, 4, 1])[0],
            camera=draw.choice("abcd"),
            **draw.choice([{}, GATE, GATE | {"direction": "out"}]),
        )
        for _ in range(400)
    ]
    for start in range(0, len(stored), 100):
        store.events.save(stored[start : start + 100])
    for wanted, limit in [
        (ALL, 150),
        (EventFilter(labels=("vehicle",)), 13),
        (EventFilter(labels=("bus", "person"), cameras=("a", "b")), 7),
        (EventFilter(("c",), (EventKind.LINE,), ("car",), ("gate",), ("out",)), 3),
        (EventFilter(kinds=(EventKind.OBJECT,), since=NOON + 900, until=NOON + 9000), 20),
        (EventFilter(kinds=(EventKind.OBJECT,), places=("gate",)), 5),
    ]:
        right = sorted((e for e in stored if passes(wanted, e)), key=lambda e: (e.at, e.id))[::-1]
        for start in range(0, len(right) + 1, limit):
            before = Cursor(right[start - 1].at, right[start - 1].id) if start else None
            assert store.events.page(wanted, before, limit) == right[start : start + limit]
        assert [one for page in store.events.pages(wanted) for one in page] == right
        assert sum(t.count for t in store.events.counts.totals(wanted)) == len(right)
    for first in (NOON, NOON - 2700):
        edges = range(first, first + 7 * 3600, 3600)
        by_hour = Counter((e.what, int(e.at - first) // 3600) for e in stored)
        assert store.events.counts.over_time(ALL, edges, ["what"]) == {
            (what,): [by_hour[what, hour] for hour in range(6)] for what, _ in by_hour
        }


def test_saving_again_after_a_lost_reply_changes_nothing(store):
    one = event(snapshot_key="events/a.jpg")
    assert store.events.save([one], snapshots={"events/a.jpg": b"a"}) == [one]
    assert store.events.save([one], snapshots={"events/a.jpg": b"a"}) == []
    assert totals(store) == {("object", "car"): 1}
    assert snapshot_of(store, one.id) == b"a"


def test_counts_are_exact_between_any_times(store):
    draw = random.Random(0)
    times = [NOON + draw.uniform(0, 6 * 86400) for _ in range(300)]
    store.events.save([event(at) for at in times])
    for _ in range(30):
        quarters = sorted(draw.sample(range(-100, 700), draw.choice([2, 5, 40])))
        edges = [NOON + quarter * 900 + draw.choice([0, 1, 450.5, 899]) for quarter in quarters]
        right = [sum(a <= at < b for at in times) for a, b in pairwise(edges)]
        assert store.events.counts.over_time(ALL, edges, []) == ({(): right} if any(right) else {})
        found = store.events.counts.totals(EventFilter(since=edges[0], until=edges[-1]))
        assert sum(total.count for total in found) == sum(right)


def test_counts_say_how_many_of_their_events_have_been_removed(store):
    store.events.save([event(NOON + minute * 60) for minute in range(0, 60, 2)])
    outlived = partial(store.events.counts.outlived, ALL, NOON - 3600, NOON + 3000)
    assert outlived() == 0
    EventPruning(store.database, store.blobs).drop_events(NOON + 20 * 60, 100)
    assert outlived() == 10


def test_a_revision_moves_counts_and_frees_a_snapshot_that_nothing_shares(store):
    first = event(snapshot_key="events/a.jpg")
    crossed = event(**GATE, track=first.track, snapshot_key="events/a.jpg")
    store.events.save([first, crossed], snapshots={"events/a.jpg": b"a"})
    for name in "bc":
        better = Revision(first.track, {"type": "truck"}, f"events/{name}.jpg", (0, 0, 1, 1), 0.5)
        store.events.save([], [better], {better.snapshot_key: name.encode()})
    assert store.blobs.list("events/") == ["events/a.jpg", "events/c.jpg"]
    assert (snapshot_of(store, first.id), shown_event(store, first.id).box) == (b"c", (0, 0, 1, 1))
    assert shown_event(store, crossed.id).text == "A truck crossed the gate (in)"
    assert shown_event(store, crossed.id).box == crossed.box
    assert totals(store) == {("object", "truck"): 1, ("line", "truck"): 1}
    assert store.events.choices().labels == ["truck", "vehicle"]


def test_a_correction_holds_for_the_whole_track_outranks_the_model_and_can_be_undone(store):
    first = event()
    store.events.save([first, event()])
    store.events.correct(first.id, Correction("bus", "type"))
    store.events.save([event(**GATE, track=first.track)], [Revision(first.track, {"type": "van"})])
    assert shown_event(store, first.id).text == "A bus appeared"
    assert totals(store) == {("object", "car"): 1, ("object", "bus"): 1, ("line", "bus"): 1}
    assert store.events.correct(first.id, Correction(NOT_AN_OBJECT)) == Correction("bus", "type")
    assert totals(store) == {("object", "car"): 1}
    assert len(store.events.page(ALL)) == 3
    store.events.correct(first.id, None)
    assert totals(store) == {("object", "car"): 1, ("object", "van"): 1, ("line", "van"): 1}
    with pytest.raises(NotFoundError):
        store.events.correct("nothing", None)


def test_old_counts_are_pruned_and_never_go_below_zero(store):
    old = event(NOON - 86400)
    store.events.save([old, event()])
    store.events.counts.prune(NOON - 3600)
    store.events.correct(old.id, Correction(NOT_AN_OBJECT))
    assert totals(store) == {("object", "car"): 1}


def test_a_camera_keeps_its_layout_and_its_memory(store):
    corners = ((0.0, 0.0), (1.0, 0.0), (1.0, 0.5))
    line = Line("gate", (0.0, 0.0), (1.0, 1.0), ("bus",), ("up", "down"))
    layout = Layout((Zone("yard", corners, ("car",), 5.0),), (line,), (corners,), (corners,))
    spec = CameraSpec("cam", "sample", "traffic", layout=layout)
    store.cameras.save_all([spec, replace(spec, name="bare", layout=Layout())])
    assert [each.layout for each in store.cameras.list()] == [layout, Layout()]
    store.events.save([], memories={"cam": {"regions": {"bay": {"occupancy": "free"}}}})
    assert store.events.region_states("cam") == {"bay": {"occupancy": "free"}}
    store.events.save([], memories={"cam": None})
    assert store.events.memory("cam") == {}


def test_an_object_s_events_join_the_counts_when_it_is_confirmed_and_never_leave(store):
    first = event(confirmed=False, guesses=("type",))
    second = event(NOON + 1, **GATE, track=first.track, confirmed=False, guesses=("type",))
    store.events.save([first, second, other := event(NOON + 2, "person", confirmed=False)])
    assert (totals(store), store.events.page(ALL)) == ({}, [other, second, first])

    store.events.save([], [Revision(first.track, {"type": "truck"}, guesses=("type",))])
    assert shown_event(store, second.id).guesses == ("type",)
    store.events.save([], [Revision(first.track, {"type": "truck"}, confirmed=False)])
    assert totals(store) == {("object", "truck"): 1, ("line", "truck"): 1}
    confirmed = store.events.page(EventFilter(confirmed=True))
    assert [(each.id, each.guesses) for each in confirmed] == [(second.id, ()), (first.id, ())]
    assert store.events.page(EventFilter(confirmed=False)) == [other]
    assert totals(store, EventFilter(confirmed=False)) == {("object", "person"): 1}


def test_a_person_who_names_a_class_confirms_the_object_until_they_take_it_back(store):
    store.events.save([one := event(confirmed=False, guesses=("type",))])
    store.events.correct(one.id, Correction("truck", "type"))
    shown = shown_event(store, one.id)
    assert (shown.confirmed, shown.guesses, totals(store)) == (True, (), {("object", "truck"): 1})
    store.events.correct(one.id, Correction(NOT_AN_OBJECT))
    assert not shown_event(store, one.id).confirmed
    store.events.correct(one.id, None)
    assert (shown_event(store, one.id), totals(store)) == (one, {})
