"""What a file's class names mean to one camera's stages."""

from collections.abc import Collection
from dataclasses import dataclass

from driftline.api.exchange.annotated_image import STAGE_MARK, Annotation
from driftline.api.vocabulary import Vocabulary
from driftline.config.names import MAX_NAME_LENGTH, check_class_name, tidy
from driftline.domain.errors import ConfigError
from driftline.domain.pipeline import ClassifyStage
from driftline.domain.samples import NOT_AN_OBJECT

_MOST_NEW_CLASSES = 50
_LONGEST_NAME = 2 * MAX_NAME_LENGTH + len(STAGE_MARK)


@dataclass(frozen=True, slots=True)
class Meaning:
    stage: str
    """The classifier that has the class, or else the detect stage."""
    name: str
    """As that stage spells it."""
    object: str | None
    """What the detector should find there."""


class Meanings:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.new_classes: dict[tuple[str, str], None] = {}
        """Stage and class, in the order met."""
        self._vocabulary = vocabulary
        self._detect = vocabulary.pipeline.detect
        self._known = [name for classes in vocabulary.classes.values() for name in classes]
        self._known.append(NOT_AN_OBJECT)
        for spec in self._detect.objects if self._detect else ():
            self._known += spec.sources

    def of(self, found: Annotation) -> Meaning | None:
        """None if no stage can use it."""
        named_stage, name = self._stage_and_name(found)
        classifier = self._classifier(named_stage, name)
        label = self._object(name, classifier)
        if classifier:
            return Meaning(classifier.name, name, label)
        if self._detect is None:
            return None
        is_its_own = named_stage == self._detect.name and name in self._detect.labels
        if is_its_own or name == NOT_AN_OBJECT:
            return Meaning(self._detect.name, name, label)
        # A class folder's picture is all object, which tells the detector nothing of its size.
        return Meaning(self._detect.name, label, label) if label and found.box else None

    def _stage_and_name(self, found: Annotation) -> tuple[str | None, str]:
        """Another tool's `Car` is our `car`. Skipping it would teach that cars are background."""
        stage = found.stage and found.stage[: _LONGEST_NAME + 1]
        name = found.name[: _LONGEST_NAME + 1]
        before, _, after = name.partition(STAGE_MARK)
        if name not in self._known and after and before in self._vocabulary.classes:
            stage = before
            name = after
        return stage and _spelled(stage, self._vocabulary.classes), _spelled(name, self._known)

    def _classifier(self, named_stage: str | None, name: str) -> ClassifyStage | None:
        """Naming the stage lets it gain a class."""
        classes = self._vocabulary.classes
        if stage := self._vocabulary.classifier(named_stage):
            if name not in (*classes[stage.name], NOT_AN_OBJECT):
                self.new_classes[stage.name, check_class_name(name)] = None
            if len(self.new_classes) > _MOST_NEW_CLASSES:
                raise ConfigError(
                    f"The file adds over {_MOST_NEW_CLASSES} classes. Check its layout."
                )
            return stage
        classifiers = self._vocabulary.pipeline.classifiers
        return next((stage for stage in classifiers if name in classes[stage.name]), None)

    def _object(self, name: str, classifier: ClassifyStage | None) -> str | None:
        if self._detect is None or name == NOT_AN_OBJECT:
            return None
        named = (spec.label for spec in self._detect.objects if name in (spec.label, *spec.sources))
        implied = self._vocabulary.objects_of(classifier) if classifier else ()
        return next(named, implied[0] if implied else None)


def _spelled(name: str, known: Collection[str]) -> str:
    alike = (each for each in known if each.casefold() == tidy(name).casefold())
    return name if name in known else next(alike, name)
