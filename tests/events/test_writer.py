import asyncio

import pytest

from driftline.domain.events import Revision
from driftline.events.writer import EventWriter, QueueLimits
from driftline.storage.store import Store
from tests.support.events import event


@pytest.mark.parametrize(
    "doubt",
    [{"confirmed": False}, {"guesses": ("type",)}, {"attributes": {}}, {"what": "truck"}],
    ids=["unconfirmed", "guessed", "unclassified", "settled otherwise"],
)
async def test_a_crowded_queue_takes_a_verdict_but_no_better_view(tmp_path, doubt):
    with Store.open(tmp_path) as store:
        writer = EventWriter(store.events, lambda _: None, QueueLimits(events=8))
        doubted = event(**doubt)
        raised = [doubted, *(event() for _ in range(4))]
        writer.add(raised)
        writer.add(revisions=[Revision(raised[1].track, {}, box=(0, 0, 1, 1), score=0.99)])
        writer.add(revisions=[Revision(doubted.track, {"type": "car"})])
        assert writer.waiting == len(raised) + 1
        await writer.finish()
        stored = store.events.as_raised(doubted.id)
        assert (stored.confirmed, stored.guesses, stored.what) == (True, (), "car")


async def test_a_full_queue_spares_the_verdict_on_a_stored_event(tmp_path):
    with Store.open(tmp_path) as store:
        writer = EventWriter(store.events, lambda _: None, QueueLimits(events=4, verdicts=1))
        writer.add([doubted := event(confirmed=False)])
        await writer.finish()
        writer.add(revisions=[Revision(doubted.track, {})])
        for later in (event(confirmed=False) for _ in range(10)):
            writer.add([later])
            writer.add(revisions=[Revision(later.track, {})])
        assert writer.waiting == 4
        await writer.finish()
        assert store.events.as_raised(doubted.id).confirmed
        assert store.events.as_raised(later.id).confirmed


async def test_removing_a_camera_does_not_wait_for_the_next_shared_write(tmp_path, monkeypatch):
    monkeypatch.setattr("driftline.events.writer.Pace.wait_s", lambda *_: 86_400)
    with Store.open(tmp_path) as store:
        writer = EventWriter(store.events, lambda _: None, QueueLimits())
        writing = asyncio.create_task(writer.keep_writing())
        writer.add([last := event()])
        writer.remember(last.camera, None)
        await asyncio.wait_for(writer.wait_until_stored(last.camera), 120)
        assert store.events.as_raised(last.id).camera == last.camera
        assert writing.cancel()
