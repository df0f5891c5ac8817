"""The scheduler's picture of one pool of partitions, which a policy reads to make its choice."""

from functools import cache

from driftline.scheduling.limiter import RateLimiter
from driftline.scheduling.models import ModelState
from driftline.scheduling.queues import Queues
from driftline.scheduling.shares import StageLoad, batch_sizes
from driftline.scheduling.slack import SlackEstimator
from driftline.scheduling.specs import CORES, Limits
from driftline.scheduling.stages import Forecast
from driftline.scheduling.streams import Stream
from driftline.scheduling.training import TrainingJobs
from driftline.scheduling.work import TaskBatch, Update
from driftline.scheduling.workers import Worker

_PLAN_LASTS_NS = 1_000_000_000
_RATIONED_FROM = 0.9
"""Of the cores. A busy camera may take what quiet ones leave, but not the room for their passes."""
_OFFLINE_SLO_NS = 1_000_000_000
"""A stream without deadlines needs a share too, and is given one as if this were its SLO."""


class SiteState:
    def __init__(self, pool: str, limiter: RateLimiter) -> None:
        self.pool = pool
        self.is_on_gpu = pool != CORES
        self.share = 1.0
        """Its part of a GPU. That is in its models' costs, so each of its workers counts as 1."""
        self.now_ns = 0
        self.limits = Limits()
        self.workers: dict[str, Worker] = {}
        self.spares: dict[str, Worker] = {}
        self.models: dict[str, ModelState] = {}
        self.streams: dict[str, Stream] = {}
        self.updates: dict[tuple[str, str], Update] = {}
        self.jobs = TrainingJobs()
        self.queues = Queues()
        self.limiter = limiter
        self.slack = SlackEstimator(self.workers.values())
        self.window_ns: float = float("inf")
        """The longest that a batch may grow: half the smallest SLO, which it might hold up."""
        self.is_overloaded = False
        """A frame has missed its deadline, and frames have been waiting ever since."""
        self.is_resized = False
        """Set when partitions or streams change so that the slack estimator needs a new scale."""
        self._slos_ns: set[int] = set()
        self._need = 0.0
        self._plan_ends_ns = 0

    def refresh(self) -> None:
        if self.is_resized:
            self.is_resized = False
            capacity = sum(w.partition.share for w in self.workers.values() if not w.retired)
            self._slos_ns = {s.spec.slo_ns for s in self.streams.values() if s.spec.slo_ns}
            self.window_ns = min(self._slos_ns, default=float("inf")) / 2
            self.slack.rescale(capacity, self._slos_ns, self.now_ns)
            for stream in self.streams.values():
                self.reassess(stream)
        if self.is_on_gpu and self.queues.urgent_count and self.now_ns >= self._plan_ends_ns:
            self._plan_batches()
        for stream in self.slack.overdue(self.now_ns):
            self.predict(stream)

    def set_share(self, share: float) -> None:
        if share != self.share:
            self.share = share
            for model in self.models.values():
                model.resize(share)
            self._plan_ends_ns = 0

    def loads(self) -> list[StageLoad]:
        """What its cameras ask of it, at their declared rates and live costs and counts."""
        fitted = cache(ModelState.fitted)
        return [
            StageLoad(
                name,
                stage.spec.name,
                stage.spec.model,
                fitted(ladder.model, ladder.floor.name),
                ladder.spec.max_batch,
                stage.mean_items,
                stream.spec.period_ns,
                stream.spec.slo_ns or _OFFLINE_SLO_NS,
            )
            for name, stream in self.streams.items()
            for stage in stream.stages_in(self.pool)
            if (ladder := stage.ladder)
        ]

    def resize_for(self, slo_ns: int | None) -> None:
        self.is_resized |= slo_ns not in self._slos_ns

    def reassess(self, stream: Stream) -> None:
        """Take account of a change in a stream's graph, variants or models."""
        if stream.pool == self.pool:
            need = stream.declared_need()
            self._need += need - stream.need
            stream.need = need
        self.predict(stream)

    def forget(self, stream: Stream) -> None:
        del self.streams[stream.spec.id]
        if stream.pool == self.pool:
            self._need -= stream.need
            stream.need = 0.0
        self.slack.forget(stream)
        self.is_resized = True

    def predict(self, stream: Stream) -> None:
        wanted = stream.forecast(self.pool)
        counted = self.within_share(stream, wanted)
        if stream.pool == self.pool:
            stream.excess = max(wanted.expected_ns - counted.expected_ns, 0) / stream.gap_ns
        self.slack.predict(stream, counted, self.now_ns)

    def grant(self, stream: Stream) -> float:
        """Its time share, in partitions: its need over the total need, of all there is."""
        if not stream.need or stream.pool != self.pool:
            return 0.0
        return self.slack.capacity * stream.need / self._need

    @property
    def is_rationed(self) -> bool:
        """Whether streams are held to their shares. On a GPU they always are."""
        if self.is_on_gpu or self.is_overloaded:
            return True
        wanted = self.slack.load + sum(stream.excess for stream in self.streams.values())
        return wanted > _RATIONED_FROM * self.slack.capacity

    def overdraft_ns(self, stream: Stream) -> int:
        return max(0, stream.solvent_ns - self.now_ns)

    def within_share(self, stream: Stream, forecast: Forecast) -> Forecast:
        """Other streams give up no accuracy for what an overdrawn one wants beyond its share."""
        if stream.solvent_ns <= self.now_ns or stream.pool != self.pool:
            return forecast
        allowed_ns = int(self.grant(stream) * min(stream.gap_ns, stream.spec.period_ns))
        least_ns = min(forecast.least_ns, allowed_ns)
        return Forecast(least_ns, least_ns, least_ns, forecast.worst_ns, forecast.waiting_ns)

    def slack_share(self) -> float:
        capacity = self.slack.capacity
        return min(max(1 - self.slack.load / capacity, 0.0), 1.0) if capacity else 0.0

    @property
    def has_cameras(self) -> bool:
        return bool(self._slos_ns)

    def unlent_partitions(self) -> int:
        """The idle partitions, less those whose cores the running spares are using."""
        idle = sum(worker.work is None for worker in self.workers.values())
        return idle - sum(spare.work is not None for spare in self.spares.values())

    def may_train(self) -> bool:
        limit = self.limits.training_partitions
        if limit is None:
            return True
        return limit > sum(
            worker.work is not None and not isinstance(worker.work, TaskBatch | Update)
            for worker in self.workers.values()
        )

    def _plan_batches(self) -> None:
        """On a GPU a batch costs little more than one frame, so forecasts must count on them."""
        is_first = not self._plan_ends_ns
        self._plan_ends_ns = self.now_ns + _PLAN_LASTS_NS
        for model, items in batch_sizes(self.loads(), self.share).items():
            self.models[model].batch_items = items
        if is_first:
            for stream in self.streams.values():
                self.predict(stream)
