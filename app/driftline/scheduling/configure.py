"""Applies the events that change what the site consists of."""

from typing import assert_never

from driftline.scheduling import events
from driftline.scheduling.board import Board
from driftline.scheduling.flow import Flow
from driftline.scheduling.models import Model
from driftline.scheduling.specs import ModelSpec, Partition, StreamSpec
from driftline.scheduling.streams import Stream
from driftline.scheduling.work import Update
from driftline.scheduling.workers import Worker


def configure(board: Board, flow: Flow, event: events.Change) -> None:
    """A change to something that does not exist is ignored: it may just have been removed."""
    match event:
        case events.SetPartitions(partitions):
            _set_partitions(board, partitions)
        case events.SetLimits(limits):
            board.limits = limits
            _count_resources(board)
        case events.SetModel(model):
            _set_model(board, model)
        case events.RemoveModel(model_id):
            _remove_model(board, flow, model_id)
        case events.SetStream(spec):
            _set_stream(board, spec)
        case events.RemoveStream(stream_id):
            _remove_stream(board, flow, stream_id)
        case events.SetQuality(stream_id, stage, quality):
            if (stream := board.streams.get(stream_id)) and stage in stream.stages:
                stream.stages[stage].set_quality(quality)
                board.reassess(stream)
        case events.OfferUpdate(stream_id, stage, cost_ns):
            if (stream := board.streams.get(stream_id)) and stage in stream.stages:
                board.updates[stream_id, stage] = Update(stream_id, stage, cost_ns)
        case events.SetJob(job):
            board.jobs.set(job)
        case events.RemoveJob(job_id):
            board.jobs.remove(job_id)
        case _:
            assert_never(event)


def _set_partitions(board: Board, partitions: tuple[Partition, ...]) -> None:
    for workers, are_spare in ((board.workers, False), (board.spares, True)):
        for worker in workers.values():
            worker.retired = True
        for partition in partitions:
            if partition.is_spare == are_spare:
                worker = workers.setdefault(partition.id, Worker(partition, board.now_ns))
                worker.partition = partition
                worker.retired = False
        for name, worker in list(workers.items()):
            if worker.retired and worker.work is None:
                del workers[name]
    board.is_resized = True


def _set_model(board: Board, spec: ModelSpec) -> None:
    if model := board.models.get(spec.id):
        model.replace(spec)
        _count_resources(board)
    else:
        board.models[spec.id] = Model(spec)
        board.limiter.add(spec)
    _reassess_users(board, spec.id)


def _remove_model(board: Board, flow: Flow, model: str) -> None:
    # Dropping a stream's first frame lets its next one into the queue.
    while tasks := board.queues.of_model(model):
        for task in tasks:
            flow.drop(task.frame, "removed")
    board.models.pop(model, None)
    board.limiter.forget(model)
    _count_resources(board)
    _reassess_users(board, model)


def _count_resources(board: Board) -> None:
    board.limiter.configure(board.limits.resources, (m.spec for m in board.models.values()))


def _reassess_users(board: Board, model: str) -> None:
    for stream in board.streams.values():
        if any(stage.model == model for stage in stream.spec.stages):
            board.reassess(stream)


def _set_stream(board: Board, spec: StreamSpec) -> None:
    stream = board.streams.get(spec.id)
    if stream is None:
        stream = board.streams[spec.id] = Stream(spec, board.models, board.now_ns)
    else:
        _withdraw_updates(board, stream, keep={stage.name for stage in spec.stages})
        board.is_resized |= spec.slo_ns != stream.spec.slo_ns
        stream.replace(spec)
    board.reassess(stream)
    board.resize_for(spec.slo_ns)


def _remove_stream(board: Board, flow: Flow, stream_id: str) -> None:
    stream = board.streams.pop(stream_id, None)
    if stream is None:
        return
    for frame in reversed(list(stream.frames)):
        flow.drop(frame, "removed")
    _withdraw_updates(board, stream, keep=set())
    board.forget(stream)


def _withdraw_updates(board: Board, stream: Stream, keep: set[str]) -> None:
    for stage in stream.stages.keys() - keep:
        board.updates.pop((stream.spec.id, stage), None)
