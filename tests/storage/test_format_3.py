import pytest

from driftline.domain.events import EventFilter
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
