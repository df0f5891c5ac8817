"""What an answer says, and what the student is then trained on."""

from dataclasses import replace

import numpy as np
import pytest

from driftline.adaptation.corrections import read_answer, statements_of
from driftline.adaptation.examples import FrameExample, Moment
from driftline.adaptation.labels import Labels, read_proposals
from driftline.adaptation.overruling import excuse_other_fits
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Detections, Proposals
from driftline.domain.pipeline import ObjectSpec
from driftline.domain.rulings import SURE_S, Ruling
from driftline.domain.samples import CHECKED, NOT_AN_OBJECT, Answer, MarkedBox, Sample, SampleKind
from driftline.inference.training.patches import PatchSampler
from tests.support.labelled import boxes_at, example
from tests.support.questions import question

STAGE = load_pipeline("traffic").detect
CAB, LORRY = (10, 10, 30, 30), (8, 8, 90, 60)


def ruled(*rulings):
    frame = example(objects=3)
    frame.rule(rulings, STAGE)
    return frame


def test_a_persons_box_replaces_the_teachers_and_a_rejected_one_is_background():
    mended = Ruling(1, 1.0, (0, 0, 24, 26), "vehicle", "truck")
    labels = ruled(mended, Ruling(2, 2.0, (60, 0, 80, 20), None)).labels
    assert labels.found.boxes.tolist() == [[30, 0, 50, 20], [0, 0, 24, 26]]
    assert labels.sure.all()
    assert labels.kinds[1].tolist() == [0, 1, 0]
    assert labels.empty.tolist() == [[60, 0, 80, 20]]


def test_a_part_of_a_persons_box_and_a_box_that_was_followed_far_teach_nothing():
    whole = Ruling(1, 1.0, (28, 0, 128, 32), "vehicle")
    far = Ruling(2, 1.0, (0, 0, 24, 40), "vehicle", followed_s=2 * SURE_S)
    labels = ruled(whole, far).labels
    assert labels.found.boxes[labels.sure].tolist() == [list(whole.box)]


def test_a_box_that_was_followed_far_leaves_the_teachers_alone_where_they_agree():
    far = Ruling(2, 1.0, (1, 1, 21, 21), "vehicle", followed_s=2 * SURE_S)
    labels = ruled(far).labels
    assert labels.sure.all()
    assert labels.found.boxes.tolist() == example(objects=3).labels.found.boxes.tolist()


def test_a_corrected_student_is_excused_another_fit_but_not_a_miss():
    taught = example(objects=3).labels
    taller = np.array([[0, 0, 20, 50]], np.float32)
    own = Detections.untracked(taller, np.ones(1, np.float32), np.zeros(1, np.int64))
    theirs = taught.found.boxes.tolist()
    assert excuse_other_fits(taught, own, {0}).found.boxes.tolist() == [[0, 0, 20, 50], *theirs[1:]]
    assert excuse_other_fits(taught, own, ()).found.boxes.tolist() == theirs


def test_the_teacher_has_its_word_back_once_the_ruling_goes_even_after_a_restart():
    frame = ruled(Ruling(1, 1.0, (0, 0, 20, 20), None))
    frame.moment = Moment(1e9, 7, 1.4)
    loaded = FrameExample.from_bytes(frame.to_bytes(STAGE), "key", STAGE)
    assert (loaded.object_count, loaded.rulings, loaded.moment) == (2, frame.rulings, frame.moment)
    loaded.rule([], STAGE)
    assert loaded.object_count == 3


def test_a_stored_frame_keeps_its_objects_by_name():
    data = example(objects=2).to_bytes(STAGE)
    dog = ObjectSpec("dog", ("dog",), 0.5)
    more = replace(STAGE, objects=(dog, *STAGE.objects), written=STAGE.objects)
    labels = FrameExample.from_bytes(data, "key", more).labels
    assert (labels.found.labels.tolist(), labels.kinds.shape) == ([1, 1], (2, 4))
    assert FrameExample.from_bytes(data, "key", replace(more, objects=(dog,))).object_count == 0


def care_on_a_mover(labels, is_checked=False):
    background = np.full((128, 128, 3), 100, np.uint8)
    picture = background.copy()
    picture[48:80, 48:80] = 200
    frame = FrameExample.of(picture, background, labels)
    frame.is_checked = is_checked
    care = PatchSampler([frame], [], 1, np.random.default_rng(0)).batch(8).care
    assert care[:, 0, 0].all()
    return care[:, 7:9, 7:9].mean()


def test_what_moves_unexplained_is_unknown_until_someone_says_what_it_is():
    nothing = Labels.doubtful(Detections.empty(), STAGE)
    assert care_on_a_mover(nothing) == 0
    assert care_on_a_mover(nothing, is_checked=True) == 1
    assert care_on_a_mover(replace(nothing, empty=np.array([[30, 30, 98, 98]]))) == 1


def test_a_dog_that_the_teacher_is_sure_of_is_no_vehicle_but_may_be_what_people_teach():
    scores = np.array([[0, 0, 0, 0.95]], np.float32)
    dog = Proposals(boxes_at(1).boxes, scores, ("car", "truck", "bus", "dog"))
    assert len(read_proposals(dog, STAGE).empty) == 1
    own = replace(STAGE, objects=(*STAGE.objects, ObjectSpec("Rex", (), 0.5)))
    assert len(read_proposals(dog, own).empty) == 0


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ({"box": CAB}, Answer("truck", box=LORRY)),
        ({"box": CAB, "stage": "detect"}, Answer("vehicle", box=LORRY, kind="truck")),
        (
            {"box": None, "kind": SampleKind.FRAME, "stage": "detect"},
            Answer(CHECKED, (MarkedBox(LORRY, "vehicle", "truck"),), (0,)),
        ),
    ],
)
def test_a_mended_box_is_a_correction_and_rejects_nothing(asked, answer):
    sample = Sample(1, question(boxes=(MarkedBox(CAB, "vehicle"),), **asked), answer)
    (said,) = statements_of(sample, STAGE)
    assert (said.box, said.label, said.kind, said.corrects) == (LORRY, "vehicle", "truck", True)
    read = read_answer(sample, STAGE)
    assert read.labels.found.boxes.tolist() == [list(LORRY)]
    assert not len(read.rejected)


def test_a_proposal_becomes_an_object_or_background_with_one_answer():
    proposal = question(stage="detect", box=LORRY, guess="vehicle")
    accepted = read_answer(Sample(1, proposal, Answer("vehicle")), STAGE)
    assert accepted.can_judge
    assert accepted.labels.found.boxes[accepted.labels.sure].tolist() == [list(LORRY)]
    assert len(read_answer(Sample(1, proposal, Answer(NOT_AN_OBJECT)), STAGE).rejected) == 1
