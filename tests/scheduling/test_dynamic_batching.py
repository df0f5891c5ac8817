from driftline.domain.manifests import InstanceGroup
from driftline.scheduling import events
from driftline.scheduling.actions import RequestEnded, RunStep
from driftline.scheduling.events import RequestArrived
from driftline.scheduling.specs import JobSpec, Limits, Partition
from tests.support.scheduler_rig import DETECTOR, MS, Rig, model, stream

BATCHED = model("m", 1, max_batch=8, preferred_batches=(2, 4), max_delay_ns=50 * MS)


def machine(cores, spares):
    names = [Partition(f"s{index}", is_spare=True) for index in range(spares)]
    return [*names, *(Partition(str(index)) for index in range(cores))]


def ask(rig, *numbers, **terms):
    for number in numbers:
        rig.send(RequestArrived(number, "m", **terms))


def members(rig, partition="0"):
    return [number for _, number, _ in rig.members(partition)]


def tick(rig):
    rig.send(events.Tick(), rig.wake_ns / MS - rig.now_ms)


def test_a_batch_sets_out_at_the_largest_preferred_size_or_after_the_delay():
    rig = Rig(models=[BATCHED])
    ask(rig, 0)
    assert not rig.running
    ask(rig, *range(1, 7))
    assert members(rig) == [0, 1]
    rig.finish(2)
    assert members(rig) == [2, 3, 4, 5]
    rig.finish(4)
    assert not rig.running
    tick(rig)
    assert (rig.now_ms, members(rig)) == (50, [6])


def test_without_preferred_sizes_a_batch_waits_until_no_more_fit():
    rig = Rig(models=[model("m", 1, max_batch=4, max_delay_ns=50 * MS)])
    ask(rig, 0, items=3)
    assert not rig.running
    ask(rig, 1, items=2)
    assert members(rig) == [0]


def test_only_requests_of_one_shape_share_a_batch():
    rig = Rig(models=[BATCHED])
    for number, shape in enumerate("aba"):
        ask(rig, number, shape=shape)
    assert members(rig) == [0, 2]


def test_a_deadline_or_a_timeout_cuts_the_delay_short():
    for terms in ({"deadline_ns": 20 * MS}, {"start_by_ns": 20 * MS}):
        rig = Rig(models=[BATCHED])
        ask(rig, 0, **terms)
        tick(rig)
        rig.finish(1)
        assert rig.now_ms < 20
        assert rig.ended == [RequestEnded(0, "on_time")]


def test_training_goes_on_while_a_batch_waits_for_company():
    rig = Rig(models=[BATCHED])
    ask(rig, 0)
    rig.send(events.SetJob(JobSpec("job", 1, 30 * MS)))
    assert [isinstance(rig.finish(30), RunStep) for _ in range(3)] == [True, True, False]


def test_a_request_that_times_out_is_dropped_or_goes_behind_the_others():
    rig = Rig(models=[model("m", 5)])
    ask(rig, 0)
    ask(rig, 1, start_by_ns=2 * MS)
    ask(rig, 2, start_by_ns=2 * MS, lingers=True)
    ask(rig, 3, 4)
    rig.send(events.RequestWithdrawn(0))
    rig.send(events.RequestWithdrawn(4))
    assert [rig.finish(5).requests[0].number for _ in range(3)] == [0, 3, 2]
    reasons = {each.request: each.reason for each in rig.ended}
    assert reasons == {0: None, 1: "deadline", 2: None, 3: None, 4: "removed"}


def test_a_queue_holds_no_more_than_the_slack_can_clear_in_time():
    rig = Rig(models=[model("m", 20, max_backlog_ns=1000 * MS)])
    ask(rig, *range(100))
    assert rig.ended == [RequestEnded(number, "dropped", "queue_full") for number in range(52, 100)]


def test_a_batch_is_cut_to_the_slack_and_by_the_size_of_its_items():
    def first_batch(scale):
        camera = stream("a", period_ms=100, slo_ms=100)
        rig = Rig(camera, models=[DETECTOR, model("m", 5, max_batch=64)])
        rig.frame("a")
        ask(rig, *range(64), scale=scale)
        rig.finish(5)
        return len(members(rig))

    assert (first_batch(1.0), first_batch(5.0)) == (10, 2)


def test_three_instances_run_at_once_on_two_cores_while_a_fourth_request_waits():
    rig = Rig(models=[model("m", 5, instances=(InstanceGroup(3),))], partitions=machine(2, 3))
    ask(rig, *range(4))
    assert {name: members(rig, name) for name in rig.running} == {"0": [0], "1": [1], "s0": [2]}
    assert not any(batch.gives_way for batch in rig.started)
    assert list(rig.scheduler.usage(0)) == ["0", "1"]


def test_a_model_without_instances_gets_no_more_workers_than_cores():
    rig = Rig(models=[model("m", 5)], partitions=machine(2, 2))
    ask(rig, *range(4))
    assert set(rig.running) == {"0", "1"}


def test_what_is_too_long_for_the_slack_or_of_unknown_cost_gives_way_on_a_spare():
    for item_ms, scale in ((2000, 1.0), (1, None)):
        rig = Rig(stream("a"), models=[DETECTOR, model("m", item_ms)], partitions=machine(1, 2))
        ask(rig, 0, 1, scale=scale)
        assert {name: batch.gives_way for name, batch in rig.running.items()} == {"s0": True}
        rig.frame("a")
        assert rig.running["0"].model == "detector"


def test_training_and_long_requests_take_turns_at_a_core():
    rig = Rig(stream("a"), models=[DETECTOR, model("m", 2000)], partitions=machine(1, 1))
    rig.send(events.SetJob(JobSpec("job", 1, 30 * MS)))
    ask(rig, 0, 1)
    rig.finish(30)
    assert set(rig.running) == {"s0"}
    rig.finish(2000, "s0")
    assert isinstance(rig.running["0"], RunStep)


def test_a_flood_leaves_the_teacher_its_share():
    rig = Rig(models=[model("m", 50, max_queue=1000)])
    rig.send(events.SetLimits(Limits(learning_share=0.25, teacher_waits=True)))
    ask(rig, *range(900))
    while rig.now_ms < 40_000:
        rig.finish(50) if rig.running else tick(rig)
    assert 0.75 <= len(rig.ended) * 50 / rig.now_ms <= 0.8
