"""What the head reads of a camera before it places it."""

import pytest

from driftline.cluster.configs import read_config
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import SourceError
from driftline.media.sources import parse_source


def test_a_stored_path_that_cannot_be_read_is_left_for_its_camera_to_report(tmp_path):
    link = tmp_path / "yard.mp4"
    link.symlink_to(link)
    with pytest.raises(SourceError):
        parse_source(str(link))
    assert read_config(CameraSpec("yard", str(link), "traffic")).read_pipeline().detect
