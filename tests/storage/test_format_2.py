import pytest

from driftline.domain.cameras import Region
from driftline.domain.delivery_rules import Rules
from driftline.domain.events import Correction, EventFilter, EventKind
from driftline.domain.layout import Line
from driftline.domain.results import Status
from driftline.storage.purge import RemovedCamera, purge, removed_cameras
from driftline.storage.retention import Retention, RetentionLimits
from driftline.storage.store import Store
from driftline.storage.tokens import Role, Token
from tests.storage import format_2
from tests.storage import test_format_1 as as_in_format_1
from tests.storage.format_1 import MADE_AT
from tests.storage.upgrading import upgraded, without_additions
from tests.support.engines import running, until
from tests.support.events import event
from tests.support.stored import DAY, shown_event, snapshot_of, stored_camera


@pytest.fixture(params=["in place", "restored"])
def site(request, tmp_path, backend):
    """The store, and all that it should hold."""
    url = request.getfixturevalue("postgres").database() if backend == "postgresql" else None
    with upgraded(format_2.build, tmp_path, request.param, url) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request):
    return request.param


def test_no_value_changes_even_when_it_is_first_opened_years_later(site):
    store, expected = site
    Retention(store, RetentionLimits()).tidy(MADE_AT + 730 * DAY)
    assert all(expected.values())
    assert without_additions(store, expected) == expected
    assert "730 days ahead" in store.health.status().problem


def test_its_layouts_events_alerts_and_charts_are_read(site):
    store, _ = site
    layout = stored_camera(store, "gate").layout
    assert layout.lines == (Line("kerb", (0, 0.5), (1, 0.5), (), ("north", "south")),)
    assert (layout.zones[0].dwell_s, len(layout.ignore), len(layout.privacy)) == (30, 1, 1)

    assert {each.kind for each in store.events.page(EventFilter())} == set(EventKind)
    assert shown_event(store, "event-5").correction == Correction("truck", "type", 1)
    assert snapshot_of(store, "event-2") == store.blobs.get("frames/a.jpg")
    assert sum(total.count for total in store.events.counts.totals(EventFilter())) == 9
    assert store.events.region_states("Zoë's bays") == {"bay 1": {"occupancy": "occupied"}}

    (broker, _), (hook, tally) = store.destinations.list()
    assert broker.rules == Rules(cameras=("gate",), labels=("truck",), places=("kerb",))
    assert (hook.target.secret, tally.delivered, tally.backlog) == ("a secret", 1, 3)
    store.events.save([event(MADE_AT + 900, camera="gate")])
    assert [entry.number for entry in store.outbox.waiting("hook")] == [3, 4, 5, 6]

    (merged,) = store.history.frames("old yard", MADE_AT - DAY, MADE_AT + DAY, 1)
    assert (merged.frames[Status.LATE], merged.p50_ms, merged.p99_ms) == (28, 13.5, 37)

    assert removed_cameras(store) == [RemovedCamera("old yard", 1, 0, 0, 0)]
    purge(store, "old yard")
    assert (removed_cameras(store), len(store.blobs.list("events/"))) == ([], 2)


def test_its_cameras_logins_labels_and_models_are_read(site):
    store, _ = site
    gate, bays = store.cameras.list()
    assert (gate.source, gate.slo_ms, gate.approve_first) == ("sample:day?seed=0", 20000, True)
    assert (bays.name, bays.paused, bays.slow_to_learn) == ("Zoë's bays", True, True)
    assert bays.regions[0] == Region("bay 1", (8, 8, 40, 48), None, (640, 360))
    assert store.tokens.verify("the admin token") == Token("admin", Role.ADMIN)
    assert store.tokens.verify_session("the wall cookie", MADE_AT) == Token("wall", Role.VIEWER)
    as_in_format_1.test_history_is_kept(site)
    as_in_format_1.test_labels_and_the_queue_are_kept_with_their_pictures(site)
    as_in_format_1.test_every_model_loads_and_answers(site)
    as_in_format_1.test_new_rows_get_numbers_that_were_never_used(site)


async def test_its_camera_serves_with_the_models_that_it_had(data_dir):
    format_2.build(data_dir)
    with Store.open(data_dir) as store:
        (gate,) = (spec for spec in store.cameras.list() if spec.name == "gate")
    async with running(data_dir, gate, policy="frozen") as run:
        served = await until(lambda: [each for each in run.results["gate"] if each.served_by])
        models = await run.engine.models()
    assert served[0].served_by["detect"] == "student v4"
    serving = {m.stage: [v.number for v in m.versions if v.state == "serving"] for m in models}
    assert serving == {"detect": [4], "type": [2]}
