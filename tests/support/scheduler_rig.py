"""Drives a scheduler by hand, in milliseconds."""

from driftline.scheduling import events
from driftline.scheduling.actions import FrameEnded, RequestEnded, RunBatch, WakeAt
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.scheduler import Scheduler
from driftline.scheduling.specs import ModelSpec, Partition, StageSpec, StreamSpec, Variant

MS = 1_000_000


def model(name, item_ms, **settings):
    return ModelSpec(name, (Variant("only", 1.0, CostCurve(item_ns=item_ms * MS)),), **settings)


DETECTOR = model("detector", 5)
TRUNK = ModelSpec(
    "trunk",
    tuple(
        Variant(name, accuracy, CostCurve(item_ns=item_ms * MS))
        for name, accuracy, item_ms in [("early", 0.7, 0.5), ("middle", 0.88, 1), ("full", 0.9, 2)]
    ),
    max_batch=32,
)
DETECT = StageSpec("detect", "detector")
CLASSIFY = StageSpec("type", "trunk", "detect", items=8)


def stream(name, *stages, period_ms=200, slo_ms=500):
    return StreamSpec(name, period_ms * MS, slo_ms and slo_ms * MS, stages or (DETECT,))


class Rig:
    def __init__(self, *streams, models=(DETECTOR, TRUNK), partitions=1):
        self.scheduler = Scheduler()
        self.now_ms = 0
        self.running = {}
        self.started = []
        self.ended = []
        self.wake_ns = None
        self.inputs, self.answers = [], []
        self.slos_ns = {each.id: each.slo_ns for each in streams}
        if isinstance(partitions, int):
            partitions = [Partition(str(index)) for index in range(partitions)]
        self.send(events.SetPartitions(tuple(partitions)))
        for each in models:
            self.send(events.SetModel(each))
        for each in streams:
            self.send(events.SetStream(each))

    def send(self, event, after_ms=0):
        self.now_ms += after_ms
        actions = self.scheduler.handle(event, round(self.now_ms * MS))
        self.inputs.append((event, round(self.now_ms * MS)))
        self.answers.append(actions)
        for action in actions:
            if isinstance(action, FrameEnded | RequestEnded):
                self.ended.append(action)
            elif isinstance(action, WakeAt):
                self.wake_ns = action.time_ns
            else:
                assert action.partition not in self.running, "a partition was given two things"
                self.running[action.partition] = action
                self.started.append(action)
        return actions

    def shares(self):
        """Each stream's part of all partitions' time under overload."""
        state = self.scheduler._pools.cores
        capacity = state.slack.capacity
        return {name: state.grant(each) / capacity for name, each in state.streams.items()}

    def frame(self, name, number=0, *, after_ms=0, age_ms=0, items=1):
        arrived_ns = round((self.now_ms + after_ms - age_ms) * MS)
        slo_ns = self.slos_ns.get(name)
        deadline_ns = slo_ns and arrived_ns + slo_ns
        self.send(events.FrameArrived(name, number, arrived_ns, deadline_ns, items), after_ms)

    def finish(self, after_ms, partition="0", *, failed=False, **downstream):
        work = self.running.pop(partition)
        if isinstance(work, RunBatch):
            outcomes = tuple(events.Outcome(downstream, failed) for _ in work.requests)
            self.send(events.BatchFinished(partition, outcomes), after_ms)
        else:
            self.send(events.StepFinished(partition), after_ms)
        return work

    def members(self, partition="0"):
        return [(each.stream, each.number, each.stage) for each in self.running[partition].requests]
