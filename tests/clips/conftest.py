import pytest

from driftline.storage.store import Store
from tests.support.clip_site import clip_site


@pytest.fixture
async def site(tmp_path):
    with Store.open(tmp_path / "data") as store:
        async with clip_site(store) as running:
            yield running
