"""Which frames get the teacher, among a dozen cameras whose worst cases fill two cores."""

import pytest

from driftline.scheduling import events
from driftline.scheduling.actions import RunBatch
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import JobSpec, Limits, ModelSpec, Quality, StageSpec, Variant
from tests.support.scheduler_rig import MS, Rig, stream

OWN = StageSpec("detect", "own", quality=Quality({"student": 1.0}))


def site(usual_ms=8, worst_ms=60):
    variants = (
        Variant("student", 1.0, CostCurve(item_ns=worst_ms * MS, tail=worst_ms / usual_ms)),
        Variant("teacher", 1.0, CostCurve(item_ns=300 * MS, tail=1.5)),
    )
    streams = (stream(f"camera{n}", OWN) for n in range(12))
    return Rig(*streams, models=[ModelSpec("own", variants)], partitions=2)


def served_by(rig, *, is_pressing, age_ms=0):
    arrived_ns = (rig.now_ms - age_ms) * MS
    deadline_ns = arrived_ns + 500 * MS
    extras = {"extras": ("teacher",), "is_pressing": is_pressing}
    rig.send(events.FrameArrived("camera0", 0, arrived_ns, deadline_ns, **extras))
    while not (batches := [each for each in rig.started if isinstance(each, RunBatch)]):
        rig.finish(10, next(iter(rig.running)))
    return batches[0].variant


@pytest.mark.parametrize(
    ("costs", "frame", "variant"),
    [
        pytest.param({}, {"is_pressing": False}, "teacher", id="frames are usually cheap"),
        pytest.param(
            {"usual_ms": 100, "worst_ms": 150}, {"is_pressing": False}, "student", id="overload"
        ),
        pytest.param(
            {}, {"is_pressing": False, "age_ms": 250}, "student", id="a slow pass would be late"
        ),
        pytest.param(
            {}, {"is_pressing": True, "age_ms": 250}, "teacher", id="a visitor is worth that risk"
        ),
        pytest.param(
            {}, {"is_pressing": True, "age_ms": 350}, "student", id="a usual pass would be late"
        ),
    ],
)
def test_a_pass_goes_by_what_is_likely(costs, frame, variant):
    assert served_by(site(**costs), **frame) == variant


@pytest.mark.parametrize(
    ("step_ms", "is_pressing", "variant"),
    [
        pytest.param(100, False, "student", id="learning goes before a routine pass"),
        pytest.param(100, True, "teacher", id="a visitor goes before learning"),
        pytest.param(900, False, "teacher", id="learning that has no room holds nothing up"),
    ],
)
def test_while_learning_is_owed_its_share(step_ms, is_pressing, variant):
    rig = site()
    rig.send(events.SetLimits(Limits(learning_share=0.2)))
    rig.send(events.Tick(), after_ms=1000)
    for name in ("one", "another"):
        rig.send(events.SetJob(JobSpec(name, 1.0, step_ms * MS)))
    assert served_by(rig, is_pressing=is_pressing) == variant


@pytest.mark.parametrize(
    ("is_pressing", "variant"),
    [
        pytest.param(False, "student", id="a routine pass waits until the queue has cleared"),
        pytest.param(True, "teacher", id="a visitor does not"),
    ],
)
def test_after_a_frame_was_lost(is_pressing, variant):
    rig = site()
    rig.frame("camera1", age_ms=499)
    rig.frame("camera2", age_ms=499)
    rig.started.clear()
    now_ns = rig.now_ms * MS
    extras = {"extras": ("teacher",), "is_pressing": is_pressing}
    rig.send(events.FrameArrived("camera0", 0, now_ns, now_ns + 500 * MS, **extras))
    rig.finish(8)
    assert rig.scheduler.is_overloaded
    assert rig.started[0].variant == variant
