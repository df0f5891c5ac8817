"""What the head and its nodes tell each other."""

import os
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from driftline import __version__
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.frames import Frame
from driftline.domain.pipeline import Pipeline
from driftline.domain.results import FrameResult
from driftline.domain.status import PartitionStatus
from driftline.domain.vitals import SiteVitals
from driftline.engine.job import CameraProgress
from driftline.engine.options import Options
from driftline.outputs.traces.records import Run, Trace


@dataclass(frozen=True, slots=True)
class Machine:
    """A Ray node, with what `ray start` said that it has, or a share of this machine."""

    id: str
    name: str
    cores: int
    gpus: int
    is_local: bool
    """Whether the head runs on it too."""
    core_ids: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Setup:
    """What all the nodes of a site have in common."""

    options: Options
    data_dir: Path
    database_url: str | None = field(repr=False)
    lease_s: float
    """How long a silent node keeps its cameras."""
    version: str = __version__
    is_local: bool = False
    """The nodes are the head's own processes, which it can end for certain: they need no lease."""

    @property
    def noun(self) -> Literal["engine", "node"]:
        """What users call one."""
        return "engine" if self.is_local else "node"

    def options_for(self, machine: Machine, folder: Path) -> Options:
        """Each node has a scheduler's log of its own. `folder` is for those of other machines."""

        def own(path: Path) -> Path:
            path = path if machine.is_local else folder / path.name
            return path.with_stem(f"{path.stem}-{machine.name.replace('/', '-')}")

        log = self.options.scheduler_log
        return replace(
            self.options,
            cores=machine.cores,
            scheduler_log=log and own(log),
        )


@dataclass(frozen=True, slots=True)
class CameraConfig:
    """A camera, with its pipeline as the head read it: nodes need no copy of the file."""

    spec: CameraSpec
    pipeline: Pipeline | None
    mistake: str = ""
    """Why there is no pipeline."""
    files: Mapping[str, int | None] = field(default_factory=dict)
    """The paths that it reads, each with its size on the head if it is a file there."""
    is_local: bool = False
    """It reads a device of the head's machine."""

    def read_pipeline(self) -> Pipeline:
        if self.pipeline is None:
            raise ConfigError(self.mistake)
        return self.pipeline


@dataclass(frozen=True, slots=True)
class HostedState:
    epoch: int
    progress: CameraProgress
    """Without the camera's settings, which the head has, and whose shapes are dear to unpack."""
    is_overloaded: bool
    """Admission, with real costs, says that this node cannot keep it on time."""


@dataclass(frozen=True, slots=True)
class NodeState:
    at_ns: int
    """On its node's clock. Replies may overtake each other."""
    cameras: Mapping[str, HostedState]
    partitions: tuple[PartitionStatus, ...]
    headroom: float
    tutored: int
    dropped_results: int
    vitals: SiteVitals
    slack_share: float
    """The part of its cores that its cameras' frames leave."""
    pid: int = field(default_factory=os.getpid)


@dataclass(frozen=True, slots=True)
class NodeResult:
    epoch: int
    frame: Frame
    """Without its pixels."""
    result: FrameResult


@dataclass(frozen=True, slots=True)
class Report:
    results: tuple[NodeResult, ...]
    cursor: int
    """The head's next request gives it back, and only then are these results forgotten."""
    now_ns: int
    """On the clock of its traces."""
    state: NodeState | None
    """Left out where the last is recent."""
    logs: tuple[tuple[int, str], ...]
    """Levels and lines."""
    traces: tuple[Sequence[Trace | Run], ...]
    wanted: frozenset[str | None]
    """The cameras whose results it sends."""


def packed(message: object) -> bytes:
    """Not left to Ray, which would hand arrays back read-only and wrap errors in its own."""
    return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
