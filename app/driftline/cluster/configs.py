"""What a camera needs of the machine that serves it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from driftline.cluster.messages import CameraConfig
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError, SourceError
from driftline.domain.manifests import DetectorManifest
from driftline.media.sources import SourceKind, parse_source


def read_config(spec: CameraSpec) -> CameraConfig:
    """On the head. Blocks. A pipeline file that has broken gives a config that says so."""
    try:
        pipeline = load_pipeline(spec.pipeline)
    except ConfigError as error:
        return CameraConfig(spec, None, str(error))
    if spec.paused:
        return CameraConfig(spec, pipeline)
    try:
        source = parse_source(spec.source)
    except SourceError:  # Its camera says so as it starts, and keeps trying.
        return CameraConfig(spec, pipeline)
    paths = [model.source for model in pipeline.models]
    paths += [x.weights for x in pipeline.models if isinstance(x, DetectorManifest) and x.weights]
    if source.kind in (SourceKind.FILE, SourceKind.FOLDER):
        paths.append(source.location)
    files = {path: _size(path) for path in paths if Path(path).is_absolute()}
    return CameraConfig(spec, pipeline, files=files, is_local=source.kind is SourceKind.DEVICE)


def missing_file(files: Mapping[str, int | None]) -> str | None:
    """On a node. Blocks. A file of another size is another file, whatever its name."""
    for path, size in files.items():
        if not os.access(path, os.R_OK) or size not in (None, _size(path)):
            return path
    return None


def _size(path: str) -> int | None:
    with suppress(OSError):
        if Path(path).is_file():
            return Path(path).stat().st_size
    return None
