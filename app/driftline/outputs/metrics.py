"""The site's figures in Prometheus's text format."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from driftline.domain.cameras import CameraState
from driftline.domain.latencies import BOUNDS_S, Latencies
from driftline.domain.results import Status
from driftline.domain.status import CameraStatus, DetectorRung, PartitionStatus

Rows: TypeAlias = Iterable[tuple[str | Sequence[str], float | None]]
"""Each series' label or labels, and its value."""

_WORK = ("inference", "labelling", "training", "idle")
_RECEIVING = (CameraState.WARMING, CameraState.LIVE, CameraState.DEGRADED)


class Metrics:
    """Counts what passes by. Everything else is read from the site at each scrape."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.viewers = Gauge(
            "driftline_video_viewers", "Open live streams.", ["codec"], registry=registry
        )
        self.encoded = Counter(
            "driftline_video_encoded_frames",
            "Pictures encoded for viewers, however many share each.",
            ["codec"],
            registry=registry,
        )
        self.undelivered = Counter(
            "driftline_video_dropped_frames",
            "Pictures that a slow viewer, or a busy encoder, went without.",
            registry=registry,
        )
        self.unsent_results = Counter(
            "driftline_results_dropped",
            "Result lines that a slow reader of /api/results went without.",
            registry=registry,
        )

    def include(self, collector: Collector) -> None:
        self._registry.register(collector)

    def render(
        self,
        cameras: Sequence[CameraStatus],
        partitions: Sequence[PartitionStatus],
        latencies: Latencies,
        *others: Collector,
    ) -> bytes:
        collectors = _Snapshot(cameras, partitions, latencies), *others, self._registry
        return b"".join(map(generate_latest, collectors))


@dataclass(frozen=True)
class _Snapshot(Collector):
    cameras: Sequence[CameraStatus]
    partitions: Sequence[PartitionStatus]
    latencies: Latencies

    def collect(self) -> Iterator[Metric]:
        yield from self._cameras()
        yield self._latency()
        yield from self._detectors()
        yield from self._stages()
        yield from self._partitions()

    def _partitions(self) -> Iterator[Metric]:
        parts = [((f"{p.node}/{p.name}" if p.node else p.name, p.kind), p) for p in self.partitions]
        yield gauge(
            "partition_time_ratio",
            "The part of the last few seconds that a partition spent on each kind of work.",
            ("partition", "kind", "work"),
            (((*labels, work), getattr(part, work)) for labels, part in parts for work in _WORK),
        )
        yield gauge(
            "partition_share_ratio",
            "The part of its device that a partition can use.",
            ("partition", "kind"),
            ((labels, part.share) for labels, part in parts),
        )
        yield gauge(
            "partition_other_programs_ratio",
            "The part of those seconds that other programs used. It is counted as idle too.",
            ("partition", "kind"),
            ((labels, part.other_programs) for labels, part in parts),
        )

    def _cameras(self) -> Iterator[Metric]:
        cameras = [(camera.spec.name, camera) for camera in self.cameras]
        yield counter(
            "frames",
            "Decoded frames, by outcome.",
            ("camera", "status"),
            (((name, s.value), c.frames.get(s, 0)) for name, c in cameras for s in Status),
        )
        yield counter(
            "lost_frames",
            "Frames that were never decoded.",
            ("camera",),
            ((name, camera.lost_frames) for name, camera in cameras),
        )
        yield counter(
            "camera_cpu_seconds",
            "CPU time spent on a camera's decoding, on each of its stages, and on its learning.",
            ("camera", "work"),
            (((name, work), s) for name, c in cameras for work, s in c.cpu_s.items()),
        )
        yield gauge(
            "camera_state",
            "1 for the state that a camera is in.",
            ("camera", "state"),
            (((name, s.value), c.state == s) for name, c in cameras for s in CameraState),
        )
        yield gauge(
            "frame_age_seconds",
            "The age of a camera's newest frame.",
            ("camera",),
            ((name, camera.frame_age_s) for name, camera in cameras),
        )

    def _latency(self) -> Metric:
        meaning = "From a packet's arrival to its published result."
        family = HistogramMetricFamily(
            "driftline_frame_latency_seconds", meaning, labels=["camera"]
        )
        bounds = [floatToGoString(bound) for bound in (*BOUNDS_S, math.inf)]  # type: ignore[no-untyped-call]
        for name in (camera.spec.name for camera in self.cameras):
            if counts := self.latencies.counts.get(name):
                buckets = list(zip(bounds, accumulate(counts), strict=True))
                family.add_metric([name], buckets, self.latencies.sums_s[name])
        return family

    def _detectors(self) -> Iterator[Metric]:
        detectors = [
            (camera.spec.name, camera.detector)
            for camera in self.cameras
            if camera.detector and camera.state in _RECEIVING
        ]
        rungs = get_args(DetectorRung)
        yield gauge(
            "detector_rung",
            "1 for what finds a camera's objects: its student, the teacher, both, or late answers.",
            ("camera", "rung"),
            (((name, rung), d.rung == rung) for name, d in detectors for rung in rungs),
        )
        yield gauge(
            "detector_strained",
            "1 while a camera may miss objects, because the machine cannot keep up.",
            ("camera",),
            ((name, d.is_strained) for name, d in detectors),
        )
        yield counter(
            "detector_late_frames",
            "Frames that had to do with the teacher's late answers.",
            ("camera",),
            ((c.spec.name, c.detector.late_frames) for c in self.cameras if c.detector),
        )
        yield gauge(
            "detector_trusted",
            "1 for an object that a camera's student is trusted to find alone.",
            ("camera", "class"),
            (((name, each.name), each.is_trusted) for name, d in detectors for each in d.classes),
        )

    def _stages(self) -> Iterator[Metric]:
        stages = [((c.spec.name, stage.name), stage) for c in self.cameras for stage in c.stages]
        scored = [(labels, stage.agreement) for labels, stage in stages if stage.agreement]
        names = ("camera", "stage")
        yield gauge(
            "stage_agreement_ratio",
            "Agreement with the teacher. This is not accuracy.",
            names,
            ((labels, score.value) for labels, score in scored),
        )
        yield gauge(
            "stage_agreement_samples",
            "The evidence behind that agreement.",
            names,
            ((labels, score.count) for labels, score in scored),
        )
        yield gauge(
            "stage_drift_impact_ratio",
            "The agreement that drift has cost a stage.",
            names,
            ((labels, stage.impact or 0.0) for labels, stage in stages),
        )


def counter(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(CounterMetricFamily(f"driftline_{name}", meaning, labels=labels), rows)


def gauge(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(GaugeMetricFamily(f"driftline_{name}", meaning, labels=labels), rows)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, rows: Rows) -> Metric:
    """An unknown value has no series, so that it cannot be mistaken for zero."""
    for labels, value in rows:
        if value is not None:
            family.add_metric([labels] if isinstance(labels, str) else labels, float(value))
    return family
