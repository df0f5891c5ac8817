import pytest

from driftline.cli.start_labels import import_start_labels
from driftline.domain.cameras import CameraSpec
from driftline.storage.store import Store
from tests.support.car_park import car_park


@pytest.fixture(scope="session")
def park(tmp_path_factory):
    return car_park(tmp_path_factory.mktemp("park"))


@pytest.fixture
def store(data_dir, postgres):
    with Store.open(data_dir, postgres.database(migrated=True)) as opened:
        yield opened


@pytest.fixture
def bays(park):
    """Makes a cheap camera, with a few labels in `store` for it to learn from as it starts."""

    def make(name, store=None, **settings):
        settings = {"fps": 2, "slo_ms": 20_000, "regions": park.regions, **settings}
        spec = CameraSpec(name, str(park.frames), "parking", **settings)
        if store:
            import_start_labels(park.start_csv, [spec], store)
        return spec

    return make
