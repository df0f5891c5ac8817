"""Snapshots of a running site, for the dashboard and the metrics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from driftline.domain.cameras import CameraSpec, CameraState
from driftline.domain.frames import PictureFault
from driftline.domain.proof import Proof
from driftline.domain.results import Status
from driftline.domain.scores import Score
from driftline.domain.versions import Version, VersionState

LEARNING = "(learning)"
"""Training, and the teacher's labels, where they are listed beside a camera's stages."""


@dataclass(frozen=True, slots=True)
class StageStatus:
    name: str
    kind: Literal["detect", "classify"]
    upstream: str | None
    classes: tuple[str, ...]
    """A detect stage's objects, or a classify stage's classes with those that people added."""
    served_by: str | None
    latency_ms: float | None
    agreement: Score | None
    impact: float | None
    """The agreement that drift has cost this stage. None while there is no drift."""
    activity: Literal["idle", "labelling", "training", "pinned"]
    objects: tuple[str, ...] = ()
    """Those that reach a classify stage."""


DetectorRung: TypeAlias = Literal["student", "both", "teacher", "late"]
"""Who finds objects: the student, the teacher under the deadline, each for its own classes, or
the teacher's late answers."""


@dataclass(frozen=True, slots=True)
class ClassTrust:
    """A student's record with one of the detect stage's objects, in the present condition."""

    name: str
    is_trusted: bool
    objects: int
    """Different ones that moved, and that it found."""
    needed_objects: int
    recall: float | None
    """The share that it has lately found, of the moving ones that the teacher was sure of."""
    is_own: bool = False
    """Only people teach it."""
    amends: bool = False
    """The student serves it beside a general detector that sees every frame."""


@dataclass(frozen=True, slots=True)
class DetectorStatus:
    rung: DetectorRung
    reason: str
    advice: str
    """What a user can do about it. Empty if nothing needs doing."""
    classes: tuple[ClassTrust, ...]
    teacher_side: int
    """In pixels: the size that has been chosen for this camera."""
    tiles: int
    """How many parts a full search cuts its frames into."""
    late_frames: int = 0
    """Since the camera started: those that had to do with the teacher's late answers."""

    @property
    def is_strained(self) -> bool:
        """Whether objects may be missed, because the machine cannot keep up."""
        return self.rung == "late" or bool(self.advice)


@dataclass(frozen=True, slots=True)
class CameraStatus:
    spec: CameraSpec
    state: CameraState
    error: str | None
    frames: Mapping[Status, int]
    """Since the server started."""
    frame_age_s: float | None
    size: tuple[int, int] | None
    measured_fps: float | None
    synthetic: bool
    progress: float
    """From 0 to 1: how near a warming camera is to its first student."""
    note: str
    """What learning is doing or waiting for, as a short sentence."""
    condition: int
    stages: tuple[StageStatus, ...]
    lost_frames: int = 0
    """Never decoded, so in no count of `frames`: damaged, or dropped to catch up with a stream."""
    node: str | None = None
    """The node that serves it. None on one machine, and while it waits for a node."""
    shown_size: tuple[int, int] | None = None
    """`size` in square pixels, which is the picture's true shape."""
    detector: DetectorStatus | None = None
    fault: PictureFault | None = None
    """What is wrong with its latest picture. While there is one, it raises no events."""
    clip_error: str | None = None
    """Why its last clip was lost, or why its main stream is not used."""
    clips_allowed: bool = True
    """False if clips are off for the whole site, whatever its own setting says."""
    cpu_s: Mapping[str, float] = field(default_factory=dict)
    """The CPU time of its decoding, of each of its stages, and of `LEARNING`."""


@dataclass(frozen=True, slots=True)
class DeviceStatus:
    """A GPU, by NVML. A figure is None where the card does not report it."""

    name: str
    utilisation: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int


@dataclass(frozen=True, slots=True)
class PartitionStatus:
    name: str
    kind: str
    """What it really is, such as `CPU core` or `CUDA green context`."""
    share: float
    """Its part of the device."""
    inference: float
    """Like `labelling`, `training` and `idle`, a part of the last few seconds. They sum to 1."""
    labelling: float
    training: float
    idle: float
    node: str | None = None
    """None on one machine. Names of partitions repeat from node to node."""
    device: DeviceStatus | None = None
    other_programs: float = 0.0
    """What other programs used of the same seconds. It is counted in `idle` too."""


@dataclass(frozen=True, slots=True)
class NodeStatus:
    name: str
    state: Literal["starting", "up", "silent", "lost"]
    """A silent node has stopped answering, and keeps its cameras until its lease is out."""
    cores: int
    gpus: int
    headroom: float | None
    """The part of it that admission could still give away. Below 0 if it is overloaded."""
    cameras: tuple[str, ...]
    tutor: str | None = None
    """The node that does its teacher's work."""
    tutored: int = 0
    """The pictures that its teacher has labelled for other nodes."""
    dropped_results: int = 0
    """Results that never reached the head, because it was away or too slow."""
    error: str | None = None
    kind: Literal["engine", "node"] = "node"
    """An engine is a process of the server's own machine, and a node is one of Ray's."""
    pid: int | None = None
    core_ids: tuple[int, ...] = ()
    """The cores that it keeps to, where it has its own."""


@dataclass(frozen=True, slots=True)
class Condition:
    number: int
    name: str
    """From what the picture looked like, such as `dark`."""
    active: bool
    image_key: str | None
    version: int | None
    """The one that serves in it. None where whichever serves at the time would go on."""


@dataclass(frozen=True, slots=True)
class ModelStatus:
    camera: str
    stage: str
    model: str
    pinned: bool
    versions: tuple[Version, ...]
    """Newest first."""
    conditions: tuple[Condition, ...]
    proof: Proof | None = None
    """As last worked out. Asking for the status has it brought up to date."""

    @property
    def serving(self) -> int | None:
        return next((v.number for v in self.versions if v.state is VersionState.SERVING), None)


@dataclass(frozen=True, slots=True)
class Advice:
    fits: bool
    message: str
