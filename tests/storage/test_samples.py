import numpy as np
import pytest

from driftline.domain.errors import NotFoundError
from driftline.domain.samples import (
    CHECKED,
    NOT_AN_OBJECT,
    Answer,
    MarkedBox,
    Reason,
    Sample,
    SampleKind,
)
from driftline.domain.scores import Measure, Score
from tests.support.questions import question

CAR = MarkedBox((1.0, 2.0, 3.0, 4.0), "vehicle", "car")
FAR = MarkedBox((11.0, 12.0, 13.0, 14.0), "vehicle")


def audit(**changes):
    return question(reason=Reason.AUDIT, **changes)


def ask(store, questions):
    return store.samples.add_all((one, None) for one in questions)


def test_an_answer_is_stored_and_can_be_taken_back(store):
    asked = question(
        boxes=(CAR,), track=np.int64(4), guess_score=np.float32(0.5), background_key="b"
    )
    sample = store.samples.add(asked)
    answer = Answer("bus", missed=(CAR,), wrong=(0,))
    store.samples.answer(sample.id, answer, at=200.0)
    assert store.samples.get(sample.id) == Sample(sample.id, asked, answer, 200.0)
    assert (store.samples.queue(), len(store.samples.answered())) == ([], 1)
    store.samples.answer(sample.id, None)
    assert (store.samples.queue(), store.samples.answered()) == ([sample], [])


def test_a_skipped_sample_leaves_the_queue_until_that_is_undone(store):
    sample = store.samples.add(question())
    store.samples.skip(sample.id)
    assert store.samples.queue() == []
    store.samples.answer(sample.id, None)
    assert store.samples.queue() == [sample]


@pytest.mark.parametrize("sample_id", [1, -1, 10**30])
def test_an_unknown_sample_is_not_found(store, sample_id):
    with pytest.raises(NotFoundError):
        store.samples.answer(sample_id, Answer("car"))


def test_an_import_that_fails_part_way_stores_nothing(store):
    def rows():
        yield question(), Answer("car")
        raise ValueError("a bad row")

    with pytest.raises(ValueError, match="a bad row"):
        store.samples.add_all(rows())
    assert store.samples.answered() == []


def test_the_queue_is_by_priority_with_an_audit_in_every_fifth_place(store):
    ask(store, [question(priority=n) for n in range(9)] + [audit(priority=99)] * 4)
    order = [sample.question.priority for sample in store.samples.queue()]
    assert order == [8, 7, 6, 5, 99, 4, 3, 2, 1, 99, 0, 99, 99]


def test_taking_one_sample_at_a_time_follows_the_same_order(store):
    ask(store, [question(priority=n) for n in range(9)] + [audit()] * 3)
    for place, expected in enumerate(store.samples.queue()):
        assert store.samples.queue(limit=1) == [expected]
        if place % 3:
            store.samples.answer(expected.id, Answer("car"))
        else:
            store.samples.skip(expected.id)


def test_the_queue_filters_by_camera_and_stage(store):
    gate, yard, role = ask(store, [question(), question(camera="yard"), question(stage="role")])
    assert store.samples.queue(camera="yard") == [yard]
    assert store.samples.queue(stage="role") == [role]
    assert store.samples.queue("gate", "type") == [gate]


def test_answers_come_back_in_the_order_they_were_given(store):
    first, second, third = (sample.id for sample in ask(store, [question()] * 3))
    for at, sample_id in enumerate((third, first, second)):
        store.samples.answer(sample_id, Answer("car"), at=at)
    assert [sample.id for sample in store.samples.answered("gate")] == [third, first, second]
    assert [sample.id for sample in store.samples.answered(limit=2)] == [first, second]


def test_trimming_drops_the_least_useful_but_keeps_the_audits_share(store):
    skipped, yard = ask(store, [question(priority=99), question(camera="yard")])
    store.samples.skip(skipped.id)
    others = ask(store, [question(priority=1 + n // 2, asked_at=n) for n in range(7)])
    audits = ask(store, [audit(asked_at=1, priority=0.5), audit(asked_at=2)])
    assert store.samples.trim("gate", keep=5) == 5
    assert set(store.samples.queue()) == {*others[3:], audits[1], yard}


def test_trimming_never_takes_a_label_or_a_picture_that_is_still_needed(store):
    for key in ("labelled", "background", "unused", "unused-background"):
        store.blobs.put(key, b"")
    labelled = question(image_key="labelled", background_key="background")
    kept = store.samples.add(labelled, Answer("bus"))
    unused = question(image_key="unused", background_key="unused-background")
    dropped = ask(store, [labelled, unused])
    store.samples.trim("gate", keep=0)
    assert store.blobs.list() == ["background", "labelled"]
    assert store.samples.answered() == [kept]
    assert store.samples.add(question()).id > dropped[-1].id


def accuracy(store, stage, since=0):
    points = store.samples.accuracy_over_time("gate", since, 10**10, 1)
    return {point.stage: point.score for point in points}.get(stage)


def test_accuracy_counts_only_answered_audits(store):
    store.samples.add_all([(question(), Answer("bus")), (audit(), None)])
    assert accuracy(store, "type") is None
    labels = ("car", "car", "car", "bus", NOT_AN_OBJECT)
    store.samples.add_all((audit(), Answer(label)) for label in labels)
    assert accuracy(store, "type") == Score(0.6, 5, Measure.ACCURACY)
    assert accuracy(store, "type", since=101) is None


def test_whole_frames_are_scored_by_f1(store):
    frame = {"stage": "detect", "kind": SampleKind.FRAME, "box": None, "guess": None}
    store.samples.add(audit(**frame), Answer(CHECKED))
    assert accuracy(store, "detect") is None
    store.samples.add(audit(**frame, boxes=(CAR,) * 4), Answer(CHECKED, (FAR, FAR), wrong=(1, 1)))
    assert accuracy(store, "detect") == Score(6 / 9, 6, Measure.ACCURACY)


@pytest.mark.parametrize(
    ("mended", "frame_score", "crop_score"),
    [
        (MarkedBox((1, 2, 3.2, 4), "vehicle"), 1, 1),
        (MarkedBox((1, 2, 9, 4), "vehicle"), 0, 0),
        (MarkedBox(CAR.box, "person"), 0, 0),
    ],
    ids=["touched up", "a quarter was boxed", "another object"],
)
def test_a_mended_box_counts_against_the_detector_only_if_it_was_far_off(
    store, mended, frame_score, crop_score
):
    frame = audit(stage="frames", kind=SampleKind.FRAME, box=None, guess=None, boxes=(CAR,))
    store.samples.add(frame, Answer(CHECKED, (mended,), wrong=(0,)))
    crop = {"box": CAR.box, "boxes": (CAR,)}
    detected = audit(stage="crops", guess="vehicle", **crop)
    store.samples.add(detected, Answer(mended.label, box=mended.box))
    store.samples.add(audit(**crop), Answer("car", box=mended.box))
    scores = [accuracy(store, stage).value for stage in ("frames", "crops", "type")]
    assert scores == [frame_score, crop_score, 1]


def test_accuracy_over_time_goes_by_when_the_frame_was_seen(store):
    answers = [(1, "car"), (9, "car"), (21, "car"), (30, "bus"), (31, "bus")]
    store.samples.add_all((audit(asked_at=at), Answer(label)) for at, label in answers)
    points = store.samples.accuracy_over_time("gate", 0, 30, max_points=3)
    assert [(p.at, p.score.value, p.score.count) for p in points] == [(9, 1, 2), (30, 0.5, 2)]
