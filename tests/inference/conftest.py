import pytest


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def trunk(model_cache):
    # Not at the top, since the GPU tests below this folder run where little is installed.
    from driftline.inference.trunks.trunk import load_trunk
    from tests.support.tiny_models import RESNET

    return load_trunk(RESNET, model_cache)
