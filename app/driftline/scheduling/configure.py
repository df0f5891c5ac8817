"""Applies the events that change what the site consists of."""

from dataclasses import replace
from typing import assert_never

from driftline.scheduling import events
from driftline.scheduling.flow import FrameFlow
from driftline.scheduling.models import ModelState
from driftline.scheduling.pools import Pools
from driftline.scheduling.specs import ModelSpec, Partition, StreamSpec
from driftline.scheduling.state import SiteState
from driftline.scheduling.streams import Stream
from driftline.scheduling.work import Update
from driftline.scheduling.workers import Worker


def configure(pools: Pools, flow: FrameFlow, event: events.Change) -> None:
    """A change to something that does not exist is ignored: it may just have been removed."""
    match event:
        case events.SetPartitions(partitions):
            for pool in dict.fromkeys([*pools, *(each.pool for each in partitions)]):
                _set_partitions(pools[pool], [each for each in partitions if each.pool == pool])
        case events.SetLimits(limits):
            pools.set_limits(limits)
            _count_resources(pools)
        case events.SetModel(model):
            _set_model(pools, model)
        case events.RemoveModel(model_id):
            _remove_model(pools, flow, model_id)
        case events.SetStream(spec):
            _set_stream(pools, spec)
        case events.RemoveStream(stream_id):
            _remove_stream(pools, flow, stream_id)
        case events.SetQuality(stream_id, stage, quality):
            if (stream := pools.streams.get(stream_id)) and stage in stream.stages:
                stream.stages[stage].set_quality(quality)
                pools[stream.stages[stage].spec.pool].reassess(stream)
        case events.OfferUpdate(stream_id, stage, cost_ns):
            if (stream := pools.streams.get(stream_id)) and stage in stream.stages:
                state = pools[stream.stages[stage].spec.pool]
                state.updates[stream_id, stage] = Update(stream_id, stage, cost_ns)
        case events.SetJob(job):
            pools[job.pool].jobs.set(job)
        case events.RemoveJob(job_id):
            for state in pools.values():
                state.jobs.remove(job_id)
        case _:
            assert_never(event)


def _set_partitions(state: SiteState, partitions: list[Partition]) -> None:
    if state.is_on_gpu and partitions:
        state.set_share(partitions[0].share)
        partitions = [replace(each, share=1.0) for each in partitions]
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


def _set_model(pools: Pools, spec: ModelSpec) -> None:
    is_new = spec.id not in pools.cores.models
    for state in pools.values():
        if is_new:
            state.models[spec.id] = ModelState(spec, state.share)
        else:
            state.models[spec.id].replace(spec)
    if is_new:
        pools.limiter.add(spec)
    else:
        _count_resources(pools)
    _reassess_users(pools, spec.id)


def _remove_model(pools: Pools, flow: FrameFlow, model: str) -> None:
    # Dropping a stream's first frame lets its next one into the queue.
    while tasks := [task for state in pools.values() for task in state.queues.of_model(model)]:
        for task in tasks:
            flow.drop(task.frame, "removed")
    for state in pools.values():
        state.models.pop(model, None)
    pools.limiter.forget(model)
    _count_resources(pools)
    _reassess_users(pools, model)


def _count_resources(pools: Pools) -> None:
    cores = pools.cores
    pools.limiter.configure(cores.limits.resources, (m.spec for m in cores.models.values()))


def _reassess_users(pools: Pools, model: str) -> None:
    for state in pools.values():
        for stream in state.streams.values():
            if any(stage.model == model for stage in stream.spec.stages):
                state.reassess(stream)


def _set_stream(pools: Pools, spec: StreamSpec) -> None:
    stream = pools.streams.get(spec.id)
    if stream is None:
        stream = pools.streams[spec.id] = Stream(spec, pools.models_of, pools.cores.now_ns)
    else:
        _withdraw_updates(pools, stream, keep={(stage.name, stage.pool) for stage in spec.stages})
        wanted = {stage.pool for stage in spec.stages}
        is_moving = spec.stages[0].pool != stream.pool or wanted != stream.entries.keys()
        for pool in stream.entries:
            pools[pool].is_resized |= spec.slo_ns != stream.spec.slo_ns
            if is_moving:
                pools[pool].forget(stream)
        stream.replace(spec)
    for pool in stream.entries:
        pools[pool].streams[spec.id] = stream
        pools[pool].reassess(stream)
        pools[pool].resize_for(spec.slo_ns)


def _remove_stream(pools: Pools, flow: FrameFlow, stream_id: str) -> None:
    stream = pools.streams.pop(stream_id, None)
    if stream is None:
        return
    for frame in reversed(list(stream.frames)):
        flow.drop(frame, "removed")
    _withdraw_updates(pools, stream, keep=set())
    for pool in stream.entries:
        pools[pool].forget(stream)


def _withdraw_updates(pools: Pools, stream: Stream, keep: set[tuple[str, str]]) -> None:
    for stage in stream.spec.stages:
        if (stage.name, stage.pool) not in keep:
            pools[stage.pool].updates.pop((stream.spec.id, stage.name), None)
