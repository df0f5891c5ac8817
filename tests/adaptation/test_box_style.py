"""Mending a few of the teacher's boxes mends its others."""

import pytest

from driftline.adaptation.box_style import BoxStyle
from driftline.config.pipelines import load_pipeline
from driftline.domain.rulings import Ruling
from tests.support.labelled import example

STAGE = load_pipeline("traffic").detect


def mended(sample, bottom):
    frame = example(objects=1)
    frame.rule([Ruling(sample, 1.0, (0, 0, 20, bottom), "vehicle")], STAGE)
    return frame


def styled_box(frames, frame=None):
    return BoxStyle.of(frames, STAGE).labels(frame or example(objects=1)).found.boxes[0].tolist()


def test_the_teachers_other_boxes_move_towards_peoples_and_theirs_stay():
    frames = [mended(sample, 26) for sample in range(8)]
    assert styled_box(frames) == pytest.approx([0, 0, 20, 23])
    assert styled_box(frames, frames[0]) == [0, 0, 20, 26]


def test_one_answer_is_no_style_however_many_frames_it_reaches():
    assert styled_box([mended(1, 26) for _ in range(20)]) == [0, 0, 20, 20]


def test_a_few_wild_boxes_move_nothing():
    frames = [mended(sample, 45 if sample < 3 else 20) for sample in range(10)]
    assert styled_box(frames) == [0, 0, 20, 20]
