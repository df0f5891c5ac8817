"""What a camera may be told to look for."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from driftline.config.camera_pipeline import offered_objects
from driftline.config.names import quoted, suggestion
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import ConfigError
from driftline.domain.lessons import LessonKind
from driftline.domain.manifests import DetectorManifest
from driftline.inference.detectors.hub_config import class_names
from driftline.inference.detectors.loading import load_detector
from driftline.inference.hub import fetch

_UNUSED = ("", "N/A")
"""COCO's numbering has gaps, which models name so."""


class ObjectOut(BaseModel):
    """`classes` are the teacher's that make it up. A `usual` one is offered first."""

    name: str
    classes: tuple[str, ...]
    usual: bool
    chosen: bool


def objects_for(spec: CameraSpec, cache_dir: Path) -> list[ObjectOut]:
    """None for a pipeline without a detector. Blocks, and may download the teacher."""
    detect = load_pipeline(spec.pipeline).detect
    if detect is None:
        return []
    usual = {name: each.sources for name, each in offered_objects(detect).items()}
    others = {name: (name,) for name in sorted(_classes(detect.model, cache_dir))}
    chosen = detect.labels if spec.looks_for is None else spec.looks_for
    return [
        ObjectOut(name=name, classes=classes, usual=name in usual, chosen=name in chosen)
        for name, classes in (usual | others | usual).items()
        if name not in _UNUSED
    ]


def checked_choice(
    spec: CameraSpec, names: Sequence[str], cache_dir: Path
) -> tuple[str, ...] | None:
    """For `CameraSpec.looks_for`. Objects that come with the camera's lessons are passed over."""
    offered = [each.name for each in objects_for(spec, cache_dir)]
    taught = {lesson.name for lesson in spec.lessons if lesson.kind is LessonKind.OBJECT}
    detect = load_pipeline(spec.pipeline).detect
    if detect is None:
        if names:
            raise ConfigError("This pipeline has no detector. Choose another to look for objects.")
        return None
    for name in set(names) - taught - set(offered):
        raise ConfigError(
            f"The teacher does not know {quoted(name)}. Teach it from a picture instead. "
            f"{suggestion(name, offered)}"
        )
    chosen = tuple(name for name in offered if name in names and name not in taught)
    if not chosen and not taught and not spec.regions:
        raise ConfigError("The camera would look for nothing. Choose an object, or pause it.")
    return None if chosen == detect.labels else chosen


def _classes(manifest: DetectorManifest, cache_dir: Path) -> tuple[str, ...]:
    if manifest.classes:
        return manifest.classes
    if manifest.family == "transformers" and (folder := fetch(manifest, checksums=False)):
        return class_names(folder)
    return load_detector(manifest, cache_dir).classes
