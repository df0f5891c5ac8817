"""DeepRT's time windows: frames that can wait are gathered, and one core serves them in turn.

Code that has just run is in the core's caches, and two workers that run Python at once spend their
time handing its lock back and forth.
"""

from driftline.scheduling.state import SiteState
from driftline.scheduling.workers import Worker

_GATHERS = 0.25
"""Of its SLO: the longest that a frame waits for others to come."""
_JOINS = 0.4
"""Of its SLO: a frame that has waited this long has a further core called in."""
_MOST_FRAMES = 8
"""More would warm the caches no further."""
_AFTER_PASS_NS = 2_000_000_000
"""A pass of the teacher is likely to be followed by another, which must find no queue."""


class Window:
    """A partition that holds back is counted as one that takes a training step of that length.

    So it does so only out of the slack, and makes no frame late.
    """

    def __init__(self) -> None:
        self._serving: set[str] = set()
        """The partitions that have begun on the waiting frames, and go on until none is left."""
        self._wanted = 0
        """The frames that the open window waits for. 0 while none is open."""
        self._barred_ns = 0

    def holds_until(self, state: SiteState, worker: Worker) -> int | None:
        """While frames wait: until when this idle partition leaves them. None if it serves them."""
        if worker.partition.id in self._serving:
            return None
        end_ns = self._end_ns(state) if self._may_hold(state) else state.now_ns
        if worker.free_ns <= state.now_ns < end_ns:
            wanted_ns = end_ns - state.now_ns + state.window_ns / 2
            if state.slack.safe_slack_ns(state.now_ns, wanted_ns) >= wanted_ns:
                worker.free_ns = end_ns
        if (end_ns := min(end_ns, worker.free_ns)) > state.now_ns:
            return end_ns
        self._serving.add(worker.partition.id)
        self._wanted = 0
        for each in state.workers.values():
            if each.work is None and (each is worker or state.queues.hurried_count):
                each.free_ns = state.now_ns
        return None

    def leave(self, state: SiteState, worker: Worker) -> None:
        """This partition turns to something other than frames."""
        self._serving.discard(worker.partition.id)
        worker.free_ns = state.now_ns
        if not state.queues.urgent_count:
            self._wanted = 0

    def note_pass(self, now_ns: int) -> None:
        self._barred_ns = now_ns + _AFTER_PASS_NS

    def _may_hold(self, state: SiteState) -> bool:
        """Not while anything else could use the time, since that would then delay the frames."""
        queues = state.queues
        is_wanted = queues.hurried_count or queues.has_background or state.updates
        return not (is_wanted or state.is_on_gpu or state.now_ns < self._barred_ns)

    def _end_ns(self, state: SiteState) -> int:
        frame = next(state.queues.urgent()).frame
        assert frame.stream is not None and frame.deadline_ns is not None
        slo_ns = frame.stream.spec.slo_ns or 0
        arrived_ns = frame.deadline_ns - slo_ns
        if self._serving:
            return arrived_ns + int(_JOINS * slo_ns)
        end_ns = arrived_ns + int(_GATHERS * slo_ns)
        waiting = state.queues.urgent_count
        self._wanted = self._wanted or min(waiting + _coming(state, end_ns), _MOST_FRAMES)
        return end_ns if waiting < self._wanted else state.now_ns


def _coming(state: SiteState, end_ns: int) -> int:
    """The cameras whose next frame is expected by then. One that has gone still is not."""
    return sum(
        state.now_ns < stream.arrived_ns + 1.5 * stream.gap_ns
        and stream.arrived_ns + stream.gap_ns < end_ns
        for stream in state.streams.values()
        if stream.arrived_ns is not None and not stream.frames
    )
