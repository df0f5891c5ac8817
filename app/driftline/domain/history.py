"""What is kept about the past, for the charts. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from driftline.domain.results import Status
from driftline.domain.scores import Score


@dataclass(frozen=True, slots=True)
class FrameStats:
    """One camera's frames over a few seconds."""

    camera: str
    at: float
    frames: Mapping[Status, int]
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None


@dataclass(frozen=True, slots=True)
class ScorePoint:
    camera: str
    stage: str
    at: float
    score: Score


class MarkKind(StrEnum):
    LIVE = "live"
    DRIFT = "drift"
    RECOVERED = "recovered"
    PROMOTION = "promotion"
    RECALL = "recall"
    """A remembered condition's model came back from the bank."""
    ROLLBACK = "rollback"
    DISCOVERY = "discovery"
    """The teacher found an object in motion that the student had not explained."""
    HEALTH = "health"
    """The picture went black or froze, or came back."""
    DAMAGE = "damage"
    """A stored file was missing or damaged. The text says what was done about it."""


@dataclass(frozen=True, slots=True)
class Mark:
    camera: str
    kind: MarkKind
    at: float
    time_s: float
    """The camera's own clock, as in its result lines."""
    text: str
    stage: str | None = None
