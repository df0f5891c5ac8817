"""A site to simulate: its machine, models and cameras, and what befalls them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from driftline.scheduling.specs import Limits, ModelSpec, Partition, StreamSpec

_COPY = "\0"
"""Joins a model's name to a camera's. No name can hold it."""


@dataclass(frozen=True, slots=True)
class Episodes:
    """Recurring spans in which something is multiplied, starting at a seeded phase."""

    every_ns: int
    length_ns: int
    factor: float

    def factor_at(self, time_ns: int, phase: float) -> float:
        into_ns = (time_ns + phase * self.every_ns) % self.every_ns
        return self.factor if into_ns < self.length_ns else 1.0

    @property
    def mean_factor(self) -> float:
        return 1 + (self.factor - 1) * min(self.length_ns / self.every_ns, 1)


@dataclass(frozen=True, slots=True)
class Drift:
    """The first stage loses `impact` of its accuracy, and each training step wins a part back."""

    at_ns: int
    impact: float
    steps: int
    step_ns: int
    serial: float = 0.0
    """The part of a step that a larger share does not shorten."""


@dataclass(frozen=True, slots=True)
class Camera:
    stream: StreamSpec
    """What the scheduler is told. It must have an SLO."""
    mean_items: Mapping[str, float] = field(default_factory=dict)
    """Stages whose counts are drawn from a Poisson distribution. The others get their `items`."""
    bursts: Episodes | None = None
    """Multiplies the item counts after the first stage."""
    jitter_ns: int = 0
    """Each frame comes up to this much after its time."""
    phase: float | None = None
    """When its frames come, as a part of the period. None draws it."""
    decode: float = 0.0
    """Cores spent on decoding, which slow all partitions down."""
    drift: Drift | None = None


@dataclass(frozen=True, slots=True)
class Workload:
    duration_ns: int
    partitions: tuple[Partition, ...]
    models: tuple[ModelSpec, ...]
    cameras: tuple[Camera, ...]
    per_camera: frozenset[str] = frozenset()
    """Models of which each camera has its own copy, so that they never batch across cameras."""
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    admission: bool = False
    """Whether Driftline's policy may refuse cameras. The baselines take them all."""
    costs_hold: bool = False
    """If set, no run exceeds its curve. Otherwise one in a hundred does."""
    overruns: Episodes | None = None
    """Multiplies the time of every run."""
    policies: tuple[str, ...] = ("driftline",)
    gpu_groups: int = 0
    """If set, the partitions are parts of a GPU of this many groups, and get them by need."""

    def deployed(self) -> tuple[dict[str, ModelSpec], list[StreamSpec]]:
        """The models and streams as the scheduler sees them, with each camera's own copies."""
        declared = {model.id: model for model in self.models}
        models = {}
        streams = []
        for camera in self.cameras:
            stages = []
            for stage in camera.stream.stages:
                own = stage.model in self.per_camera
                name = stage.model + _COPY + camera.stream.id if own else stage.model
                models[name] = replace(declared[stage.model], id=name)
                stages.append(replace(stage, model=name))
            streams.append(replace(camera.stream, stages=tuple(stages)))
        return models, streams


def family(model: str) -> str:
    """The declared model of which a deployed one is a copy."""
    return model.partition(_COPY)[0]
