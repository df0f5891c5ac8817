from driftline.domain.events import Revision
from driftline.events.writer import EventWriter, QueueLimits
from driftline.storage.store import Store
from tests.support.events import event


async def test_a_crowded_queue_still_takes_the_revision_that_confirms_an_object(tmp_path):
    with Store.open(tmp_path) as store:
        writer = EventWriter(store.events, lambda _: None, QueueLimits(events=8))
        doubted = event(confirmed=False)
        raised = [doubted, *(event() for _ in range(4))]
        writer.add(raised)
        for each in raised:
            writer.add(revisions=[Revision(each.track, {"type": "car"})])
        assert writer.waiting == len(raised) + 1
        await writer.finish()
        assert store.events.as_raised(doubted.id).confirmed
