"""Slack: how much time can be given away, and leave every queued and predicted frame on time."""

import heapq
import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from driftline.scheduling.demand import Demand
from driftline.scheduling.stages import Forecast
from driftline.scheduling.streams import Stream, Task
from driftline.scheduling.workers import Worker

_BUCKETS_PER_SLO = 50
_MOST_BUCKETS = 1024
_SILENT_PERIODS = 5
_HEADROOM = 0.25


class SlackEstimator:
    """Compares the work due by each coming moment with the time that the partitions have."""

    def __init__(self, workers: Collection[Worker]) -> None:
        self.capacity = 0.0
        """The partitions' shares, summed."""
        self.load = 0.0
        """The partitions that the streams are expected to keep busy on their preferred variants."""
        self.least_load = 0.0
        """The same on their cheapest variants."""
        self._workers = workers
        self._worst_load = 0.0
        self._loads: dict[Stream, tuple[float, float, float]] = {}
        self._expected = Demand()
        self._queued = Demand()
        self._predicted = Demand()
        self._sudden = Demand()
        """Every stream's worst case if its next frame came this instant, by time from now."""
        self._rechecks: list[tuple[int, int, Stream]] = []
        self._recheck_ns: dict[Stream, int] = {}
        self._pushes = 0
        self.rescale(1.0, (), 0)

    @property
    def is_guaranteed(self) -> bool:
        """Whether even the worst case fits. If not, guarding against it only wastes accuracy."""
        return self._worst_load <= self.capacity + 1e-6

    def rescale(self, capacity: float, slos_ns: Collection[int], now_ns: int) -> None:
        self.capacity = capacity
        shares = [worker.partition.share for worker in self._workers if not worker.retired]
        self._unshared = 1 / min(shares) - 1 / capacity if shares else 0.0
        horizon_ns = 1.5 * max(slos_ns, default=1e9)
        finest_ns = min(slos_ns, default=1e9) / _BUCKETS_PER_SLO
        self._bucket_ns = math.ceil(max(finest_ns, horizon_ns / _MOST_BUCKETS))
        self._buckets = math.ceil(horizon_ns / self._bucket_ns)
        self._offsets_ns = np.arange(self._buckets, dtype=np.float64) * self._bucket_ns
        self._sudden.rescale(0, self._bucket_ns, self._buckets)
        self._rebase(now_ns)

    def hold(self, task: Task, forecast: Forecast) -> None:
        """Count on a task's work and on what will follow from it."""
        assert task.frame.deadline_ns is not None and task.frame.stream is not None
        if not forecast.worst_ns:
            self.release(task)
            return
        due_ns = task.frame.deadline_ns - self._lead_ns(forecast)
        headroom_ns = int(_HEADROOM * (task.frame.stream.spec.slo_ns or 0))
        self._expected.put(task, task.frame.deadline_ns - headroom_ns, forecast.expected_ns)
        self._queued.put(task, due_ns, forecast.worst_ns)

    def release(self, task: Task) -> None:
        self._expected.discard(task)
        self._queued.discard(task)

    def predict(self, stream: Stream, forecast: Forecast, now_ns: int) -> None:
        """Count on a stream's coming frames. One that is overdue may come at any moment."""
        slo_ns = stream.spec.slo_ns
        period_ns = stream.spec.period_ns
        if slo_ns is None:
            self.forget(stream)
            return
        last_ns = now_ns - period_ns if stream.arrived_ns is None else stream.arrived_ns
        gap_ns = min(period_ns, max(int(stream.gap_ns), 1))
        next_ns = max(now_ns, last_ns + gap_ns)
        within_ns = slo_ns - self._lead_ns(forecast)
        worst_rate = self._lasting_ns(forecast) / gap_ns
        self._predicted.put(stream, next_ns + within_ns, forecast.worst_ns, worst_rate)
        self._sudden.put(stream, within_ns, forecast.worst_ns, worst_rate)
        worst_load = forecast.worst_ns / period_ns
        if now_ns - last_ns > _SILENT_PERIODS * period_ns:
            forecast = Forecast()
        load = forecast.expected_ns / stream.gap_ns
        # Half a frame and then the rate runs through the middle of the real staircase.
        due_ns = next_ns + int((1 - _HEADROOM) * slo_ns)
        self._expected.put(stream, due_ns, forecast.expected_ns // 2, load)
        self._set_load(stream, load, forecast.least_ns / stream.gap_ns, worst_load)
        recheck_ns = self._recheck_ns[stream] = next_ns + slo_ns // 8 + 1
        self._pushes += 1
        heapq.heappush(self._rechecks, (recheck_ns, self._pushes, stream))

    def forget(self, stream: Stream) -> None:
        for demand in (self._expected, self._predicted, self._sudden):
            demand.discard(stream)
        self._set_load(stream, 0.0, 0.0, 0.0)
        del self._loads[stream]
        self._recheck_ns.pop(stream, None)

    def overdue(self, now_ns: int) -> list[Stream]:
        """Streams whose predicted frame has not come, and which must be predicted again."""
        streams = []
        while self._rechecks and self._rechecks[0][0] <= now_ns:
            recheck_ns, _, stream = heapq.heappop(self._rechecks)
            if recheck_ns == self._recheck_ns.get(stream):
                streams.append(stream)
        return streams

    def cut_needed(self, now_ns: int) -> float:
        """How far stages must step down for frames to be expected on time, with some headroom.

        0 is the cost of the preferred variants, and 1 that of the cheapest.
        """
        first, ahead_ns = self._window(now_ns)
        due_ns = self._expected.due_by(first, self._buckets)
        supply_ns = np.maximum(self._supply_ns(ahead_ns, now_ns), self._bucket_ns)
        pressure = float((due_ns / supply_ns).max())
        if pressure <= 1:
            return 0.0
        flexible = 1 - self.least_load / self.load if self.load > self.least_load > 0 else 0.0
        return min((1 - 1 / pressure) / flexible, 1.0) if flexible else 1.0

    def safe_slack_ns(self, now_ns: int, wanted_ns: float = math.inf) -> float:
        """The work that an idle partition can take on, and cause no miss in the worst case.

        Either of two bounds is enough. The first trusts the predicted arrivals, but counts on
        nothing from any partition meanwhile, since the others may idle until those frames come.
        The second counts on the others, but lets every stream send a frame this instant.
        Stops at the first bound that allows `wanted_ns`.
        """
        if not self._loads and not self._queued:
            return math.inf
        first, ahead_ns = self._window(now_ns)
        supply_ns = self._supply_ns(ahead_ns, now_ns)
        queued_ns = self._queued.due_by(first, self._buckets)
        due_ns = queued_ns + self._predicted.due_by(first, self._buckets)
        phased_ns = _least(supply_ns - due_ns, due_ns) / max(len(self._workers), 1)
        if phased_ns >= wanted_ns or len(self._workers) == 1:
            return phased_ns
        due_ns = queued_ns + self._sudden.due_by(0, self._buckets)
        return max(phased_ns, self._limit_ns(supply_ns, due_ns, ahead_ns))

    def likely_slack_ns(self, now_ns: int) -> float:
        """The work that an idle partition can take on, if frames cost what they usually do."""
        first, ahead_ns = self._window(now_ns)
        due_ns = self._expected.due_by(first, self._buckets)
        return self._limit_ns(self._supply_ns(ahead_ns, now_ns), due_ns, ahead_ns)

    def _limit_ns(
        self,
        supply_ns: NDArray[np.float64],
        due_ns: NDArray[np.float64],
        ahead_ns: NDArray[np.float64],
    ) -> float:
        spare_ns = supply_ns - due_ns
        # A deadline that the other partitions can meet by themselves sets no limit.
        binding = (spare_ns < ahead_ns * (self.capacity / len(self._workers))) & (due_ns > 0)
        return float(spare_ns.min(where=binding, initial=math.inf))

    def _lasting_ns(self, forecast: Forecast) -> float:
        """What to allow for each frame after a stream's next one: the worst case, if that fits.

        If it does not, assuming it for every frame of every camera would end all learning on a
        machine that is half idle. So assume only as much as fits, but at least what is typical.
        """
        if self.is_guaranteed:
            return forecast.worst_ns
        return max(forecast.worst_ns * self.capacity / self._worst_load, forecast.floor_ns)

    def _set_load(self, stream: Stream, load: float, least_load: float, worst_load: float) -> None:
        before, least_before, worst_before = self._loads.get(stream, (0.0, 0.0, 0.0))
        self.load += load - before
        self.least_load += least_load - least_before
        self._worst_load += worst_load - worst_before
        self._loads[stream] = load, least_load, worst_load

    def _lead_ns(self, forecast: Forecast) -> int:
        """Demand is spread over all partitions, but a frame may get only one (Graham's bound)."""
        return int(forecast.worst_ns * self._unshared) + forecast.waiting_ns

    def _rebase(self, now_ns: int) -> None:
        self._origin_ns = now_ns
        for demand in (self._expected, self._queued, self._predicted):
            demand.rescale(now_ns, self._bucket_ns, 2 * self._buckets)

    def _window(self, now_ns: int) -> tuple[int, NDArray[np.float64]]:
        """The present bucket, and the time from now until it and each later one starts."""
        if now_ns - self._origin_ns >= self._buckets * self._bucket_ns:
            self._rebase(now_ns)
        first, into_ns = divmod(now_ns - self._origin_ns, self._bucket_ns)
        return first, self._offsets_ns - into_ns

    def _supply_ns(self, ahead_ns: NDArray[np.float64], now_ns: int) -> NDArray[np.float64]:
        supply_ns = ahead_ns * self.capacity
        for worker in self._workers:
            if worker.free_ns > now_ns and not worker.retired:
                supply_ns -= np.minimum(ahead_ns, worker.free_ns - now_ns) * worker.partition.share
        return supply_ns


def _least(spare_ns: NDArray[np.float64], due_ns: NDArray[np.float64]) -> float:
    """The least spare time at any moment by which something is due."""
    start = due_ns.searchsorted(1)
    return float(spare_ns[start:].min()) if start < len(due_ns) else math.inf
