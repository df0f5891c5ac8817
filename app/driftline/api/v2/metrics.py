"""The served models' statistics, for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from driftline.api.v2.service import Service
from driftline.outputs.metrics import counter

_NAMES = ("model", "version")
_PHASES = ("success", "queue", "compute_input", "compute_infer", "compute_output")


@dataclass(frozen=True)
class ModelMetrics(Collector):
    """It only reads, so a scrape may run on any thread."""

    service: Service

    def collect(self) -> Iterator[Metric]:
        service = self.service
        models = [
            ((model.config.name, str(model.version)), model.statistics.to_json())
            for model in service.models.loaded()
        ]
        yield counter(
            "inference_requests",
            "Clients' requests to a model, by outcome.",
            (*_NAMES, "outcome"),
            (
                ((*names, outcome), stats["inference_stats"][outcome]["count"])
                for names, stats in models
                for outcome in ("success", "fail")
            ),
        )
        for name, meaning, key in (
            ("inference_items", "The items in the requests that succeeded.", "inference_count"),
            ("inference_batches", "The batches that those items ran in.", "execution_count"),
        ):
            yield counter(name, meaning, _NAMES, ((names, stats[key]) for names, stats in models))
        yield counter(
            "inference_seconds",
            "The time of the requests that succeeded: the whole as `success`, and its parts.",
            (*_NAMES, "phase"),
            (
                ((*names, phase), stats["inference_stats"][phase]["ns"] / 1e9)
                for names, stats in models
                for phase in _PHASES
            ),
        )
        yield counter(
            "inference_refusals",
            "Requests refused as overload before they reached a model's queue.",
            ("cause",),
            [("memory", service.budget.refusals), ("conversion", service.converter.refusals)],
        )
