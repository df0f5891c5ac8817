"""From the sources that a user names to cameras. Every command imports it, so it stays light."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.media.sources import SourceKind, default_name, is_synthetic, with_seed

if TYPE_CHECKING:
    from driftline.storage.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class CameraOptions:
    pipeline: str
    fps: float
    slo_ms: float
    regions: Path | None = None
    approve_first: bool = False

    def cameras(self, sources: Sequence[str]) -> list[CameraSpec]:
        """Raises `UserError` for all that can be known without a model or the network."""
        from driftline.config.cameras import check_camera
        from driftline.config.pipelines import load_pipeline, pipeline_reference
        from driftline.config.regions import load_regions
        from driftline.media.probe import probe
        from driftline.media.source_check import check_source

        load_pipeline(self.pipeline)
        regions = load_regions(self.regions) if self.regions else ()
        blank = CameraSpec("camera", "sample", "", self.fps, self.slo_ms)
        check_camera(blank)
        specs: list[CameraSpec] = []
        for text in sources:
            source = check_source(text)
            if source.kind is SourceKind.FILE:
                probe(text)
            name = stem = default_name(text)
            repeats = 1
            while any(spec.name == name for spec in specs):
                repeats += 1
                name = f"{stem}-{repeats}"
            if source.kind in (SourceKind.FILE, SourceKind.FOLDER):
                text = str(Path(source.location).absolute())
            seed = sum(is_synthetic(spec.source) for spec in specs)
            spec = CameraSpec(
                name,
                with_seed(text, seed),
                pipeline_reference(self.pipeline),
                self.fps,
                self.slo_ms,
                regions=regions,
                approve_first=self.approve_first,
            )
            specs.append(check_camera(spec))
        return specs


def as_known(typed: Sequence[CameraSpec], store: "Store") -> list[CameraSpec]:
    """These cameras, under the names that the data folder has for them."""
    from driftline.engine.roster import resumed
    from driftline.storage.known_cameras import known_names

    known = known_names(store)
    specs = [resumed(spec, known) for spec in typed]
    if specs != list(typed):
        log.warning(
            "A stored camera's name holds the key from its address. It keeps that name, and "
            "what it has learned. To start anew without it, name the camera in a site file."
        )
    return specs


def require_regions(specs: Sequence[CameraSpec]) -> None:
    """For a run, in which nobody can draw the regions later."""
    from driftline.config.pipelines import load_pipeline

    for spec in specs:
        if not spec.regions and load_pipeline(spec.pipeline).detect is None:
            raise ConfigError(
                f"The pipeline of {spec.name} classifies fixed regions. Name their file with "
                "--regions, or under the camera's `regions` in the site file."
            )


def check_duration(duration_s: float | None) -> None:
    if duration_s is not None and not duration_s > 0:
        raise ConfigError(f"--duration is {duration_s:g}. Give it a number of seconds above 0.")
