"""One busy camera among nine quiet ones, which all declare the same need."""

import pytest

from driftline.scheduling.specs import StageSpec
from tests.support.scheduler_rig import Rig, model, stream

QUIET = [f"quiet{n}" for n in range(9)]


def site_after_ten_seconds(quiet_ms, busy_ms):
    costs_ms = {"busy": busy_ms, **dict.fromkeys(QUIET, quiet_ms)}
    streams = (stream(name, StageSpec("detect", name)) for name in costs_ms)
    rig = Rig(*streams, models=[model(name, 10) for name in costs_ms], partitions=1)
    for number in range(50):
        rig.now_ms = max(rig.now_ms, 200 * number)
        for name in costs_ms:
            rig.frame(name, number, age_ms=rig.now_ms - 200 * number)
        while rig.running:
            rig.finish(costs_ms[rig.members()[0][0]])
    return rig


@pytest.mark.parametrize(
    ("quiet_ms", "served_next"),
    [
        pytest.param(10, "busy", id="it keeps its place while the others leave it room"),
        pytest.param(14.5, "quiet1", id="it goes last when it takes the room for passes"),
        pytest.param(18, "quiet1", id="it goes last when frames do not fit"),
    ],
)
def test_a_camera_that_takes_three_times_its_share(quiet_ms, served_next):
    rig = site_after_ten_seconds(quiet_ms, busy_ms=60)
    for name in ("quiet0", "busy", "quiet1"):
        rig.frame(name, 50, after_ms=1)
    rig.finish(quiet_ms)
    assert rig.members()[0][0] == served_next
