import time

import pytest

from driftline.cli.events_file import EventsFile
from driftline.domain.errors import StorageError
from driftline.domain.events import Revision
from driftline.storage.store import Store
from tests.support.command import lines
from tests.support.events import event


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store.open(tmp_path_factory.mktemp("data")) as opened:
        yield opened


def test_it_holds_this_run_s_events_as_they_finally_stand_whatever_the_clocks_say(store, tmp_path):
    now = time.time()
    store.events.save([event(now - 5, time_s=1.0), event(now + 500, time_s=2.0)])
    file = EventsFile(path := tmp_path / "events.jsonl", store.events, ["cam"])
    file.begin()
    car = event(now - 500, time_s=3.0, confirmed=False, guesses=("type",))
    shadow = event(now, "person", time_s=7.25, confirmed=False)
    store.events.save([shadow, car])
    store.events.save([], [Revision(car.track, {"type": "truck"})])
    file.close()
    keys = "camera", "kind", "label", "what", "track", "time", "confirmed", "guesses"
    assert [[line[key] for key in keys] for line in lines(path)] == [
        ["cam", "object", "vehicle", "truck", car.track, 3.0, True, []],
        ["cam", "object", "person", "person", shadow.track, 7.25, False, []],
    ]


def test_a_run_that_never_begins_leaves_the_last_file(store, tmp_path):
    (path := tmp_path / "events.jsonl").write_text("earlier")
    EventsFile(path, store.events, ["cam"]).close()
    assert path.read_text() == "earlier"


def test_a_file_that_cannot_be_written_is_found_at_the_beginning(store, tmp_path):
    with pytest.raises(StorageError, match="Cannot write"):
        EventsFile(tmp_path / "gone" / "events.jsonl", store.events, ["cam"]).begin()
