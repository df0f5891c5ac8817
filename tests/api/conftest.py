"""One server on the real engine for all API tests. Its cameras are paused, so it is cheap."""

from itertools import count
from urllib.parse import quote

import pytest

from driftline.domain.samples import MarkedBox
from driftline.media.pictures import encode_jpeg
from driftline.media.sample.scene import SampleScene
from driftline.storage.blobs import new_key
from tests.support.questions import question
from tests.support.served import Served, data_folder

TOKEN = "the-admin-token"


@pytest.fixture(scope="session")
def server(tmp_path_factory, model_cache):
    media = tmp_path_factory.mktemp("media")
    data = data_folder(tmp_path_factory.mktemp("site"), model_cache)
    with Served(data, token=TOKEN, media_folders=(media,)) as served:
        yield served


@pytest.fixture(scope="session")
def admin(server):
    with server.client(TOKEN) as client:
        yield client


@pytest.fixture(scope="session")
def viewer(server, admin):
    made = admin.post("/api/tokens", json={"name": "lobby", "role": "viewer"})
    with server.client(made.json()["token"]) as client:
        yield client


@pytest.fixture
def stranger(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def numbers():
    return count(1)


@pytest.fixture
def add_camera(admin, numbers, stated_admission):
    """Adds a camera for this test only. Returns its JSON, with the `path` of its routes."""
    paths = []

    def add(name=None, **settings):
        name = name or f"camera {next(numbers)}"
        # With this SLO, a slow machine drops no frame.
        body = {"name": name, "source": "sample:day", "paused": True, "slo_ms": 20_000, **settings}
        reply = admin.post("/api/cameras", json=body)
        assert reply.status_code == 201, reply.text
        paths.append(f"/api/cameras/{quote(name, safe='')}")
        return {**reply.json(), "path": paths[-1]}

    yield add
    for path in paths:
        admin.delete(path)


@pytest.fixture(scope="session")
def ask(server):
    """Queues a question about a drawn frame, as the engine does. Returns the sample's id."""
    pixels = SampleScene(condition="day").render(10).rgb
    jpeg = encode_jpeg(pixels)
    reported = (MarkedBox((10, 20, 50, 60), "vehicle"), MarkedBox((200, 200, 300, 260), "vehicle"))

    def add(camera, **changes):
        key = new_key("frames", ".jpg")
        server.store.blobs.put(key, jpeg)
        frame = {"image_key": key, "width": pixels.shape[1], "height": pixels.shape[0]}
        asked = question(camera=camera["name"], boxes=reported, **frame, **changes)
        return server.store.samples.add(asked).id

    return add
