"""The checks on a camera's settings, wherever they came from."""

from driftline.config.layout import check_layout
from driftline.config.names import check_name
from driftline.config.regions import check_regions
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError

MIN_FPS = 0.01
MAX_FPS = 120.0
MIN_SLO_MS = 1.0
MAX_SLO_MS = 600_000.0


def check_camera(spec: CameraSpec) -> CameraSpec:
    """Return the spec as it is, or raise `ConfigError`. Opens neither source nor pipeline."""
    check_name(spec.name, "camera")
    if not spec.source.strip():
        raise ConfigError("The camera has no source. Give it a URL, a file or `sample`.")
    if not MIN_FPS <= spec.fps <= MAX_FPS:
        raise ConfigError(
            f"fps is {spec.fps:g}. Choose from {MIN_FPS:g} to {MAX_FPS:g} frames a second."
        )
    if not MIN_SLO_MS <= spec.slo_ms <= MAX_SLO_MS:
        raise ConfigError(
            f"The SLO is {spec.slo_ms:g} ms. Choose from {MIN_SLO_MS:g} to {MAX_SLO_MS:g} ms."
        )
    check_regions(spec.regions)
    check_layout(spec.layout)
    return spec
