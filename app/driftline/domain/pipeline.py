"""The graph of stages that a camera's frames pass through."""

from __future__ import annotations

from dataclasses import dataclass, replace

from driftline.domain.manifests import ClassifierManifest, DetectorManifest

REGIONS = "regions"
"""The input of a stage that classifies a camera's fixed regions, and those objects' label."""

UNKNOWN = "unknown"
"""The answer of a classifier that has no examples yet."""


@dataclass(frozen=True, slots=True)
class ObjectSpec:
    """One kind of object, as a group of the detector's own classes whose scores are summed."""

    label: str
    sources: tuple[str, ...]
    """Empty for an object that is learned from people alone."""
    threshold: float | None
    """None leaves it to the scale of the scores of whichever detector is asked."""


@dataclass(frozen=True, slots=True)
class DetectStage:
    name: str
    model: DetectorManifest
    objects: tuple[ObjectSpec, ...]
    written: tuple[ObjectSpec, ...] | None = None
    """The pipeline file's objects, where a camera looks for others. They identify its student,
    which so keeps what it has learned when objects are added or removed."""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(spec.label for spec in self.objects)

    @property
    def as_written(self) -> DetectStage:
        return DetectStage(self.name, self.model, self.written or self.objects)

    @property
    def as_labelled(self) -> DetectStage:
        """For the detector that labels frames in the background.

        A threshold that was written for one model's scores says nothing of another's.
        """
        if self.model.teacher is None:
            return self
        objects = tuple(replace(spec, threshold=None) for spec in self.objects)
        return DetectStage(self.name, self.model.teacher, objects)

    @property
    def has_teacher(self) -> bool:
        return any(spec.sources for spec in self.objects)

    @property
    def untaught(self) -> frozenset[int]:
        """The objects, by index, that are learned from people alone."""
        return frozenset(n for n, spec in enumerate(self.objects) if not spec.sources)


@dataclass(frozen=True, slots=True)
class ClassifyStage:
    """Gives each object that reaches it an attribute, named after the stage."""

    name: str
    model: ClassifierManifest
    upstream: str
    """The detect stage, another classify stage, or `REGIONS`."""
    select: str | None
    """Only objects to which the upstream stage gave this label. None takes them all."""
    classes: tuple[str, ...]
    taught: bool
    """Whether the detector's teacher knows `classes`. If not, only people teach this stage."""
    regions: tuple[str, ...] | None = None
    """With `REGIONS` upstream, the names of those that it classifies. None takes them all."""


@dataclass(frozen=True, slots=True)
class Pipeline:
    name: str
    detect: DetectStage | None
    classifiers: tuple[ClassifyStage, ...]
    """Each stands after its upstream stage."""
    accuracy_floor: float = 0.95
    """A cheaper variant may serve while it keeps this share of the best variant's accuracy."""
    description: str = ""

    @property
    def stages(self) -> tuple[DetectStage | ClassifyStage, ...]:
        return (self.detect, *self.classifiers) if self.detect else self.classifiers

    @property
    def models(self) -> tuple[DetectorManifest | ClassifierManifest, ...]:
        teachers = [self.detect.as_labelled.model] if self.detect else []
        return tuple(dict.fromkeys([*(stage.model for stage in self.stages), *teachers]))
