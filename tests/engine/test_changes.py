"""New settings for a camera that is running."""

from dataclasses import replace

import numpy as np
import pytest

from driftline.analytics.stops import REST_S
from driftline.domain.events import EventFilter
from driftline.domain.layout import Layout, Line, Zone
from driftline.media.pictures import ArrayPicture, decode_jpeg
from driftline.storage.store import Store
from tests.support.engines import NAME, camera, running, until
from tests.support.tiny_models import own_detector

RIGHT = ((0.5, 0), (1, 0), (1, 1), (0.5, 1))
TOP = ((0, 0), (1, 0), (1, 0.25), (0, 0.25))
GROUND = np.random.default_rng(0).integers(60, 120, (256, 320, 3), np.uint8)

pytestmark = pytest.mark.usefixtures("stated_admission")


async def show(run, *lefts):
    """The result of the last of some analysed frames, each with a red patch at that place."""
    results = run.results[NAME]
    for left in lefts:
        pixels = GROUND.copy()
        pixels[100:160, left : left + 60] = (255, 0, 0)
        seen = len(results)
        await until(
            lambda pixels=pixels, seen=seen: (
                any(each.latency_ms is not None for each in results[seen:])
                or run.engine.push(NAME, ArrayPicture(pixels))
            )
        )
    return next(each for each in reversed(results) if each.latency_ms is not None)


async def park(run, left):
    until_s = (await show(run, left)).time_s + REST_S + 0.5
    while (result := await show(run, left)).time_s < until_s:
        pass
    return result


def texts(store):
    return [event.text for page in store.events.pages(EventFilter()) for event in page][::-1]


async def test_new_settings_keep_the_connection_and_tell_of_nothing_twice(data_dir, tmp_path):
    yard = Layout((Zone("yard", RIGHT),))
    spec = camera("browser", own_detector(tmp_path), fps=30, layout=yard)
    async with running(data_dir, spec) as run:
        engine = run.engine
        await show(run, *range(10, 200, 10))
        (patch,) = (await park(run, 200)).objects
        told = ["A patch appeared", "A patch entered the yard"]
        await until(lambda: texts(engine.store) == told)
        first = engine.running[NAME]
        reader = first.reader

        drawn = Layout((Zone("drive", RIGHT),), (Line("gate", (0.4, 1), (0.4, 0)),), (TOP,))
        spec = replace(spec, layout=drawn, fps=25, slow_to_learn=True, approve_first=True)
        await engine.update_camera(spec)
        assert [found.track for found in (await show(run, 200)).objects] == [patch.track]
        assert (engine.running[NAME], first.reader, reader.fps) == (first, reader, 25)
        assert first.learning.learners[0].versions.approve_first

        spec = replace(spec, layout=replace(drawn, privacy=(TOP,)))
        await engine.update_camera(spec)
        pictures = []
        engine.listen(lambda frame, _: pictures.append(frame.picture))
        assert await engine.still(NAME) is None
        assert (await park(run, 200)).objects
        assert max(picture.rgb()[:60].max() for picture in pictures) == 0
        assert decode_jpeg((await engine.still(NAME)).background)[:20].max() < 8
        assert engine.running[NAME].reader is reader

        await engine.update_camera(replace(spec, layout=replace(spec.layout, ignore=(RIGHT,))))
        assert (await show(run, 200, 200)).objects == ()
    with Store.open(data_dir) as store:
        assert texts(store) == told
