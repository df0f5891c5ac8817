from collections import Counter
from dataclasses import replace

import pytest

from driftline.scheduling import events
from driftline.scheduling.actions import RunBatch, RunStep, RunUpdate
from driftline.scheduling.specs import JobSpec, Limits
from tests.support.scheduler_rig import CLASSIFY, DETECT, MS, Rig, model, stream


def job(name="job", weight=1.0, step_ms=50):
    return events.SetJob(JobSpec(name, weight, step_ms * MS))


def test_a_job_takes_one_step_at_a_time_until_it_is_withdrawn():
    rig = Rig(stream("a"), partitions=2)
    rig.send(job())
    assert rig.running == {"0": RunStep("0", "job")}
    rig.finish(50)
    rig.send(events.RemoveJob("job"))
    rig.finish(50)
    assert (len(rig.started), rig.running) == (2, {})
    assert rig.scheduler.usage(100 * MS)["0"].training_ns == 100 * MS


def test_jobs_share_time_by_weight_whatever_their_step_lengths():
    rig = Rig()
    steps_ms, spent_ms = {"hurt": 30, "grazed": 80}, Counter()
    rig.send(job("hurt", 0.6, 30))
    rig.send(job("grazed", 0.2, 80))
    for _ in range(400):
        name = rig.running["0"].job
        rig.finish(steps_ms[name])
        spent_ms[name] += steps_ms[name]
    assert spent_ms["hurt"] / spent_ms["grazed"] == pytest.approx(3, rel=0.05)


def test_the_number_of_partitions_that_train_can_be_capped():
    rig = Rig(partitions=3)
    rig.send(events.SetLimits(Limits(training_partitions=1)))
    for name in "abc":
        rig.send(job(name))
    assert len(rig.running) == 1
    rig.send(events.SetLimits(Limits()))
    assert len(rig.running) == 3


def test_a_step_is_taken_just_after_a_frame_but_not_just_before_the_next():
    def steps_at(offset_ms):
        rig = Rig(stream("a", period_ms=200, slo_ms=50))
        rig.frame("a")
        rig.finish(5)
        rig.send(job(step_ms=80), after_ms=offset_ms)
        return bool(rig.running)

    assert steps_at(0)
    assert not steps_at(180)
    assert not steps_at(5000), "a silent camera may send a frame at any moment"


def test_a_step_longer_than_the_slo_runs_if_another_partition_can_serve():
    rig = Rig(stream("a", period_ms=40, slo_ms=50), partitions=2)
    rig.send(job("one", step_ms=80))
    rig.send(job("two", step_ms=80))
    assert len(rig.running) == 1


def test_a_worst_case_that_could_never_be_served_does_not_end_learning_on_a_quiet_machine():
    busy = replace(CLASSIFY, items=150)
    rig = Rig(stream("a", DETECT, busy, period_ms=100))
    for number in range(20):
        rig.frame("a", number, after_ms=93)
        rig.finish(5, type=2)
        rig.finish(2)
    rig.send(job())
    assert isinstance(rig.running["0"], RunStep)


def test_one_stall_does_not_stop_training():
    rig = Rig(stream("a", period_ms=100, slo_ms=100))
    rig.send(job(step_ms=60))
    rig.finish(60 + 100)
    assert isinstance(rig.running["0"], RunStep)


def test_training_resumes_soon_after_a_run_of_stalls():
    rig = Rig(stream("a", period_ms=100, slo_ms=150))
    rig.send(job(step_ms=50))
    while rig.running:
        rig.finish(150)
    rig.send(events.Tick(), after_ms=2100)
    assert isinstance(rig.running["0"], RunStep)


def test_offline_frames_and_training_get_half_the_time_each():
    rig = Rig(stream("a", slo_ms=None))
    rig.send(job())
    for number in range(1000):
        rig.frame("a", number)
    while rig.now_ms < 5000:
        rig.finish(50 if isinstance(rig.running["0"], RunStep) else 5)
    usage = rig.scheduler.usage(rig.now_ms * MS)["0"]
    assert usage.training_ns == pytest.approx(usage.inference_ns, rel=0.05)


@pytest.mark.parametrize(
    ("update_ms", "order"), [(100, [RunUpdate, RunBatch]), (250, [RunBatch, RunUpdate])]
)
def test_a_frame_waits_for_its_update_only_if_its_deadline_allows(update_ms, order):
    streams = stream("a", period_ms=2000, slo_ms=400), stream("b", slo_ms=None)
    rig = Rig(*streams, models=[model("detector", 200)])
    rig.send(job(step_ms=10))
    rig.send(events.RemoveJob("job"))
    rig.send(events.OfferUpdate("a", "detect", update_ms * MS))
    rig.frame("a")
    rig.finish(10)
    for kind in order:
        assert isinstance(rig.finish(200 if kind is RunBatch else update_ms), kind)
    assert [each.status for each in rig.ended] == ["on_time"]
