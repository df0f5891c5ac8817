"""Applies the events that change what the site consists of."""

from typing import assert_never

from driftline.scheduling import events
from driftline.scheduling.flow import FrameFlow
from driftline.scheduling.models import ModelState
from driftline.scheduling.specs import ModelSpec, Partition, StreamSpec
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Stream
from driftline.scheduling.work import Update
from driftline.scheduling.workers import Worker


def configure(state: SiteState, flow: FrameFlow, event: events.Change) -> None:
    """A change to something that does not exist is ignored: it may just have been removed."""
    match event:
        case events.SetPartitions(partitions):
            _set_partitions(state, partitions)
        case events.SetLimits(limits):
            state.limits = limits
            _count_resources(state)
        case events.SetModel(model):
            _set_model(state, model)
        case events.RemoveModel(model_id):
            _remove_model(state, flow, model_id)
        case events.SetStream(spec):
            _set_stream(state, spec)
        case events.RemoveStream(stream_id):
            _remove_stream(state, flow, stream_id)
        case events.SetQuality(stream_id, stage, quality):
            if (stream := state.streams.get(stream_id)) and stage in stream.stages:
                stream.stages[stage].set_quality(quality)
                state.reassess(stream)
        case events.OfferUpdate(stream_id, stage, cost_ns):
            if (stream := state.streams.get(stream_id)) and stage in stream.stages:
                state.updates[stream_id, stage] = Update(stream_id, stage, cost_ns)
        case events.SetJob(job):
            state.jobs.set(job)
        case events.RemoveJob(job_id):
            state.jobs.remove(job_id)
        case _:
            assert_never(event)


def _set_partitions(state: SiteState, partitions: tuple[Partition, ...]) -> None:
    for workers, are_spare in ((state.workers, False), (state.spares, True)):
        for worker in workers.values():
            worker.retired = True
        for partition in partitions:
            if partition.is_spare == are_spare:
                worker = workers.setdefault(partition.id, Worker(partition, state.now_ns))
                worker.partition = partition
                worker.retired = False
        for name, worker in list(workers.items()):
            if worker.retired and worker.work is None:
                del workers[name]
    state.is_resized = True


def _set_model(state: SiteState, spec: ModelSpec) -> None:
    if model := state.models.get(spec.id):
        model.replace(spec)
        _count_resources(state)
    else:
        state.models[spec.id] = ModelState(spec)
        state.limiter.add(spec)
    _reassess_users(state, spec.id)


def _remove_model(state: SiteState, flow: FrameFlow, model: str) -> None:
    # Dropping a stream's first frame lets its next one into the queue.
    while tasks := state.queues.of_model(model):
        for task in tasks:
            flow.drop(task.frame, "removed")
    state.models.pop(model, None)
    state.limiter.forget(model)
    _count_resources(state)
    _reassess_users(state, model)


def _count_resources(state: SiteState) -> None:
    state.limiter.configure(state.limits.resources, (m.spec for m in state.models.values()))


def _reassess_users(state: SiteState, model: str) -> None:
    for stream in state.streams.values():
        if any(stage.model == model for stage in stream.spec.stages):
            state.reassess(stream)


def _set_stream(state: SiteState, spec: StreamSpec) -> None:
    stream = state.streams.get(spec.id)
    if stream is None:
        stream = state.streams[spec.id] = Stream(spec, state.models, state.now_ns)
    else:
        _withdraw_updates(state, stream, keep={stage.name for stage in spec.stages})
        state.is_resized |= spec.slo_ns != stream.spec.slo_ns
        stream.replace(spec)
    state.reassess(stream)
    state.resize_for(spec.slo_ns)


def _remove_stream(state: SiteState, flow: FrameFlow, stream_id: str) -> None:
    stream = state.streams.pop(stream_id, None)
    if stream is None:
        return
    for frame in reversed(list(stream.frames)):
        flow.drop(frame, "removed")
    _withdraw_updates(state, stream, keep=set())
    state.forget(stream)


def _withdraw_updates(state: SiteState, stream: Stream, keep: set[str]) -> None:
    for stage in stream.stages.keys() - keep:
        state.updates.pop((stream.spec.id, stage), None)
