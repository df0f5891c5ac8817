from collections import Counter

import pytest

from driftline.domain.manifests import InstanceGroup, Resource
from driftline.scheduling import events
from driftline.scheduling.actions import RequestEnded
from driftline.scheduling.events import RequestArrived
from driftline.scheduling.specs import Limits, Partition
from tests.support.scheduler_rig import DETECTOR, MS, Rig, model, stream


def test_requests_go_by_priority_and_a_full_queue_refuses_at_once():
    rig = Rig(models=[model("m", 5, max_queue=2)])
    for number, priority in enumerate([1, 2, 1, 1]):
        rig.send(RequestArrived(number, "m", priority=priority))
    assert rig.ended == [RequestEnded(3, "dropped", "queue_full")]
    assert [rig.finish(5).requests[0].number for _ in range(3)] == [0, 2, 1]


def test_a_request_expires_and_one_for_an_unknown_model_or_variant_is_refused():
    rig = Rig()
    rig.send(RequestArrived(0, "trunk", variant="early"))
    rig.send(RequestArrived(1, "trunk", deadline_ns=10 * MS))
    rig.send(RequestArrived(2, "trunk", variant="missing"))
    rig.send(RequestArrived(3, "missing"))
    assert rig.finish(20).variant == "early"
    reasons = {each.request: each.reason for each in rig.ended}
    assert reasons == {0: None, 1: "deadline", 2: "no_model", 3: "no_model"}


def test_a_flood_of_requests_leaves_a_camera_on_time():
    rig = Rig(
        stream("a", period_ms=100, slo_ms=100), models=[DETECTOR, model("m", 20, max_batch=8)]
    )
    for number in range(200):
        rig.send(RequestArrived(number, "m", deadline_ns=(50 + 20 * number) * MS))
    frames = 0
    while frames < 20:
        batch = rig.running["0"]
        end_ms = rig.now_ms + (5 if batch.model == "detector" else 20 * len(batch.requests))
        if frames * 100 <= end_ms:
            rig.frame("a", frames, after_ms=frames * 100 - rig.now_ms)
            frames += 1
        rig.finish(end_ms - rig.now_ms)
    assert {each.status for each in rig.ended if not isinstance(each, RequestEnded)} == {"on_time"}


def test_three_instances_run_three_requests_while_a_fourth_waits():
    rig = Rig(models=[model("m", 5, instances=(InstanceGroup(count=3),))], partitions=4)
    for number in range(4):
        rig.send(RequestArrived(number, "m"))
    assert len(rig.running) == 3


@pytest.mark.parametrize(("is_global", "configured", "running"), [(0, 0, 2), (1, 0, 1), (1, 6, 3)])
def test_a_resource_is_counted_on_each_device_unless_it_is_global(is_global, configured, running):
    group = InstanceGroup(count=2, device="cuda", resources=(Resource("r", 2, bool(is_global)),))
    devices = ["cpu", "cuda:0", "cuda:0", "cuda:1", "cuda:1"]
    partitions = [Partition(str(index), device) for index, device in enumerate(devices)]
    rig = Rig(models=[model("m", 5, instances=(group,))], partitions=partitions)
    rig.send(events.SetLimits(Limits(resources={"r": configured} if configured else {})))
    for number in range(5):
        rig.send(RequestArrived(number, "m"))
    assert len(rig.running) == running
    assert "0" not in rig.running


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize("priority", [1, 2, 3, 5])
def test_turns_at_a_resource_are_in_inverse_proportion_to_priority(priority, partitions):
    models = [
        model(name, 5, instances=(InstanceGroup(priority=each, resources=(Resource("r", 1),)),))
        for name, each in [("first", 1), ("second", priority)]
    ]
    rig = Rig(models=models, partitions=partitions)
    for number in range(400):
        rig.send(RequestArrived(number, models[number % 2].id))
    turns = Counter(rig.finish(5).model for _ in range(180))
    assert turns["second"] == pytest.approx(180 / (priority + 1), abs=1)
