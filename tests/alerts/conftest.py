import uuid

import pytest

from driftline.alerts import mqtt_link, sender, service
from driftline.engine.engine import Engine
from driftline.engine.options import Options
from driftline.storage.store import Store
from tests.support.mosquitto import Mosquitto
from tests.support.receiver import Receiver, certificate


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(sender, "FIRST_WAIT_S", 0.02)
    monkeypatch.setattr(sender, "LONGEST_WAIT_S", 0.1)
    monkeypatch.setattr(service, "POLL_S", 0.05)
    monkeypatch.setattr(mqtt_link, "_REFRESH_S", 0.05)


@pytest.fixture
def store(data_dir):
    with Store.open(data_dir) as opened:
        yield opened


@pytest.fixture
async def site(store):
    """Its cameras are added paused, so it loads no model."""
    async with Engine(store, Options(serving=True)) as engine:
        yield engine


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory, tls):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto"), tls) as started:
        yield started


@pytest.fixture
def prefix():
    """Keeps a test's topics apart from the others'."""
    return f"site-{uuid.uuid4().hex[:8]}"
