"""A detector that is served directly, on a clock that only its passes and close-ups advance."""

from types import SimpleNamespace

import pytest

from driftline.camera.batches import _DIRECT, _run_direct
from driftline.camera.foreground import Foreground
from driftline.camera.graph import CameraGraph, FrameWork
from driftline.camera.guidance import Guidance
from driftline.camera.inbox import Inbox
from driftline.domain.frames import Frame
from driftline.domain.pipeline import Pipeline
from driftline.execution.loaded_detector import LoadedDetector
from driftline.media.pictures import ArrayPicture
from driftline.scheduling.foreground import ForegroundBudget
from driftline.scheduling.specs import CORES
from tests.support.painted_yard import STAGE, Teacher, confirmed_s, painted, walker

SLO_S = 0.5


@pytest.mark.parametrize(("cost_s", "leaves_out_passes"), [(0.05, False), (0.3, True)])
def test_a_visitor_gets_a_close_up_and_no_frame_overruns(monkeypatch, cost_s, leaves_out_passes):
    teacher = Teacher({"person": ("person", 0.9)}, {"person": ("person", 0.99)})
    detector = SimpleNamespace(detect=lambda images, side=None: teacher.detect(images, side))

    def now_ns():
        return round(teacher.calls * cost_s * 1e9)

    clock = SimpleNamespace(monotonic_ns=now_ns, thread_time_ns=now_ns)
    monkeypatch.setattr("driftline.camera.teacher_rung.time", clock)
    foreground = Foreground("yard", {CORES: ForegroundBudget(2)})
    foreground.open_directly(LoadedDetector(detector, STAGE.model.size, cost_s, cost_s), SLO_S)
    graph = CameraGraph(Pipeline("own", STAGE, ()), (), None, Inbox([]))
    guidance = Guidance(has_teacher=True, is_eager=True, is_direct=True)
    seen = []
    for index in range(20):
        picture = ArrayPicture(painted([walker(1)], index / 5))
        work = FrameWork(Frame(index, index / 5, now_ns(), picture), graph, guidance=guidance)
        foreground.offer(work)
        _run_direct(detector, _DIRECT, [(work, STAGE.name)])
        assert now_ns() - work.frame.arrived_ns <= SLO_S * 1e9
        seen.append(work.detected)
    assert confirmed_s(seen) < 3
    assert any(each.taught is None for each in seen[7:]) == leaves_out_passes
