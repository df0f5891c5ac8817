"""The metrics of what lies around the cameras: events, deliveries, storage and nodes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from driftline.domain.destinations import DeliveryState, DestinationStatus
from driftline.domain.status import NodeStatus
from driftline.domain.vitals import SiteVitals
from driftline.outputs.metrics import counter, gauge
from driftline.storage.health import StorageStatus


@dataclass(frozen=True)
class SiteMetrics(Collector):
    """All of it comes from memory, so a scrape works while the database is away."""

    vitals: SiteVitals
    destinations: Sequence[DestinationStatus]
    storage: StorageStatus
    nodes: Sequence[NodeStatus]
    now: float

    def collect(self) -> Iterator[Metric]:
        yield from self._vitals()
        yield from self._destinations()
        yield from self._storage()
        yield from self._nodes()
        yield from self._engine_processes()

    def _vitals(self) -> Iterator[Metric]:
        vitals = self.vitals
        yield counter("events", "Events raised.", ("camera", "kind"), vitals.events.items())
        yield gauge(
            "events_waiting", "Events that are not yet stored.", (), [((), vitals.waiting_events)]
        )
        yield counter(
            "events_dropped",
            "Events, and snapshots of events, that storage could not take in time.",
            ("part",),
            [("event", vitals.dropped_events), ("snapshot", vitals.dropped_snapshots)],
        )
        yield counter(
            "clips_written",
            "Clips that were stored.",
            ("camera",),
            ((camera, n) for (camera, outcome), n in vitals.clips.items() if outcome == "written"),
        )
        yield counter(
            "clips_dropped",
            "Clips that were due and were not stored.",
            ("camera", "reason"),
            ((key, n) for key, n in vitals.clips.items() if key[1] != "written"),
        )
        yield counter(
            "worker_restarts",
            "Workers that crashed or hung, and were replaced.",
            ("worker",),
            vitals.restarts.items(),
        )

    def _destinations(self) -> Iterator[Metric]:
        each = [(s.destination.name, s.tally, s.health) for s in self.destinations]
        label = ("destination",)
        outcomes = ("delivered", "dropped", "suppressed")
        yield counter(
            "deliveries",
            "What became of the events that a destination wanted, since it was added.",
            (*label, "outcome"),
            (((name, how), getattr(tally, how)) for name, tally, _ in each for how in outcomes),
        )
        yield counter(
            "delivery_failures",
            "Tries to connect or deliver that failed.",
            label,
            ((name, health.failures) for name, _, health in each),
        )
        yield gauge(
            "destination_state",
            "1 for the state that a destination is in.",
            (*label, "state"),
            (((name, s), health.state is s) for name, _, health in each for s in DeliveryState),
        )
        yield gauge(
            "outbox_backlog",
            "Events that wait for a destination.",
            label,
            ((name, tally.backlog) for name, tally, _ in each),
        )
        yield gauge(
            "outbox_oldest_seconds",
            "The age of the first of them, or 0.",
            label,
            ((name, max(self.now - (t.oldest_at or self.now), 0)) for name, t, _ in each),
        )

    def _storage(self) -> Iterator[Metric]:
        storage = self.storage
        yield gauge(
            "storage_state",
            "1 for the state that storage is in.",
            ("state",),
            ((state, storage.state == state) for state in ("ok", "warning", "failing")),
        )
        yield gauge(
            "storage_used_bytes", "As retention last measured it.", ("use",), storage.usage.items()
        )
        for name, meaning, value in (
            ("quota_bytes", "What retention keeps the stored data under.", storage.quota_bytes),
            ("free_bytes", "On the data folder's disk.", storage.free_bytes),
            ("waiting_writes", "Writes in the engine's queue.", storage.waiting_writes),
        ):
            yield gauge(f"storage_{name}", meaning, (), [((), value)])
        yield counter(
            "storage_dropped_writes", "Writes that were lost.", (), [((), storage.dropped_writes)]
        )
        yield counter(
            "storage_removed", "What retention has deleted.", ("what",), storage.removed.items()
        )

    def _nodes(self) -> Iterator[Metric]:
        label = ("node",)
        yield gauge(
            "node_up",
            "1 for a node that answers.",
            label,
            ((node.name, node.state == "up") for node in self.nodes),
        )
        yield gauge(
            "node_headroom_ratio",
            "The part of a node that admission could still give away.",
            label,
            ((node.name, node.headroom) for node in self.nodes),
        )
        yield counter(
            "node_dropped_results",
            "Results that never reached the head.",
            label,
            ((node.name, node.dropped_results) for node in self.nodes),
        )

    def _engine_processes(self) -> Iterator[Metric]:
        """The usual `process_` metrics are of the server alone, which then analyses nothing."""
        cpu_s = {}
        resident_bytes = {}
        for node in (node for node in self.nodes if node.kind == "engine" and node.pid):
            with suppress(psutil.Error):  # It has just ended.
                process = psutil.Process(node.pid)
                times = process.cpu_times()
                cpu_s[node.name] = times.user + times.system
                resident_bytes[node.name] = process.memory_info().rss
        yield counter("engine_cpu_seconds", "Of an engine's process.", ("node",), cpu_s.items())
        yield gauge(
            "engine_resident_bytes",
            "Of an engine's process, with the libraries that all engines share.",
            ("node",),
            resident_bytes.items(),
        )
