import pytest

from tests.support.clips import pattern_clip


@pytest.fixture(scope="session")
def base_clip(tmp_path_factory):
    """Twenty frames of 320×240 H.264 in MPEG-TS, at 10 a second."""
    return pattern_clip(tmp_path_factory.mktemp("clips") / "a.ts")
