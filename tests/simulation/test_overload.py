import pytest

from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Partition, StageSpec, StreamSpec, Variant
from driftline.simulation.simulate import run_ours
from driftline.simulation.traffic import draw_traffic
from driftline.simulation.workload import Camera, Drift, Workload

MS = 1_000_000
STAGES = (StageSpec("detect", "student"), StageSpec("type", "trunk", "detect", 8, True))
LIMIT = 16


def on_time_by_camera(cameras, cores, tail):
    """All want to train. `LIMIT` of them fill the cores."""

    def only(item_ms):
        return (Variant("only", 1.0, CostCurve(item_ns=item_ms * MS * cores * tail, tail=tail)),)

    drift = Drift(0, 0.3, 10**6, 30 * MS)
    streams = (StreamSpec(str(index), 200 * MS, 500 * MS, STAGES) for index in range(cameras))
    site = Workload(
        10_000 * MS,
        tuple(Partition(str(index)) for index in range(cores)),
        (ModelSpec("student", only(8)), ModelSpec("trunk", only(1.5), max_batch=32)),
        tuple(Camera(each, {"type": 2.5}, jitter_ns=10 * MS, drift=drift) for each in streams),
        per_camera=frozenset({"student"}),
    )
    return [counts["on_time"] for counts in run_ours(site, draw_traffic(site)).cameras.values()]


@pytest.mark.parametrize(("cores", "tail"), [(1, 1.3), (2, 3.0)])
def test_past_the_limit_as_many_frames_are_on_time_and_cameras_share_them_evenly(cores, tail):
    at_limit = sum(on_time_by_camera(LIMIT, cores, tail))
    for cameras in (LIMIT * 3 // 2, LIMIT * 2):
        counts = on_time_by_camera(cameras, cores, tail)
        assert sum(counts) >= 0.95 * at_limit
        assert min(counts) >= 0.8 * sum(counts) / cameras
