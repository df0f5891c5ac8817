import json
import sqlite3
from contextlib import closing

import pytest

from driftline.config.destinations import DestinationChange, read_destinations
from driftline.config.yaml_file import YamlFile
from driftline.domain.events import EventFilter
from driftline.storage.store import Store
from tests.storage import format_3
from tests.storage.format_1 import MADE_AT
from tests.storage.upgrading import upgraded, without_additions
from tests.support.events import event


@pytest.mark.parametrize("way", ["in place", "restored"])
@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_no_value_changes_and_its_events_are_confirmed(request, tmp_path, way, backend):
    url = request.getfixturevalue("postgres").database() if backend == "postgresql" else None
    with upgraded(format_3.build, tmp_path, way, url) as (store, expected):
        assert all(expected.values())
        assert without_additions(store, expected) == expected
        old = store.events.page(EventFilter(confirmed=True))
        assert [(each.confirmed, each.guesses) for each in old] == [(True, ())] * 11

        store.events.save([doubted := event(MADE_AT + 900, camera="gate", confirmed=False)])
        assert store.events.page(EventFilter(confirmed=False)) == [doubted]
        assert sum(total.count for total in store.events.counts.totals(EventFilter())) == 10
        assert store.outbox.waiting("hook")[-1].event == doubted


def test_its_destinations_get_everything_until_someone_chooses_otherwise(tmp_path):
    def waiting_after(choice):
        (site := tmp_path / "site.yaml").write_text(
            "destinations:\n"
            f"  - {{name: broker, url: 'mqtt://127.0.0.1:1'{choice}}}\n"
            "  - {name: new, url: 'mqtt://127.0.0.1:1'}\n"
        )
        store.destinations.declare(read_destinations(YamlFile(site)))
        return [each.name for each, _ in store.destinations.list() if each.rules.confirmed_only]

    format_3.build(tmp_path / "data")
    with Store.open(tmp_path / "data") as store:
        _, (hook, _) = store.destinations.list()
        store.destinations.save(DestinationChange(cooldown_s=5).applied_to(hook))
        assert waiting_after("") == waiting_after("") == ["new"]
        assert waiting_after(", confirmed_only: true") == ["broker", "new"]
        assert waiting_after(", confirmed_only: false") == ["new"]
        assert waiting_after("") == ["broker", "new"]


def test_its_destinations_whose_places_cancelled_a_kind_are_sent_what_they_were(tmp_path):
    format_3.build(tmp_path / "data")
    rules = json.dumps({"kinds": ["object", "zone", "health"], "places": ["yard"]})
    with closing(sqlite3.connect(tmp_path / "data" / "driftline.db")) as old, old:
        old.execute("UPDATE destinations SET rules = ?", [rules])
    with Store.open(tmp_path / "data") as store:
        assert [each.rules.sent_kinds for each, _ in store.destinations.list()] == [("zone",)] * 2
