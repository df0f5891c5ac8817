"""What holds whatever a driver does, in whatever order."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from driftline.domain.errors import ConfigError
from driftline.domain.manifests import InstanceGroup, Resource
from driftline.scheduling import events
from driftline.scheduling.actions import FrameEnded, RunBatch, RunStep
from driftline.scheduling.log import decode, encode, replay
from driftline.scheduling.specs import JobSpec, Limits, Partition, Quality, StageSpec
from tests.support.scheduler_rig import CLASSIFY, DETECT, MS, TRUNK, Rig, model, stream

RESOURCE_COUNT = 3
MODELS = [
    model("detector", 5, max_batch=4, instances=(InstanceGroup(2, resources=(Resource("r", 1),)),)),
    replace(
        TRUNK,
        instances=(InstanceGroup(2, priority=2, resources=(Resource("r", 2),)),),
        preferred_batches=(4, 8),
        max_delay_ns=20 * MS,
    ),
]
SPARE = Partition("spare", is_spare=True)
LIMITS = Limits(training_partitions=2, resources={"r": RESOURCE_COUNT})
GRAPHS = [
    (DETECT,),
    (DETECT, replace(CLASSIFY, divisible=True), StageSpec("make", "trunk", "type")),
    (DETECT, CLASSIFY, StageSpec("make", "detector", "detect")),
]


def random_change(rng):
    name, spec = rng.choice("abc"), rng.choice(MODELS)
    quality = Quality(rng.choice([None, None, {}, {"early": 0.5}]), retraining=rng.random() < 0.5)
    new_stream = stream(name, *rng.choice(GRAPHS), slo_ms=rng.choice([None, 100, 500]))
    return rng.choice(
        [
            *[events.SetStream(new_stream), events.SetModel(spec)] * 3,
            events.RemoveStream(name),
            events.RemoveModel(spec.id),
            events.SetQuality(name, rng.choice(["detect", "type"]), quality),
            events.SetJob(JobSpec(name, rng.random(), rng.randint(1, 80) * MS)),
            events.RemoveJob(name),
            events.OfferUpdate(name, rng.choice(["detect", "type"]), rng.randint(1, 50) * MS),
            events.SetPartitions(tuple(Partition(str(n)) for n in range(rng.randint(0, 4)))),
            events.SetPartitions((Partition("0"), SPARE)),
            events.RequestWithdrawn(rng.randrange(300)),
            events.Tick(),
        ]
    )


def with_a_gpu(event, rng):
    """Stages move between the cores and a partition whose share keeps changing."""
    match event:
        case events.SetStream(spec):
            stages = tuple(replace(each, pool=rng.choice(["", "gpu"])) for each in spec.stages)
            return events.SetStream(replace(spec, stages=stages))
        case events.SetPartitions(cores):
            gpu = Partition("gpu", "cuda:0", rng.choice([0.1, 0.5, 1.0]), pool="gpu")
            return events.SetPartitions((*cores, gpu))
    return event


def check_running(rig):
    batches = [work for work in rig.running.values() if isinstance(work, RunBatch)]
    jobs = [work.job for work in rig.running.values() if isinstance(work, RunStep)]
    # Instances and resources are counted for each device, and the GPU runs one batch at most.
    models = Counter(batch.model for batch in batches if batch.partition != "gpu")
    assert max(models.values(), default=0) <= 2
    assert models["detector"] + 2 * models["trunk"] <= RESOURCE_COUNT
    assert len(jobs) == len(set(jobs)) <= LIMITS.training_partitions
    held = {request.number for batch in batches for request in batch.requests}
    assert not held & set(ended_numbers(rig))


def ended_numbers(rig):
    return [each.frame if isinstance(each, FrameEnded) else each.request for each in rig.ended]


def play(seed, adapt=lambda event, rng: event):
    rng = random.Random(seed)
    rig = Rig(*(stream(name, *GRAPHS[1]) for name in "abc"), models=MODELS, partitions=3)
    rig.send(events.SetLimits(LIMITS))
    sent = []
    for number in range(300):
        roll, after_ms = rng.random(), rng.choice([0, 0, 1, 5, 10, 100])
        deadline_ns = rng.choice([None, (rig.now_ms + rng.randint(0, 500)) * MS])
        if roll < 0.12:
            rig.send(adapt(random_change(rng), rng), after_ms)
        elif roll < 0.6 and rig.running:
            counts = {stage: rng.choice([0, 1, 9, 70]) for stage in ("type", "make")}
            partition = rng.choice(sorted(rig.running))
            rig.finish(after_ms, partition, failed=rng.random() < 0.05, **counts)
        else:
            frame = events.FrameArrived(rng.choice("abc"), number, rig.now_ms * MS, deadline_ns)
            request = events.RequestArrived(number, "trunk", rng.randint(1, 9), 1, deadline_ns)
            request = replace(
                request,
                scale=rng.choice([None, 1.0, 50.0]),
                start_by_ns=rng.choice([None, (rig.now_ms + 30) * MS]),
                lingers=rng.random() < 0.5,
            )
            rig.send(rng.choice([frame, frame, request]), after_ms)
            sent.append(number)
        check_running(rig)
    # A machine with time to spare, so that work with no deadline can drain.
    for name in "abc":
        rig.send(events.RemoveJob(name))
        rig.send(events.SetStream(stream(name, slo_ms=None)))
    rig.send(adapt(events.SetPartitions((Partition("0"),)), rng), after_ms=1000)
    while rig.running:
        rig.finish(1, min(rig.running))
    return rig, sent


@pytest.mark.parametrize("seed", range(70))
def test_everything_ends_exactly_once_and_no_resource_is_oversubscribed(seed):
    rig, sent = play(seed) if seed < 40 else play(seed, with_a_gpu)
    assert sorted(ended_numbers(rig)) == sent
    for name in "abc":
        batches = [work for work in rig.started if isinstance(work, RunBatch)]
        requests = [request for batch in batches for request in batch.requests]
        order = [each.number for each in requests if (each.stream, each.stage) == (name, "detect")]
        assert order == sorted(set(order))


@pytest.mark.parametrize("seed", range(5))
def test_a_recorded_log_replays_to_identical_actions(seed):
    rig, _ = play(seed)
    lines = [encode(event, now_ns) for event, now_ns in rig.inputs]
    assert [decode(line) for line in lines] == rig.inputs
    assert list(replay(lines)) == rig.answers


@pytest.mark.parametrize(
    "line", ["", "[]", '{"event":"Tick"}', encode(events.StepFinished("nowhere"), 0)]
)
def test_a_damaged_log_names_its_line(line):
    with pytest.raises(ConfigError, match="Line 2"):
        list(replay([encode(events.Tick(), 0), line]))
