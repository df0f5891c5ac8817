import pytest

from driftline.inference.trunks.trunk import load_trunk
from tests.support.tiny_models import RESNET


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def trunk(model_cache):
    return load_trunk(RESNET, model_cache)
