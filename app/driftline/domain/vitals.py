"""Counts that a site keeps from its start, for the metrics."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.domain.clips import ClipOutcome
from driftline.domain.events import EventKind
from driftline.domain.latencies import Latencies


@dataclass(frozen=True, slots=True)
class SiteVitals:
    events: Mapping[tuple[str, EventKind], int] = field(default_factory=dict)
    """Raised, by camera and kind."""
    waiting_events: int = 0
    """Raised, and not yet stored."""
    dropped_events: int = 0
    dropped_snapshots: int = 0
    restarts: Mapping[str, int] = field(default_factory=dict)
    """Of what crashed or hung, by its role, such as `teacher`."""
    clips: Mapping[tuple[str, ClipOutcome], int] = field(default_factory=dict)
    """By camera, and what became of them."""
    latencies: Latencies = field(default_factory=Latencies)
