"""`driftline profile --picture`: what a detector finds in one picture, drawn and listed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2

from driftline.adaptation.labels import check_classes, read_proposals, threshold_of
from driftline.config.catalogue import locate
from driftline.config.manifests import read_manifest
from driftline.config.pipelines import load_pipeline
from driftline.config.yaml_file import YamlFile
from driftline.domain.arrays import Image
from driftline.domain.boxes import as_box
from driftline.domain.detections import Proposals
from driftline.domain.detector_classes import UNUSED
from driftline.domain.errors import ConfigError, SourceError, StorageError
from driftline.domain.manifests import DetectorManifest
from driftline.domain.pipeline import DetectStage, ObjectSpec
from driftline.domain.results import FoundObject
from driftline.inference.detectors.loading import load_detector
from driftline.media.annotated import draw_objects
from driftline.media.pictures import decode_jpeg

_SUFFIXES = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True, slots=True)
class Preview:
    stage: DetectStage
    picture: Path
    output: Path
    proposals: Proposals
    objects: tuple[FoundObject, ...]
    """Best first. In place of a track, each has the number that is drawn on it."""

    def to_json(self) -> dict[str, Any]:
        objects = [
            {"label": each.label, "score": round(each.score, 3), "box": list(map(round, each.box))}
            for each in self.objects
        ]
        return {"model": self.stage.model.name, "output": str(self.output), "objects": objects}

    def to_text(self) -> str:
        count = len(self.objects)
        what = {0: "nothing", 1: "1 object"}.get(count, f"{count} objects")
        lines = [f"{self.stage.model.name} found {what} in {self.picture}."]
        width = max((len(each.label) for each in self.objects), default=0)
        for each in self.objects:
            box = ", ".join(f"{n:.0f}" for n in each.box)
            lines.append(f"{each.track:>3}  {each.label:<{width}}  {each.score:.2f}  at {box}")
        if not count:
            lines.append(self._why_nothing())
        return "\n".join([*lines, f"Wrote {self.output}."])

    def _why_nothing(self) -> str:
        scores = self.proposals.scores
        if not scores.size:
            advice = "check `pixels` in its manifest, and " * (self.stage.model.family == "onnx")
            return (
                "It gave no box even a faint score. If the picture shows something that it knows, "
                f"{advice}check that these are the trained weights."
            )
        name = self.proposals.classes[scores.max(axis=0).argmax()]
        needs: dict[float, list[str]] = {}
        for spec in self.stage.objects:
            needs.setdefault(threshold_of(spec, self.proposals), []).append(spec.label)
        wanted = "; ".join(
            f"{', '.join(labels) if len(labels) < 10 else 'an object'} from {threshold:g}"
            for threshold, labels in needs.items()
        )
        return f"Its best guess was {name}, at {scores.max():.2f}. It reports {wanted}."


def preview(
    picture: Path, output: Path | None, pipeline: str, model: str | None, cache_dir: Path
) -> Preview:
    """With a `model`, each of its classes is an object, and the pipeline plays no part."""
    output = output or Path(f"{picture.stem}-boxes.jpg")
    image = _read(picture)
    _check_output(picture, output)
    stage = DetectStage("detect", _manifest(model), ()) if model else _detect_stage(pipeline)
    detector = load_detector(stage.model, cache_dir)
    if model:
        names = (name for name in dict.fromkeys(detector.classes) if name != UNUSED)
        stage = DetectStage(
            stage.name, stage.model, tuple(ObjectSpec(x, (x,), None) for x in names)
        )
    check_classes(stage, detector.classes)
    (proposals,) = detector.detect([image])
    labels = read_proposals(proposals, stage)
    found = labels.found[labels.reported]
    rows = zip(found.boxes, found.labels.tolist(), found.scores.tolist(), strict=True)
    objects = tuple(
        FoundObject(as_box(box), stage.labels[label], score, number)
        for number, (box, label, score) in enumerate(rows, 1)
    )
    draw_objects(image, objects[::-1])
    _write(output, image)
    return Preview(stage, picture, output, proposals, objects)


def _detect_stage(pipeline: str) -> DetectStage:
    loaded = load_pipeline(pipeline)
    if loaded.detect is None or not loaded.detect.has_teacher:
        raise ConfigError(
            f"The pipeline {loaded.name} asks no detector for anything, so there are no boxes to "
            "draw. Choose another with --pipeline, or a detector with --model."
        )
    return loaded.detect


def _manifest(model: str) -> DetectorManifest:
    if model.lower().endswith(".onnx"):
        return DetectorManifest(Path(model).name, "onnx", str(Path(model).absolute()))
    manifest = read_manifest(YamlFile(locate("models", model)), wanted="detector")
    if not isinstance(manifest, DetectorManifest):
        raise ConfigError(f"{manifest.name} is a classifier. Give --model a detector.")
    return manifest


def _read(picture: Path) -> Image:
    try:
        return decode_jpeg(picture.read_bytes())
    except OSError as error:
        raise SourceError(
            f"Cannot read {picture}: {error.strerror}. Give --picture a JPEG or PNG file."
        ) from None
    except SourceError as error:
        raise SourceError(f"{picture}: {error}") from None


def _check_output(picture: Path, output: Path) -> None:
    if output.suffix.lower() not in _SUFFIXES:
        raise ConfigError(f"Cannot write a picture as {output}. End --output in .jpg or .png.")
    if output.exists() and output.samefile(picture):
        raise ConfigError(f"{output} is the picture itself. Give --output another name.")


def _write(output: Path, image: Image) -> None:
    _, encoded = cv2.imencode(output.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    try:
        output.write_bytes(encoded.tobytes())
    except OSError as error:
        raise StorageError(
            f"Cannot write {output}: {error.strerror}. Give --output a path in a writable folder."
        ) from None
