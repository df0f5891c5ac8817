"""Turns the teacher's labels and people's answers into crops for a classifier to learn from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from driftline.adaptation.crop_pool import CropExample
from driftline.adaptation.examples import pack, unpack
from driftline.adaptation.track_crops import TrackCrop, TrackRecord
from driftline.camera.classify_stage import cut_crops, places_of, teachers_class
from driftline.camera.stage_results import detail
from driftline.domain.arrays import Floats, Image
from driftline.domain.boxes import Box
from driftline.domain.detections import NO_TRACK
from driftline.domain.pipeline import REGIONS, ClassifyStage, Pipeline
from driftline.domain.samples import NOT_AN_OBJECT, MarkedBox, Sample, SampleKind
from driftline.execution.dispatcher import Steps
from driftline.inference.trunks.colours import sees_colours, with_colours
from driftline.inference.trunks.trunk import Trunk
from driftline.learning.answer_pictures import AnswerPictures
from driftline.learning.labelled_frame import LabelledFrame

_CROPS_A_STEP = 8
_MOST_A_FRAME = 24
"""Crops for the trunk: few enough to fit between frames, and for one label not to hog the slack."""
_SPREAD_CROPS = 2
_SPREAD_WEIGHT = 0.5
"""Further crops of a labelled track, and their weight: the teacher has not seen them itself."""


def objects_of(pipeline: Pipeline, stage: ClassifyStage) -> tuple[str, ...]:
    """The detected objects that can reach this stage."""
    for upstream in pipeline.classifiers:
        if upstream.name == stage.upstream:
            return objects_of(pipeline, upstream)
    if pipeline.detect is None or stage.upstream == REGIONS:
        return ()
    return tuple(label for label in pipeline.detect.labels if stage.select in (None, label))


def taught_boxes(
    sample: Sample, pipeline: Pipeline, stage: ClassifyStage, classes: Collection[str]
) -> list[tuple[Box, str]]:
    """What one answer says about this stage: the class of its crop, and of any drawn boxes."""
    question = sample.question
    answer = sample.answer
    if answer is None:
        return []
    crop = sample.box if question.kind is SampleKind.CROP else None
    marked = list(answer.missed)
    if crop and pipeline.detect and question.stage == pipeline.detect.name:
        marked.insert(0, MarkedBox(crop, answer.label, answer.kind))
    objects = objects_of(pipeline, stage)
    boxes = [(m.box, m.kind) for m in marked if m.kind and m.kind in classes and m.label in objects]
    # By colour, one rejected bush would hide everyone in a green coat.
    is_taught = answer.label != NOT_AN_OBJECT or not sees_colours(stage)
    if crop and question.stage == stage.name and is_taught:
        boxes.insert(0, (crop, answer.label))
    return boxes


@dataclass(frozen=True, eq=False)
class CropExampleMaker:
    """Its examples have no condition yet, apart from those made of people's answers."""

    _pipeline: Pipeline
    _stage: ClassifyStage
    _kind_names: tuple[str, ...]
    _pictures: AnswerPictures
    trunk: Trunk

    def taught_boxes(self, sample: Sample, classes: Collection[str]) -> list[tuple[Box, str]]:
        return taught_boxes(sample, self._pipeline, self._stage, classes)

    def crop_of(self, sample: Sample, box: Box, made: Sequence[CropExample]) -> CropExample | None:
        """Which of the examples that were `made` of an answer shows this box of it."""
        size = sample.question.width, sample.question.height
        (place,) = places_of(self._stage, np.array([box], np.float32), size)
        return next((each for each in made if np.allclose(each.place, place, atol=1e-4)), None)

    def from_teacher(self, labelled: LabelledFrame) -> Steps[list[CropExample]]:
        labels = labelled.labels
        detected = labelled.detected
        rows = np.flatnonzero(labels.reported).tolist()
        classes = {r: teachers_class(self._stage, self._kind_names, labels.kinds[r]) for r in rows}
        named = [(row, given) for row, given in classes.items() if given][:_MOST_A_FRAME]
        if not named:
            return []
        found = labels.found[np.array([row for row, _ in named])]
        image = detail(detected.frame)
        boxes = detected.scaled(found.boxes, (image.shape[1], image.shape[0]))
        examples = yield from self._examples(self._cut(image, boxes, labelled.time_s), "")
        return [
            replace(example, label=given.label, weight=example.weight * given.score, track=track)
            for example, (_, given), track in zip(
                examples, named, found.tracks.tolist(), strict=True
            )
        ]

    def along_tracks(self, ended: Sequence[TrackRecord]) -> Steps[list[CropExample]]:
        """The class that the teacher gave each track most often, on other crops of that track."""
        spread = []
        for record in ended:
            ((label, votes),) = record.taught.most_common(1)
            if votes > record.taught.total() / 2:
                largest = sorted(record.crops, key=lambda crop: -_size_weight(crop.place))
                examples = yield from self._examples(largest[:_SPREAD_CROPS], label)
                spread += [
                    replace(example, weight=example.weight * _SPREAD_WEIGHT, track=record.track)
                    for example in examples
                ]
        return spread

    def from_people(
        self,
        samples: Sequence[Sample],
        classes: Collection[str],
        records: Mapping[int, TrackRecord],
    ) -> Steps[list[CropExample]]:
        made = []
        useful = [sample for sample in samples if self.taught_boxes(sample, classes)]
        for key, of_one_frame in groupby(useful, lambda sample: sample.question.image_key):
            if (image := self._pictures.get(key)) is None:
                continue
            for sample in of_one_frame:
                for box, label in self.taught_boxes(sample, classes):
                    crops = self._cut(image, np.array([box], np.float32), -np.inf)
                    record = records.get(sample.id) if box == sample.box else None
                    # Where the box had to be mended, the track's others are as bad.
                    crops += record.crops if record and box == sample.question.box else []
                    track = record.track if record else NO_TRACK
                    condition = sample.question.condition
                    made += [
                        replace(example, sample=sample.id, condition=condition, track=track)
                        for example in (yield from self._examples(crops, label))
                    ]
        return made

    def brought_up_to_date(self, stored: Sequence[CropExample]) -> Steps[list[CropExample]]:
        """An older release stored no colours."""
        examples = []
        for example in stored:
            if sees_colours(self._stage) and len(example.features[0]) == self.trunk.dims[0]:
                (features,) = with_colours(example.features[0][None], unpack(example.crop)[None])
                examples.append(replace(example, features=(features.astype(np.float16),)))
                yield
            else:
                examples.append(example)
        return examples

    def _cut(self, image: Image, boxes: Floats, time_s: float) -> list[TrackCrop]:
        cuts = cut_crops(self._stage, image, boxes)
        places = places_of(self._stage, boxes, (image.shape[1], image.shape[0]))
        return [TrackCrop(crop, place, time_s) for crop, place in zip(cuts, places, strict=True)]

    def _examples(self, crops: Sequence[TrackCrop], label: str) -> Steps[list[CropExample]]:
        examples = []
        for start in range(0, len(crops), _CROPS_A_STEP):
            some = crops[start : start + _CROPS_A_STEP]
            pixels = np.stack([crop.pixels for crop in some])
            if sees_colours(self._stage):
                by_exit = [with_colours(self.trunk.features(pixels, 0)[0], pixels)]
            else:
                by_exit = self.trunk.features(pixels, len(self.trunk.dims) - 1)
            examples += [
                CropExample(
                    pack(crop.pixels),
                    tuple(features[row].astype(np.float16) for features in by_exit),
                    crop.place,
                    label,
                    _size_weight(crop.place),
                    condition=0,
                    time_s=crop.time_s,
                )
                for row, crop in enumerate(some)
            ]
            yield
        return examples


def _size_weight(place: Floats) -> float:
    """The fourth root of the crop's area: a larger one shows more, and its label is surer."""
    return float(3 * np.exp((place[0] + place[1]) / 4))
