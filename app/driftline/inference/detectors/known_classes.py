"""A detector's classes, as far as they can be known without downloading or running it."""

from pathlib import Path

from driftline.domain.detector_classes import COCO_BY_ID
from driftline.domain.manifests import DetectorManifest
from driftline.inference.detectors.hub_config import class_names
from driftline.inference.hub import cached_snapshot

_TRAINED_ON_COCO = ("facebook/detr-resnet-50",)
"""The bundled detector, so that its classes are known before the first start."""


def known_classes(manifest: DetectorManifest) -> tuple[str, ...] | None:
    """None for a model that has yet to be downloaded, or that names no classes."""
    if manifest.family == "torchvision":
        return (manifest.classes if manifest.weights else ()) or COCO_BY_ID
    if manifest.family == "onnx":
        from driftline.inference.detectors.onnx_files.inspection import classes_in_file

        return manifest.classes or classes_in_file(Path(manifest.source)) or None
    if manifest.source in _TRAINED_ON_COCO:
        return COCO_BY_ID
    folder = Path(manifest.source)
    found = folder if folder.is_absolute() else cached_snapshot(manifest.source)
    return class_names(found) if found else None
