import numpy as np
import pytest

from driftline.adaptation.agreement import tally_boxes, tally_classes
from driftline.adaptation.corrections import read_answer
from driftline.adaptation.labels import read_proposals, within_crop
from driftline.adaptation.spreading import ConfirmedTracks, on_tracks
from driftline.config.pipelines import load_pipeline
from driftline.domain.detections import Proposals
from driftline.domain.samples import NOT_AN_OBJECT, Answer, MarkedBox, Sample
from tests.support.labelled import boxes_at, labels_of
from tests.support.questions import question

STAGE = load_pipeline("traffic").detect


def test_the_teachers_classes_are_summed_into_one_box_for_each_object():
    scores = np.array([[0.5, 0.45, 0, 0], [0.8, 0, 0, 0], [0.65, 0, 0, 0], [0, 0, 0, 1]])
    proposals = Proposals(boxes_at(0, 0, 1, 2).boxes, scores, ("car", "truck", "bus", "dog"))
    labels = read_proposals(proposals, STAGE)
    assert labels.found.scores == pytest.approx([0.95, 0.65])
    assert labels.sure.tolist() == labels.reported.tolist() == [True, False]


def test_agreement_is_f1_in_which_doubtful_objects_count_neither_way():
    labels = labels_of(boxes_at(0, 1, 2, 3), doubtful=(2, 3))
    assert tally_boxes(boxes_at(0, 1, 2), labels).value == 1
    assert tally_boxes(boxes_at(0, 9), labels).value == 0.5


def test_giving_up_a_rare_class_does_not_pay():
    truth = ["car"] * 18 + ["bus"] * 2
    assert tally_classes(["car"] * 20, truth).value == pytest.approx(0.9)
    assert tally_classes(["car"] * 20, truth, balanced=True).value < 0.7


def test_a_crop_speaks_only_of_what_lies_whole_within_it():
    labels = within_crop(labels_of(boxes_at(0, 1)), (100, 0, 200, 64), (640, 360))
    assert labels.found.boxes[:, 0].tolist() == [100, 130]
    assert labels.sure.tolist() == [False, True]
    assert tally_boxes(boxes_at(10), labels).wrong == 0.5


def test_a_frame_in_which_the_teacher_blinks_does_not_teach_the_student_to():
    confirmed, served = ConfirmedTracks(), boxes_at(0, 1, 2, tracks=[7, 8, 9])
    confirmed.spread(on_tracks(labels_of(boxes_at(0, 1)), served), served)
    spread = confirmed.spread(on_tracks(labels_of(boxes_at(0), doubtful=(0,)), served), served)
    assert dict(zip(spread.found.tracks.tolist(), spread.sure.tolist(), strict=True)) == {
        7: True,
        8: False,
    }


def test_not_an_object_clears_its_box_and_a_drawn_box_is_an_object():
    box, drawn = (10, 10, 40, 40), MarkedBox((50, 10, 90, 40), "vehicle")
    asked = question(box=box, boxes=(MarkedBox(box, "vehicle"),))
    correction = read_answer(Sample(1, asked, Answer(NOT_AN_OBJECT, (drawn,))), STAGE)
    assert correction.rejected.tolist() == [list(box)]
    assert correction.labels.found.boxes.tolist() == [list(drawn.box)]
    assert correction.labels.region == (10, 10, 90, 40)
    assert not read_answer(Sample(1, asked, Answer("car")), STAGE).can_judge
