"""A new camera starts from another's student, whichever engine that one is in."""

from dataclasses import replace

from driftline.engine.engine import Engine
from driftline.engine.options import Options
from tests.support.engines import NAME, camera, running, until


async def test_a_student_is_lent_to_another_engine_while_its_camera_runs(learned_dir):
    async with running(learned_dir, camera("browser"), policy="frozen") as run:
        store = run.engine.store
        lent = run.engine.running[NAME].learning.detector.versions.current.weights
        await run.engine.disk(lambda: None)
        async with Engine(store, Options(realtime=False)) as other:
            await other.prepare([replace(camera("sample:day?seed=1"), name="new")])
            other.running["new"].begin()
            learner = other.running["new"].learning.detector
            await until(lambda: learner._borrowed or learner.versions.serving)
            assert all(learner._borrowed[name].equal(value) for name, value in lent.items())
        await run.engine.drop(NAME)
        await run.engine.disk(lambda: None)
        assert not any("lends" in state for _, state in store.models.states())
