"""Alerts follow a zone, line or region to its new name."""

import time
from dataclasses import replace

import pytest

from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.delivery_rules import Rules
from driftline.domain.destinations import Destination, Recipient
from driftline.domain.events import Revision
from driftline.domain.layout import Layout, Line, Zone
from tests.support.alerts import destination, event

LEFT = ((0, 0), (0.5, 0), (0.5, 1))
RIGHT = ((0.5, 0), (1, 0), (1, 1))


def camera(name="door", **zones):
    layout = Layout(tuple(Zone(*zone) for zone in zones.items()))
    return CameraSpec(name, "sample", "traffic", layout=layout)


def alert(store, name, places, cameras=()):
    rules = Rules(places=places, cameras=cameras)
    store.destinations.save(Destination(name, Recipient("http://127.0.0.1:9/"), rules))


def places(store):
    return {each.name: each.rules.places for each, _ in store.destinations.list()}


def test_the_old_name_stays_only_where_another_camera_needs_it(store):
    store.cameras.save_all([camera(yard=LEFT), camera("shed", Yard=LEFT)])
    alert(store, "all", ("YARD",))
    alert(store, "door", ("yard", "lawn"), ("Door",))
    alert(store, "shed", ("yard",), ("shed",))
    alert(store, "unfiltered", ())
    store.cameras.save(camera(drive=LEFT))
    assert places(store) == {
        "all": ("YARD", "drive"),
        "door": ("drive", "lawn"),
        "shed": ("yard",),
        "unfiltered": (),
    }


@pytest.mark.parametrize(
    ("after", "told", "wanted"),
    [
        ({"b": LEFT, "a": RIGHT}, {"a": "b", "b": "a"}, "b"),
        ({"c": ((0, 0), (1, 0), (0, 1)), "b": RIGHT}, {"a": "c"}, "c"),
        ({"c": ((0, 0), (1, 0), (0, 1)), "b": RIGHT}, {}, "a"),
        ({"a": LEFT, "b": RIGHT}, {"a": "nowhere"}, "a"),
    ],
)
def test_a_zone_that_was_swapped_or_moved_too_is_followed_as_told(store, after, told, wanted):
    store.cameras.save(camera(a=LEFT, b=RIGHT))
    alert(store, "hook", ("a",))
    store.cameras.save(camera(**after), told)
    assert places(store) == {"hook": (wanted,)}


def test_lines_and_regions_are_followed_too(store):
    def drawn(line, region):
        layout = Layout(lines=(Line(line, (0, 0), (1, 1)),))
        return replace(camera(), layout=layout, regions=(Region(region, (0, 0, 9, 9)),))

    store.cameras.save(drawn("line 1", "1"))
    alert(store, "hook", ("line 1", "1"))
    store.cameras.save(drawn("gate", "bay"))
    assert places(store) == {"hook": ("gate", "bay")}


def test_an_event_from_before_a_rename_is_sent_when_it_is_confirmed_after_it(store):
    store.cameras.save(camera(yard=LEFT))
    store.destinations.save(destination(places=["yard"]))
    doubted = event("door", "zone", place="yard", track="a", confirmed=False)
    store.events.save([doubted])
    store.cameras.save(camera(drive=LEFT))
    store.cameras.save(camera(path=LEFT, yard=RIGHT))
    store.events.save([], [Revision("a", {})])
    in_the_new_yard = event("door", "zone", time.time() + 60, place="yard")
    store.events.save([in_the_new_yard, event("shed", "zone", place="yard")])
    assert [entry.event.id for entry in store.outbox.waiting("hook")] == [doubted.id]
