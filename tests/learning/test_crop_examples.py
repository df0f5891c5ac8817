"""Which parts of an answer teach which classify stage."""

import pytest

from driftline.config.pipelines import load_pipeline
from driftline.domain.samples import (
    CHECKED,
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Question,
    Reason,
    Sample,
    SampleKind,
)
from driftline.learning.crop_examples import taught_boxes

ASKED = (0, 0, 10, 10)
DRAWN = (20, 20, 40, 40)


@pytest.mark.parametrize(
    ("stage", "answer", "taught"),
    [
        ("type", Answer("car"), [(ASKED, "car")]),
        ("type", Answer("car", box=DRAWN), [(DRAWN, "car")]),
        ("type", Answer(NOT_AN_OBJECT), [(ASKED, NOT_AN_OBJECT)]),
        ("type", None, []),
        ("detect", Answer("vehicle", box=DRAWN, kind="car"), [(DRAWN, "car")]),
        ("detect", Answer("vehicle"), []),
        ("detect", Answer(NOT_AN_OBJECT), []),
        ("detect", Answer("person", kind="other"), []),
        ("role", Answer("other"), []),
        ("role", Answer("other", (MarkedBox(DRAWN, "vehicle", "car"),)), [(DRAWN, "car")]),
        ("detect", Answer(CHECKED, (MarkedBox(DRAWN, "person", "other"),)), []),
    ],
)
def test_a_stage_learns_only_what_was_said_of_its_own_objects(stage, answer, taught):
    pipeline = load_pipeline("surveillance")
    kind = SampleKind.FRAME if answer and answer.label == CHECKED else SampleKind.CROP
    question = Question("gate", stage, kind, Reason.AUDIT, 0, 0, "key", 64, 64, ASKED)
    sample = Sample(1, question, answer)
    assert taught_boxes(sample, pipeline, pipeline.classifiers[0], ("car", "other")) == taught


def test_a_stage_that_goes_by_colour_never_learns_to_hide_people():
    pipeline = load_pipeline("surveillance")
    stage = pipeline.classifiers[1]
    asked = Question("gate", stage.name, SampleKind.CROP, Reason.AUDIT, 0, 0, "key", 64, 64, ASKED)
    assert taught_boxes(Sample(1, asked, Answer("postie")), pipeline, stage, ("postie",))
    assert not taught_boxes(Sample(1, asked, Answer(NOT_AN_OBJECT)), pipeline, stage, ("postie",))
