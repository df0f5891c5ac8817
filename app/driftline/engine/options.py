"""How an engine is set up."""

from dataclasses import dataclass
from pathlib import Path

from driftline.concurrency.siblings import Siblings
from driftline.outputs.traces.settings import TraceSettings


@dataclass(frozen=True, slots=True)
class Options:
    realtime: bool = True
    """Pace files like cameras and enforce deadlines. Otherwise every due frame is analysed."""
    serving: bool = False
    """Run until stopped: files loop, and cameras that are added are kept for the next start."""
    policy: str = "adaptive"
    duration_s: float | None = None
    """End each camera at this time on its own clock."""
    cores: int | None = None
    """None takes all that the process may use."""
    learning_share: float = 0.2
    """The part of the machine that admission keeps for labelling and training."""
    memory_mb: int = 768
    """The RAM for students and the frames that they learn from. The rest wait on the disk."""
    scheduler_log: Path | None = None
    """Where to record the scheduler's inputs, for `driftline simulate --replay`."""
    trace: TraceSettings | None = None
    gpu_memory_mb: int | None = None
    """Each GPU's memory for weights. The rest wait in pinned RAM. None takes half of the card."""
    clips: bool = True
    """False turns every camera's off. They are cut only while `serving`."""
    siblings: Siblings | None = None
    """Set where it is one of several engines on this machine."""

    @property
    def site_share(self) -> float:
        """This engine's part of the cores of all the machine's engines."""
        return self.siblings.share_of(self.cores) if self.cores and self.siblings else 1.0
