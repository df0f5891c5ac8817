"""The whole way, from a camera's stream through its events to the route of their clips."""

import asyncio
import time
from dataclasses import replace

import pytest

from driftline.domain.events import EventFilter, EventKind
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.storage.store import Store
from tests.support.clip_site import played
from tests.support.clips import patch_clip, pattern_clip
from tests.support.engines import camera, until
from tests.support.rtsp import RtspServer
from tests.support.served import Served, metric
from tests.support.tiny_models import own_detector
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("stated_admission")

TOKEN = "the-admin-token"
TOP = [(0, 0), (1, 0), (1, 0.25), (0, 0.25)]


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    """A patch comes after 3 s, crosses the picture, and is then gone for long."""
    lefts = [*[400] * 15, *range(10, 250, 20), *[400] * 100]
    return patch_clip(tmp_path_factory.mktemp("passing") / "made", lefts)


def objects_of(store, name):
    return store.events.page(EventFilter((name,), (EventKind.OBJECT,), confirmed=True))


def test_each_kind_of_camera_gets_the_clip_that_it_should(data_dir, tmp_path, passing):
    spec = camera(passing, own_detector(tmp_path))
    with RtspServer(tmp_path) as rtsp:
        main = rtsp.publish(pattern_clip(tmp_path / "main.mp4", "640x512"))
        settings = {
            "file": {},
            "main": {"clip_source": main},
            "main down": {"clip_source": rtsp.url("none")},
            "masked": {"clip_source": main},
            "off": {"clips": False},
        }
        with Store.open(data_dir) as store:
            store.cameras.save_all([replace(spec, name=n, **own) for n, own in settings.items()])
        with Served(data_dir, token=TOKEN) as server, server.client(TOKEN) as admin:

            def clip_of(name):
                event = eventually(lambda: objects_of(server.store, name))[-1]
                return admin.get(f"/api/events/{event.id}/clip"), time.time() - event.at

            early, age_s = clip_of("masked")
            assert early.status_code == 404 or age_s > 5
            masking = admin.patch("/api/cameras/masked", json={"layout": {"privacy": [TOP]}})
            assert masking.status_code == 200, masking.text
            pictures = {}
            for name in ("file", "main", "main down", "masked"):
                eventually(lambda name=name: clip_of(name)[0].status_code == 200, every_s=0.5)
                pictures[name] = played(clip_of(name)[0].content)[1]
            errors = {each["name"]: each["clip_error"] for each in admin.get("/api/cameras").json()}
            assert clip_of("off")[0].status_code == 404
            assert metric(admin, "driftline_clips_written_total") >= 4

    widths = {name: shown[0].shape[1] for name, shown in pictures.items()}
    assert widths == {"file": 320, "main": 640, "main down": 320, "masked": 320}
    assert all(picture[:64].max() < 10 < picture[80:].mean() for picture in pictures["masked"])
    has_patch = [picture[130, :, 0].max() > 200 for picture in pictures["file"]]
    assert has_patch == [False] * 15 + [True] * 12 + [False] * (len(has_patch) - 27)
    assert "has no stream at that path" in errors.pop("main down")
    assert not any(errors.values())


@pytest.mark.parametrize(
    ("options", "clips"),
    [({"serving": True}, 1), ({"serving": True, "clips": False}, 0), ({"realtime": False}, 0)],
)
async def test_a_stop_ends_the_clip_and_only_a_server_cuts_any(data_dir, tmp_path, options, clips):
    spec = camera(patch_clip(tmp_path / "made", range(10, 250, 20)), own_detector(tmp_path))
    with Store.open(data_dir) as store:
        async with Engine(store, Options(**options)) as engine:
            await engine.prepare([spec])
            assert engine.cameras()[0].clips_allowed == bool(clips)
            engine.running[spec.name].begin()
            await until(lambda: asyncio.to_thread(objects_of, store, spec.name))
        assert len(store.clips.between(spec.name, 0, time.time())) == clips
