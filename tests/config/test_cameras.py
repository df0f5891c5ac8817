import math
from dataclasses import replace

import pytest

from driftline.config.cameras import check_camera
from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.errors import ConfigError

CAMERA = CameraSpec("gate", "sample", "traffic")
BAY = Region("a", (0, 0, 9, 9))


@pytest.mark.parametrize(
    "name", ["<img onerror=x>", "../x", "=1+1", "北门", "👨\u200d🌾", "x" * 64]
)
def test_any_printable_name_is_allowed(name):
    assert check_camera(replace(CAMERA, name=name)).name == name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": " "}, "needs a name"),
        ({"name": "x" * 65}, "at most 64"),
        ({"name": "a\r\nb"}, r"U\+000D"),
        ({"name": "a\u202eb"}, r"U\+202E"),
        ({"name": "a\ud800"}, r"U\+D800"),
        ({"source": ""}, "no source"),
        ({"fps": 0}, "fps is 0"),
        ({"fps": math.nan}, "fps is nan"),
        ({"slo_ms": -5}, "SLO is -5 ms"),
        ({"slo_ms": math.inf}, "SLO is inf ms"),
        ({"regions": (BAY, BAY)}, "Two regions are named 'a'"),
        ({"regions": (BAY, replace(BAY, image="1.jpg"))}, "Two regions are named 'a'"),
        ({"regions": (replace(BAY, box=(9, 9, 0, 0)),)}, "less than a pixel"),
        ({"regions": (replace(BAY, box=(0, 0, math.nan, 9)),)}, "far outside"),
        ({"regions": (replace(BAY, frame_size=(0, 0)),)}, "no size"),
    ],
)
def test_a_wrong_setting_is_refused(change, message):
    with pytest.raises(ConfigError, match=message):
        check_camera(replace(CAMERA, **change))
