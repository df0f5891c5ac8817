from driftline.domain.lessons import Lesson, LessonKind, shared_part
from driftline.domain.relabelling import Relabelling
from driftline.domain.samples import CHECKED, NOT_AN_OBJECT, Answer, MarkedBox, Sample, SampleKind
from tests.support.questions import question

BIN = Lesson("bin", LessonKind.OBJECT)
OWNER = Lesson("owner", LessonKind.CLASSES, ("ours", "visitor"), None, "vehicle")
HERE = (1, 2, 30, 40)
THERE = (50, 60, 70, 80)
SEEN = (MarkedBox(HERE, "bin"), MarkedBox(THERE, "vehicle"))


def sample(answer, stage="detect", **changes):
    asked = question(stage=stage, **{"box": HERE, "track": 7, "condition": 2, **changes})
    return Sample(1, asked, answer, 5.0)


def test_of_a_checked_frame_another_camera_gets_only_the_shared_object():
    frame = sample(Answer(CHECKED), kind=SampleKind.FRAME, box=None, boxes=SEEN)
    part = shared_part(frame, [BIN], "find")
    asked = part.question
    assert (asked.stage, asked.kind, asked.box) == ("find", SampleKind.CROP, HERE)
    assert (asked.boxes, asked.track, asked.condition) == ((), None, 0)
    assert part.answer == Answer("bin")


def test_a_shared_class_of_a_missed_object_does_not_teach_the_other_detector():
    part = shared_part(sample(Answer("vehicle", box=THERE, kind="ours")), [OWNER], "detect")
    assert (part.question.stage, part.box, part.answer) == ("owner", THERE, Answer("ours"))


def test_answers_about_anything_else_are_shared_as_withdrawn():
    others = (sample(Answer("truck"), "type"), sample(Answer(NOT_AN_OBJECT), "owner"), sample(None))
    assert [shared_part(each, [BIN, OWNER], "detect").answer for each in others] == [None] * 3


def test_removing_an_object_keeps_what_else_was_said_of_its_frame():
    removal = Relabelling(BIN, ("bin",), None, is_whole=True)
    frame = sample(Answer(CHECKED, wrong=(1,)), kind=SampleKind.FRAME, box=None, boxes=SEEN)
    left = removal.sample(frame)
    assert (left.question.boxes, left.answer.wrong) == (SEEN[1:], (0,))
    left = removal.sample(sample(Answer("bin", missed=SEEN[1:])))
    assert (left.box, left.answer) == (THERE, Answer("vehicle"))
    assert removal.sample(sample(Answer("bin"))) is None


def test_renaming_a_class_leaves_another_stages_class_of_that_name():
    change = Relabelling(OWNER, ("ours",), "fleet")
    drawn = (MarkedBox(THERE, "vehicle", "ours"),)
    renamed = change.sample(sample(Answer("ours", drawn), "owner", guess="ours"))
    assert renamed.answer == Answer("fleet", (MarkedBox(THERE, "vehicle", "fleet"),))
    assert renamed.question.guess == "fleet"
    assert change.sample(sample(Answer("ours"), "gate")).answer == Answer("ours")
