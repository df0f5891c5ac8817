from driftline.concurrency.tasks import in_thread
from driftline.storage.purge import purge, removed_cameras
from driftline.storage.store import Store
from tests.support.engines import NAME, camera, running, until


async def test_a_camera_that_is_purged_while_it_runs_writes_nothing_afterwards(learned_dir):
    async with running(learned_dir, camera("sample:day?seed=0"), realtime=False) as run:
        await until(lambda: run.is_trusted and len(run.results[NAME]) > 50)
        await run.engine.remove_camera(NAME)
        await in_thread(purge, run.engine.store, NAME)
    with Store.open(learned_dir) as store:
        assert (removed_cameras(store), store.blobs.list()) == ([], [])
