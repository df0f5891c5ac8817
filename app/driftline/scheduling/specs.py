"""What the scheduler is told about the machine, the models, the cameras and the training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftline.domain.manifests import InstanceGroup
from driftline.scheduling.costs import CostCurve

CORES = ""
"""The pool of the CPU's partitions."""
GPU_REQUESTS = "requests"
"""The pool that takes plain requests for models that are on GPUs."""


@dataclass(frozen=True, slots=True)
class Partition:
    """Runs one batch or one training step at a time."""

    id: str
    device: str = "cpu"
    """`cpu` or `cuda:N`."""
    share: float = 1.0
    """Its size, in the unit that costs were profiled on: one core, or one whole GPU."""
    is_spare: bool = False
    """A worker with no core of its own, which the system makes give way to the others.

    It takes only plain requests, and adds nothing to the capacity.
    """
    pool: str = CORES
    """Partitions take only their own pool's work. Off the cores, a pool's are of one share."""


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    accuracy: float
    cost: CostCurve


@dataclass(frozen=True, slots=True)
class ModelSpec:
    id: str
    variants: tuple[Variant, ...]
    max_batch: int = 1
    """In items. A larger request runs alone, unless its stage is divisible."""
    instances: tuple[InstanceGroup, ...] = ()
    """Empty means one instance on each partition."""
    max_queue: int = 256
    """How many plain requests may wait. Frames are bounded by their deadlines instead."""
    max_backlog_ns: int | None = None
    """A plain request is refused if the slack needs longer than this for those that wait."""
    preferred_batches: tuple[int, ...] = ()
    """Plain requests set out at once when they make up one of these sizes."""
    max_delay_ns: int = 0
    """How long a plain request may wait for others to share its batch."""
    devices: tuple[str, ...] = ()
    """The GPUs that hold it. Empty for a model on the CPU."""


@dataclass(frozen=True, slots=True)
class Quality:
    """How well a model's variants serve one stage of one stream."""

    accuracies: Mapping[str, float] | None = None
    """Only the variants named here are offered. None offers all, at the model's own figures."""
    floor: float = 0.95
    """The share of the best accuracy to keep. Only a threatened deadline goes below it."""
    retraining: bool = False
    """While set, the stage serves its cheapest variant above the floor."""


@dataclass(frozen=True, slots=True)
class StageSpec:
    name: str
    model: str
    upstream: str | None = None
    items: int = 1
    """The items in a busy frame. Sets the stream's share; live counts refine its forecasts."""
    divisible: bool = False
    """Whether a frame's items may be spread over several batches. Never so for the first stage."""
    shape: str = ""
    """Only work in the same shape bucket shares a batch."""
    quality: Quality | None = None
    """None keeps what the stage of this name had before."""
    pool: str = CORES


@dataclass(frozen=True, slots=True)
class StreamSpec:
    id: str
    period_ns: int
    slo_ns: int | None
    """None for an offline stream, whose frames have no deadline."""
    stages: tuple[StageSpec, ...]
    """The first takes every frame, in order, one at a time. Each other follows its upstream."""

    def __post_init__(self) -> None:
        if self.period_ns <= 0 or (self.slo_ns is not None and self.slo_ns <= 0):
            raise ValueError(f"stream {self.id} needs a positive period and SLO")
        if not self.stages or self.stages[0].upstream is not None:
            raise ValueError(f"stream {self.id} must start with a stage that has no upstream")
        seen = {self.stages[0].name}
        for stage in self.stages[1:]:
            if stage.upstream not in seen or stage.name in seen:
                raise ValueError(f"stage {stage.name} needs a new name and an earlier upstream")
            seen.add(stage.name)


@dataclass(frozen=True, slots=True)
class JobSpec:
    """Training that takes steps in the slack until it is removed."""

    id: str
    weight: float
    """Its drift impact. Jobs share the slack in proportion to this."""
    step_ns: int
    """An estimate of one step's worst case. Live timings correct it."""
    pool: str = CORES
    is_labelling: bool = False
    """Its time is reported as labelling, and not as training."""


@dataclass(frozen=True, slots=True)
class Limits:
    training_partitions: int | None = None
    """How many partitions may train at once. None allows all."""
    learning_share: float = 0.2
    """When waiting jobs would get less of the machine, stages step down to their floor."""
    resources: Mapping[str, int] = field(default_factory=dict)
    """Rate-limiter resources. One not named here has as many as its largest user needs."""
    teacher_waits: bool = False
    """While set, plain requests leave `learning_share` of the machine idle."""
