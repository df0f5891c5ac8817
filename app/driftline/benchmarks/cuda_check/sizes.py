"""How large the models and the loads are."""

from dataclasses import dataclass

from driftline.inference.cuda.capture_policy import WARM_RUNS


@dataclass(frozen=True, slots=True)
class Sizes:
    description: str
    narrowing: int
    """The models' widths are divided by this."""
    is_deep: bool
    """Otherwise each stage of a model has one layer."""
    detector_px: int
    frames_batched: int
    warm_ups: int
    """The runs of each size of batch before it is timed."""
    training_steps: int
    patches_a_step: int
    cameras: int
    """Of each pipeline, while throughput is measured."""
    settling_s: float
    measured_s: float
    search_s: float
    """After so long, the search for one pipeline's most cameras starts no further trial."""


FULL = Sizes(
    "DETR with a ResNet-50 at 640 px, students, and a ResNet-18 trunk",
    narrowing=1,
    is_deep=True,
    detector_px=640,
    frames_batched=32,
    warm_ups=WARM_RUNS,
    training_steps=120,
    patches_a_step=8,
    cameras=32,
    settling_s=2,
    measured_s=6,
    search_s=90,
)

SMALL = Sizes(
    "a shrunken DETR at 128 px, students, and a shrunken ResNet trunk",
    narrowing=8,
    is_deep=False,
    detector_px=128,
    frames_batched=4,
    warm_ups=1,
    training_steps=24,
    patches_a_step=4,
    cameras=2,
    settling_s=0.2,
    measured_s=1,
    search_s=0,
)
