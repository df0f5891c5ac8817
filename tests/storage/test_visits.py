import pytest

from driftline.domain.errors import NotFoundError
from driftline.domain.events import Correction, EventFilter, EventKind, Revision
from driftline.domain.samples import NOT_AN_OBJECT
from driftline.storage.event_pages import Cursor
from driftline.storage.event_pruning import EventPruning
from driftline.storage.purge import purge
from driftline.storage.visits import VisitCounts
from tests.storage import format_3
from tests.storage.upgrading import upgraded
from tests.support.events import NOON, event
from tests.support.stored import everything_in

ALL = EventFilter()


def spans(store, wanted=ALL, **page):
    found = store.visits.page(wanted, **page)
    return [(visit.camera, visit.started_at - NOON, visit.last_at - NOON) for visit in found]


def test_a_visit_ends_at_a_pause_or_after_five_minutes_and_keeps_to_its_camera(store):
    offline = event(NOON + 75, kind=EventKind.HEALTH, track=None)
    store.events.save([event(NOON + at) for at in (30, 0, 60, 91)] + [offline])
    store.events.save([event(NOON + at, camera="road") for at in range(10, 400, 20)])
    road = [("road", 330, 390), ("road", 10, 310)]
    assert spans(store) == [road[0], ("cam", 91, 91), road[1], ("cam", 0, 60)]
    assert spans(store, EventFilter(("road",))) == road
    assert spans(store, EventFilter(since=NOON + 10, until=NOON + 91)) == road[1:]
    second = store.visits.page(ALL)[1]
    assert spans(store, before=Cursor(second.started_at, second.id), limit=1) == road[1:]


def test_an_object_joins_when_it_is_confirmed_and_the_visit_needs_review_again(store):
    store.events.save([doubted := event(NOON, "person", confirmed=False)])
    assert spans(store) == []
    store.events.save([car := event(NOON + 20)])
    assert store.visits.mark({car.id: NOON + 20}, reviewed=True) == [car.id]
    assert (store.visits.count(ALL), spans(store, reviewed=False)) == (VisitCounts(1, 0), [])

    store.events.save([], [Revision(doubted.track, {})])
    assert spans(store, reviewed=False) == [("cam", 0, 20)]
    store.events.save([event(NOON + 25)])
    assert store.visits.mark({car.id: NOON + 20}, reviewed=True) == []
    assert store.visits.get(car.id).who == {"person": 1, "car": 2}


def test_a_card_shows_the_person_who_is_largest_and_whole_and_follows_corrections(store):
    def seen(at, what, box, **changes):
        return event(NOON + at, what, box=box, snapshot_key="events/a", **changes)

    car = seen(0, "car", (0.1, 0.1, 0.9, 0.9))
    far = seen(1, "person", (0.4, 0.4, 0.45, 0.5))
    cut = seen(2, "person", (0, 0.2, 0.3, 0.9))
    near = seen(3, "person", (0.4, 0.3, 0.6, 0.9), track=cut.track, kind=EventKind.ZONE, place="a")
    store.events.save([car, far, cut, near], snapshots={"events/a": b"a"})
    visit = store.visits.get(car.id)
    assert (visit.objects, visit.places) == ([near, far, car], ["a"])
    assert spans(store, EventFilter(labels=("person",), places=("a",))) == [("cam", 0, 3)]
    assert spans(store, EventFilter(labels=("car",), places=("a",))) == []

    for wrong in (near, far):
        store.events.correct(wrong.id, Correction(NOT_AN_OBJECT))
    store.events.correct(car.id, Correction("truck", "type"))
    visit = store.visits.get(car.id)
    assert (visit.who, visit.places, visit.objects[0].id) == ({"truck": 1}, [], car.id)
    store.events.correct(car.id, Correction(NOT_AN_OBJECT))
    assert (spans(store), store.visits.count(ALL).total) == ([], 0)


def test_a_person_s_word_makes_a_visit_until_they_take_it_back(store):
    store.events.save([doubted := event(confirmed=False)])
    store.events.correct(doubted.id, Correction("truck", "type"))
    assert store.visits.get(doubted.id).who == {"truck": 1}
    store.events.correct(doubted.id, None)
    assert spans(store) == []
    with pytest.raises(NotFoundError):
        store.visits.get(doubted.id)


def test_a_visit_goes_with_its_last_event(store):
    store.events.save([event(NOON + at) for at in (0, 100, 110)] + [event(NOON + 200, camera="b")])
    EventPruning(store.database, store.blobs).drop_events(NOON + 105, 100)
    assert len(everything_in(store)["visits"]) == 2
    purge(store, "b")
    assert len(everything_in(store)["visits"]) == len(spans(store)) == 1


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_an_upgrade_gives_stored_events_their_visits_as_reviewed(request, tmp_path, backend):
    url = request.getfixturevalue("postgres").database() if backend == "postgresql" else None
    with upgraded(format_3.build, tmp_path, "in place", url) as (store, _):
        of_objects = [each for each in store.events.page(ALL) if each.track]
        visits = [store.visits.get(key) for key in {each.visit for each in of_objects}]
        assert sum(len(visit.events) for visit in visits) == len(of_objects) > 0
        for visit in visits:
            first, last = visit.events[0], visit.events[-1]
            assert (visit.reviewed, visit.started_at, visit.last_at) == (True, first.at, last.at)
